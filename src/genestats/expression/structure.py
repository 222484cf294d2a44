"""Batches and other hidden factors that many genes share."""

from dataclasses import field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_level, counted
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import Axes
from genestats.core.results import Detection
from genestats.expression import plots
from genestats.expression.data import CONVENTIONS, Cohort
from genestats.expression.variables import Variables, resolve_variables, usable_genes
from genestats.stats.linear import residuals, spread_of, standardise
from genestats.stats.robust import MAD_OF_NORMAL, robust_weights

ALPHA = 0.01
_BROAD = 2.0  # the typical gene's effect beyond the factors, in standard errors
_LINKED_Z, _UNEQUAL_Z = 1.5, 2.58
_MOST_FACTORS = 30
_FEWEST_GENES = 100
_TRACY_WIDOM = (46.446, 0.186054, 9.84801)
"""Shape, scale and shift of the gamma law that approximates it (Chiani 2014)."""


class BatchStructure(Detection):
    """The hidden factors of a cohort, or the lack of any.

    Attributes
    ----------
    found
        Whether there is structure.
    factors
        Samples by factors, each with unit variance.
    variance_shares
        The share of each principal component, largest first.
    """

    found: bool = field()
    factors: pd.DataFrame
    variance_shares: pd.Series

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the leading components' shares of the variance, with the factors in orange."""
        return plots.scree(self, ax)

    def _flagged(self) -> Any:
        return self.factors.columns


@public
def find_batch_structure(
    cohort: Cohort,
    trait: str | None = None,
    *,
    condition: Any = None,
    alpha: float = ALPHA,
    convention: str = "genestats",
) -> BatchStructure:
    """Find factors that move many genes together, beyond the trait and the condition.

    A principal component of the standardised residuals is a factor if it passes the Tracy-Widom
    test (Johnstone 2001) twice: for independent genes, which holds false alarms on such genes
    below `alpha`, and for the effective number of genes that the later components imply, which
    discounts weak co-expression. At most 30 factors, and a quarter of the residual degrees of
    freedom, are taken. How far each factor goes with the trait is estimated by robust regression
    across genes (Wang et al. 2017), corrected for noise in the loadings. That assumes that most
    genes have no effect, and that effects do not follow the loadings.

    Data cannot tell a technical batch from shared biology, such as cell composition or a module
    of co-expressed genes. A finding names any recorded characteristic that a factor follows.

    GenoTEX's `convention` asks for a gap over 200 / n among the ten largest eigenvalues of the
    unscaled genes, relative to the first. It takes no trait, condition or `alpha`, and it cannot
    fire with 200 samples or fewer.

    Returns
    -------
    BatchStructure
        The factors' scores by sample, and each component's share of the variance.

    References
    ----------
    Johnstone (2001). Annals of Statistics 29, 295.
    Wang, Zhao, Hastie and Owen (2017). Annals of Statistics 45, 1863.

    Examples
    --------
    >>> from genestats.expression import simulate
    >>> find_batch_structure(simulate(batch_sd=1)[0], "trait").factors.shape[1]
    1
    """
    by_gap = check_choice(convention, CONVENTIONS, "convention") == "genotex"
    if by_gap and (trait or condition or alpha != ALPHA):
        raise InputError("GenoTEX's batch rule takes no trait, condition or alpha: leave them out.")
    variables = resolve_variables(cohort, trait, condition)
    genes, _, findings = usable_genes(cohort, variables)
    alpha = check_level(alpha, "alpha")
    hidden = _factors_by_gap(genes) if by_gap else hidden_factors(genes, variables, alpha)
    factors, shares = hidden.scores, hidden.shares
    names = [f"factor_{n + 1}" for n in range(factors.shape[1])]
    frame = pd.DataFrame(factors, variables.samples, names)
    return BatchStructure(
        found=bool(names),
        factors=frame,
        variance_shares=pd.Series(shares, pd.RangeIndex(1, len(shares) + 1, name="component")),
        findings=variables.findings
        + findings
        + [hidden.finding, *_followed(cohort, frame, trait, alpha)],
    )


class Factors(NamedTuple):
    """Samples by factors, every component's share of the variance, and what was found.

    Estimated factors also absorb some noise, the more so the fewer independent genes there are.
    `inflation` gives that back to a residual variance, by the bias of a spiked eigenvalue.
    """

    scores: Array
    shares: Array
    finding: Finding
    inflation: float = 1.0


def hidden_factors(
    genes: Array, variables: Variables, alpha: float = ALPHA, *, protect: bool = False
) -> Factors:
    """Estimate the factors as `find_batch_structure` describes; `protect` drops the trait's own."""
    design, (n, p) = variables.design, genes.shape
    left = residuals(genes, design)
    spread = spread_of(left)
    left /= spread
    df = n - design.shape[1]
    values, vectors = np.linalg.eigh(left @ left.T)
    values, vectors = np.maximum(values[::-1][:df], 0), vectors[:, ::-1]
    shares = values / (values.sum() or 1)
    if p < _FEWEST_GENES or not values.any():
        message = f"{counted(p, 'gene')} cannot show hidden factors, so none was sought."
        return Factors(vectors[:, :0], shares, notice("too_few_genes", message, n=p))
    k = _count_factors(values, p, alpha)
    factors, noise = vectors[:, :k], values[k:]
    if not k:
        return Factors(
            factors, shares, notice("no_batch_structure", "No hidden factor stands out.")
        )
    attenuation = 1 - noise.mean() / values[:k]
    inflation = 1 + np.var(noise / (noise.mean() or 1)) * np.sum(1 / attenuation) / len(noise)
    message = f"Found {counted(k, 'hidden factor')}, with {shares[:k].sum():.0%} of the variance"
    evidence: dict[str, Any] = {"n_factors": k, "variance_share": shares[:k].sum()}
    if variables.trait is not None:
        direction = residuals(variables.trait, variables.covariates)
        direction /= np.linalg.norm(direction)
        loadings, effects = left.T @ factors, direction @ genes / spread
        slopes = _robust_slopes(loadings, effects)
        if protect and (doubt := _rivals_the_trait(factors, loadings, effects, slopes, direction)):
            kept, finding = doubt
            slopes = (slopes / attenuation)[kept]
            scores = standardise(factors[:, kept] + np.outer(direction, slopes))
            return Factors(scores, shares, finding, float(inflation))
        slopes /= attenuation
        factors = factors + np.outer(direction, slopes)
        evidence["trait_share"] = slopes @ slopes / (1 + slopes @ slopes)
        message += f" in expression and {evidence['trait_share']:.0%} of that in the trait"
    finding = notice("batch_structure", f"{message}.", **evidence)
    return Factors(standardise(factors), shares, finding, float(inflation))


def _rivals_the_trait(
    factors: Array, loadings: Array, effects: Array, slopes: Array, trait: Array
) -> tuple[Array, Finding] | None:
    """Say which factors to keep where the trait moves most genes and some factors follow it.

    The slopes then cannot tell a batch from the trait's own biology. A factor whose spread depends
    on the trait is biology, as when tumours differ in purity and normal tissues do not.
    """
    (n, k), misfit = factors.shape, effects - loadings @ slopes
    noise = np.sqrt(np.maximum(n - np.square(loadings).sum(axis=1), 1e-9) / max(n - k - 2, 1))
    z = np.abs(slopes) * np.sqrt(n - 2)
    if (
        np.median(np.abs(misfit) / noise) < _BROAD * MAD_OF_NORMAL
        or special.chdtrc(k, z @ z) > 1e-3
    ):
        return None
    linked = z > min(_LINKED_Z, z.max() * 0.99)
    spread = pd.Series(np.square(factors[:, linked]).sum(axis=1)).rank()
    start = f"The trait moves most genes, and {int(linked.sum())} of {k} hidden factors follow it"
    if abs(np.corrcoef(spread, trait)[0, 1]) * np.sqrt(n - 1) > _UNEQUAL_Z:
        message = (
            f"{start} and vary most at one end of it. They are taken as its own biology, and not "
            "adjusted for. If they are batches, give those as condition=."
        )
        return ~linked, notice("factors_are_trait", message, n_kept=int((~linked).sum()))
    message = (
        f"{start}. They are taken as batches, which removes whatever part of the effect they "
        "carry. structure='none' gives the whole difference."
    )
    return np.ones(k, bool), notice("factors_follow_trait", message, doubtful=True)


def _count_factors(values: Array, n_genes: int, alpha: float) -> int:
    found = 0
    for k in range(min(_MOST_FACTORS, len(values) // 4, n_genes // 20)):
        rest = values[k + 1 :]
        if values[k] <= values[k:].mean() * _edge(len(rest) + 1, n_genes - k, alpha):
            break
        with np.errstate(divide="ignore", invalid="ignore"):
            effective = np.fmin((len(rest) + 1) * rest.mean() ** 2 / rest.var(), n_genes)
        if values[k] > max(rest.mean() * _edge(len(rest) + 1, effective, alpha), 1e-9 * values[0]):
            found = k + 1
    return found


def _edge(df: int, n_genes: float, alpha: float) -> float:
    """Return the ratio of largest to mean eigenvalue that noise exceeds with chance `alpha`."""
    shape, scale, shift = _TRACY_WIDOM
    quantile = special.gammainccinv(shape, alpha) * scale - shift
    a, b = np.sqrt(df - 0.5), np.sqrt(n_genes - 0.5)
    return float(((a + b) ** 2 + quantile * (a + b) * np.cbrt(1 / a + 1 / b)) / n_genes)


def _robust_slopes(loadings: Array, effects: Array) -> Array:
    """Regress through the origin with Tukey's bisquare, so that genes with an effect drop out."""
    slopes = np.zeros(loadings.shape[1])
    for _ in range(200):
        misfit = effects - loadings @ slopes
        sd = np.median(np.abs(misfit)) / MAD_OF_NORMAL
        if not sd:
            break
        weighted = loadings.T * robust_weights(misfit / sd)
        step = np.linalg.lstsq(weighted @ loadings, weighted @ misfit)[0]
        slopes += step
        if np.abs(step).max() < 1e-9:
            break
    return slopes


def _factors_by_gap(genes: Array) -> Factors:
    centred = genes - genes.mean(axis=0)
    values, vectors = np.linalg.eigh(centred @ centred.T)
    values, vectors = values[::-1], vectors[:, ::-1]
    gaps, threshold = -np.diff(values[:10]) / values[0], 200 / len(genes)
    k = int(gaps.argmax()) + 1 if gaps.max() > threshold else 0
    message = f"The largest eigenvalue gap is {gaps.max():.3g}, and {threshold:.3g} is needed."
    code = "batch_structure" if k else "no_batch_structure"
    finding = notice(code, message, largest_gap=gaps.max(), threshold=threshold)
    return Factors(vectors[:, :k] * np.sqrt(len(genes)), values / values.sum(), finding)


def _followed(
    cohort: Cohort, factors: pd.DataFrame, trait: str | None, alpha: float
) -> list[Finding]:
    """Name the characteristics that explain a factor, by Bonferroni-corrected F tests."""
    recorded = {**dict(cohort.sample_metadata.items()), **dict(cohort.characteristics.items())}
    if trait is not None:
        del recorded[cohort.column(trait).name]
    findings: list[Finding] = []
    for name, column in recorded.items() if factors.size else ():
        column = column.loc[factors.index].dropna()
        numeric = column.dtype.kind in "biuf"
        if column.nunique() < 2 or (not numeric and column.nunique() > min(len(column) / 2, 100)):
            continue
        design = (
            np.c_[np.ones(len(column)), column] if numeric else pd.get_dummies(column.astype(str))
        )
        design = np.asarray(design, dtype=float)
        scores = standardise(factors.loc[column.index].to_numpy())
        unexplained = np.minimum(residuals(scores, design).var(axis=0), 1)
        at, (n, width) = unexplained.argmin(), design.shape
        pvalue = special.betainc((n - width) / 2, (width - 1) / 2, unexplained[at])
        if n > width and pvalue * len(recorded) * factors.shape[1] < alpha:
            share = 1 - unexplained[at]
            message = f"'{name}' explains {share:.0%} of hidden factor {at + 1}."
            findings.append(notice("factor_explained", message, characteristic=name, share=share))
    return findings
