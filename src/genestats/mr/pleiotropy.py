"""Local pleiotropy: a few variants that reach the outcome by another way."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import linalg, special

from genestats.core.arguments import public
from genestats.core.checks import Array, check_choice, check_level, counted, listing
from genestats.core.errors import InputError
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Detection
from genestats.genetics.alleles import genome_order
from genestats.genetics.ld.data import submatrix
from genestats.mr import plots
from genestats.mr.data import MRData
from genestats.mr.estimators.linear import bias_findings, correlated_pleiotropy
from genestats.mr.estimators.results import MRFit, make_fit
from genestats.mr.estimators.strength import (
    check_collinearity,
    check_count,
    conditional_f,
    contrast_sd,
    dominant_findings,
)
from genestats.mr.instruments import is_independent
from genestats.stats.robust import fit_robust
from genestats.stats.tails import neg_log10_from_z

_KINDS = ("direct", "isolated")
_SPARE_VARIANTS = 3
_NEIGHBOUR_R = 0.3


class Pleiotropy(Detection):
    """The variants whose effect on the outcome the exposures do not explain.

    Attributes
    ----------
    table
        By variant: the ``residual`` in standard errors at the cleaned estimate, ``flagged``, and
        for those flagged their ``kind`` and test ``statistic``. Edit a copy to overrule it.
    threshold
        The size of statistic that flags a variant.
    """

    table: pd.DataFrame
    threshold: float
    _variants: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the residuals along the region."""
        return plots.residuals(self, ax)


@public
def find_pleiotropy(
    data: MRData, *, alpha: float = 0.05, kinds: Sequence[str] = _KINDS
) -> Pleiotropy:
    """Find outlying variants one at a time, refitting after each.

    With LD a variant can depart in two ways. A "direct" effect on the outcome shows in its
    neighbours too, in proportion to their LD. An "isolated" departure, such as a peak sharper than
    LD allows or an error in one row, does not. Each step adds the departure with the largest
    studentised statistic to the regression, while that passes a Bonferroni threshold; departures
    that later ones explain are then taken back. The regression is corrected for error in `beta_x`.
    Nothing depends on the order or coding of the variants.

    Where isolated departures form a peak, its foot is too low to test but still biases the fit. The
    peak's fall is fitted as a power of |r|, and a variant where that predicts over one standard
    error is flagged as a "shoulder".

    Parameters
    ----------
    data
        At least three more variants than exposures are always left.
    alpha
        The chance of flagging anything in data without pleiotropy.
    kinds
        The departures to look for.

    Returns
    -------
    Pleiotropy
        Each variant's residual, and those flagged, for `remove_pleiotropy`.

    Examples
    --------
    >>> from genestats.mr import simulate
    >>> find_pleiotropy(simulate(n_pleiotropic=1, pleiotropy_z=12)).table["kind"].dropna().tolist()
    ['direct']
    """
    kinds = [kinds] if isinstance(kinds, str) else list(dict.fromkeys(kinds))
    kinds = [check_choice(kind, _KINDS, "kinds") for kind in kinds or [""]]
    kinds = kinds[:1] if data.ld is None else kinds  # without LD the two are one
    conditional_f(data)  # refuses effects that are not identified
    p, ids = len(data), data.variants.index
    threshold = float(-special.ndtri(check_level(alpha, "alpha") / (2 * p * len(kinds))))
    sd = data.se_y
    for _ in range(2):  # the second pass weights by the variance at the first one's estimate
        search = _Search(data, kinds, sd)
        statistics = search.run(threshold)
        sd = contrast_sd(data._ses, data._error_correlation, search.contrast[None])[:, 0]
    kind, statistic = np.full(p, None, object), np.full(p, np.nan)
    for candidate, value in statistics.items():
        kind[candidate % p], statistic[candidate % p] = kinds[candidate // p], value
    residual = data._betas @ search.contrast / sd
    if data.ld is not None:
        footprint = _footprint(data.ld, residual, np.flatnonzero(kind == "isolated"))
        shoulders = np.flatnonzero(np.isnan(statistic) & (footprint > 1))
        room = max(p - len(statistics) - len(data.exposures) - _SPARE_VARIANTS, 0)
        kind[shoulders[np.argsort(-footprint[shoulders])][:room]] = "shoulder"
    flagged, findings = pd.notna(kind), data.findings
    columns = {"residual": residual, "flagged": flagged}
    if flagged.any():
        worst = ids[flagged][np.argsort(-np.abs(residual[flagged]))]
        message = (
            f"The exposures do not explain the outcome effect of {counted(len(worst), 'variant')} "
            f"of {p:,}: {listing(worst, 3)}."
        )
        if most := bool(flagged.mean() > 0.5):
            message += " That is most of them, so the pleiotropy is not local."
        findings += [notice("pleiotropy", message, doubtful=most, variants=worst[:50])]
    table = pd.DataFrame(columns | {"kind": kind, "statistic": statistic}, ids)
    return Pleiotropy(table=table, threshold=threshold, findings=findings, _variants=data.variants)


def _footprint(ld: Array, residual: Array, isolated: Array) -> Array:
    """Extrapolate sharp peaks to every variant, as the residual times a fitted power of |r|."""
    size, r = np.abs(residual[isolated]), np.abs(submatrix(ld, isolated))
    alike = submatrix(ld, isolated, np.sign(residual[isolated])) > 0
    uphill = np.where(alike & (size > size[:, None]), r, 0.0)
    slopes = np.flatnonzero(uphill.max(axis=1, initial=0) > _NEIGHBOUR_R)
    if len(slopes) < 2:
        return np.zeros(len(residual))
    above = uphill[slopes].argmax(axis=1)
    powers = np.log(size[slopes] / size[above]) / np.log(r[slopes, above])
    power = np.quantile(powers, 0.5, weights=size[slopes], method="inverted_cdf")
    return np.max(np.abs(ld[:, isolated]) ** max(power, 1.0) * size, axis=1)


@public
def remove_pleiotropy(data: MRData, found: Pleiotropy) -> MRData:
    """Drop the flagged variants, and condition the rest on those with a direct effect.

    Dropping alone would leave a direct effect in the variant's neighbours. Conditioning removes it
    from their effects, standard errors and LD.

    Returns
    -------
    MRData
        The remaining variants.
    """
    flagged = found.table[found.table["flagged"]]
    if flagged.empty:
        return data._with(*found.findings)
    gone, direct = (
        data._locate(flagged.index),
        data._locate(flagged.index[flagged["kind"] == "direct"]),
    )
    kept = np.setdiff1d(np.arange(len(data)), gone)
    message = f"Dropped {counted(len(gone), 'pleiotropic variant')}, leaving {len(kept):,}."
    conditioning = data.ld is not None and len(direct) > 0
    if conditioning:
        message += f" Those are conditioned on the {len(direct):,} with a direct effect."
    finding = notice("pleiotropy_removed", message, "dropped", n=len(gone))
    doubts = dominant_findings(data, flagged.index, "was dropped as pleiotropic")
    if conditioning and not is_independent(data):
        doubts.append(correlated_pleiotropy())
    left = data._take(kept, *found.findings, finding, *doubts, step="pleiotropic")
    if not conditioning:
        return left
    data._factor()
    between = data.ld[np.ix_(kept, direct)]
    slopes = linalg.solve(submatrix(data.ld, direct), between.T, assume_a="pos").T
    z = data._betas / data._ses
    covariance = left.ld - slopes @ between.T
    spread = np.sqrt(np.diag(covariance))[:, None]
    # The conditional effect of each variant, as a regression with both variants would give it.
    se = left._ses / spread
    beta = (z[kept] - slopes @ z[direct]) / spread * se
    return left._with(
        beta_y=beta[:, 0],
        se_y=se[:, 0],
        beta_x=beta[:, 1:],
        se_x=se[:, 1:],
        neg_log10_pvalue_x=neg_log10_from_z(beta / se)[:, 1:],
        ld=(covariance + covariance.T) / (2 * spread * spread.T),
    )


@public
def robust_ivw(data: MRData, *, loss: str = "tukey", whitening: str = "auto") -> MRFit:
    """Fit `ivw` with a robust loss on the whitened residuals.

    Whitening spreads an outlier over its close neighbours, so in strong LD `find_pleiotropy` does
    better. The residuals' spread is estimated, and never taken below the outcome's standard errors.

    Parameters
    ----------
    data
        With at least three more variants than exposures.
    loss
        "tukey" or "huber"; see `stats.fit_robust`.
    whitening
        "position" takes each variant given those before it in the genome, which spreads an outlier
        less. "symmetric" uses the symmetric root of the LD. "auto" is the first if positions are
        known. Neither depends on the order of the rows.

    Returns
    -------
    MRFit
        Each exposure's effect, and each variant's weight.

    References
    ----------
    Huber (1964). Annals of Mathematical Statistics 35, 73.
    """
    check_count(data, len(data), _SPARE_VARIANTS, "A robust fit")
    placed = "position_bp" in data.variants and data.variants["position_bp"].notna().all()
    if check_choice(whitening, ("auto", "position", "symmetric"), "whitening") == "auto":
        whitening = "position" if placed else "symmetric"
    if whitening == "symmetric":
        white = data._whiten_symmetrically(data._betas / data.se_y[:, None])
    elif placed:
        data = data._take(genome_order(data.variants))
        white = data._whiten(data._betas / data.se_y[:, None])
    else:
        raise InputError("whitening='position' needs a position_bp for every variant.")
    check_collinearity(data, white[:, 1:])
    fit, f = fit_robust(white[:, 0], white[:, 1:], loss=loss, min_sd=1.0), conditional_f(data)
    findings, low = fit.findings + bias_findings(data, f), data.variants.index[fit.weights < 0.2]
    if len(low):
        message = f"Gave little or no weight to {counted(len(low), 'variant')}: {listing(low, 3)}."
        findings += [notice("down_weighted", message, "masked", variants=low[:50])]
        findings += dominant_findings(data, low, "got little or no weight")
    if (len(low) or fit.residual_sd > 1.5) and not is_independent(data):
        findings += [correlated_pleiotropy()]
    return make_fit(
        data,
        fit.estimate.to_numpy(),
        fit.covariance.to_numpy(),
        np.nan,
        0,
        findings,
        method=f"robust IVW, {loss.capitalize()}'s loss",
        overdispersion=fit.residual_sd**2,
        conditional_f=f,
        weights=pd.Series(fit.weights, data.variants.index),
        status=fit.status,
    )


class _Search:
    """Stepwise regression on departures, by pivoted Cholesky updates of their inner products.

    Candidate ``i * p + j`` is the i-th kind of departure at variant j. In the metric R^-1, a direct
    effect is column j of R and an isolated one is column j of the identity.
    """

    def __init__(self, data: MRData, kinds: list[str], sd: Array) -> None:
        self._data, self._kinds, self._p = data, kinds, len(data)
        z, se = data._betas / sd[:, None], data._ses / sd[:, None]
        if data.ld is None:
            weighted, isolated_norms = z, np.ones(self._p)
        else:
            weighted, isolated_norms = data._precision() @ z, np.diag(data._precision())
        self._gram = z.T @ weighted
        self._noise = data._error_correlation * (se.T @ se) / self._p
        self._cross = np.vstack([z if kind == "direct" else weighted for kind in kinds])
        ones = np.ones(self._p)
        self._norms = np.hstack([ones if kind == "direct" else isolated_norms for kind in kinds])
        self.contrast = np.eye(z.shape[1])[0]

    def run(self, threshold: float) -> dict[int, float]:
        """Return the statistic of each chosen candidate, and leave the estimate in `contrast`."""
        chosen = self._forward(threshold)
        products = np.array([self._products(c)[chosen] for c in chosen]).reshape(
            len(chosen), len(chosen)
        )
        while True:
            inverse = np.linalg.inv(products)
            slopes = inverse @ self._cross[chosen]
            gram = self._gram - self._cross[chosen].T @ slopes
            spread, influence = self._estimate(gram, len(chosen))
            variance = np.diag(inverse) + _row_forms(
                slopes[:, 1:], influence @ gram[1:, 1:] @ influence
            )
            statistics = slopes @ self.contrast / (spread * np.sqrt(variance))
            if not chosen or np.abs(statistics).min() > threshold:
                return dict(zip(chosen, statistics, strict=True))
            weakest = int(np.abs(statistics).argmin())
            del chosen[weakest]
            products = np.delete(np.delete(products, weakest, axis=0), weakest, axis=1)

    def _forward(self, threshold: float) -> list[int]:
        gram, cross, norms = self._gram.copy(), self._cross.copy(), self._norms.copy()
        free, pivots = np.ones(len(norms), bool), np.empty((0, len(norms)))
        chosen: list[int] = []
        while self._p - len(chosen) > len(gram) - 1 + _SPARE_VARIANTS:
            spread, influence = self._estimate(gram, len(chosen))
            x = cross[:, 1:]
            testable = free & (
                norms - _row_forms(x, np.linalg.inv(gram[1:, 1:])) > 1e-7 * self._norms
            )
            absorbed = _row_forms(x, 2 * influence - influence @ gram[1:, 1:] @ influence)
            variance = np.where(testable, norms - absorbed, np.inf)
            sizes = np.abs(cross @ self.contrast) / (spread * np.sqrt(variance))
            best = int(sizes.argmax())
            if sizes[best] <= threshold:
                break
            pivot = (self._products(best) - pivots[:, best] @ pivots) / np.sqrt(norms[best])
            row = cross[best] / np.sqrt(norms[best])
            gram -= np.outer(row, row)
            cross -= np.outer(pivot, row)
            norms -= pivot**2
            pivots = np.vstack([pivots, pivot])
            free[best % self._p :: self._p] = False
            chosen.append(best)
        return chosen

    def _estimate(self, gram: Array, n_chosen: int) -> tuple[float, Array]:
        """Set `contrast`; return the residuals' spread, and the inverse of the corrected X'X."""
        least = linalg.eigvalsh(gram[1:, 1:], self._noise[1:, 1:])[0]
        # Subtract the expected noise, but never so much that the weakest direction vanishes.
        corrected = gram - min(self._p - n_chosen - len(gram), 0.75 * least) * self._noise
        influence = np.linalg.inv(corrected[1:, 1:])
        self.contrast = np.r_[1.0, -influence @ corrected[1:, 0]]
        return float(np.sqrt(self.contrast @ self._noise @ self.contrast)), influence

    def _products(self, candidate: int) -> Array:
        """Return one candidate's inner product with every candidate."""
        own, at = self._kinds[candidate // self._p], candidate % self._p
        unit = np.zeros(self._p)
        unit[at] = 1
        if self._data.ld is None:
            return unit
        same = self._data.ld[at] if own == "direct" else self._data._precision()[at]
        return np.hstack([same if kind == own else unit for kind in self._kinds])


def _row_forms(rows: Array, matrix: Array) -> Array:
    return np.sum((rows @ matrix) * rows, axis=1)
