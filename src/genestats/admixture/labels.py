"""Finding a chromosome whose ancestry labels are inverted."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from genestats.admixture import plots
from genestats.admixture.data import Tracts, autosomal, codes
from genestats.admixture.pieces import Pieces
from genestats.admixture.pulses.estimators import Markov
from genestats.admixture.pulses.one_pulse import fit
from genestats.admixture.repairs import exchange_haplotypes, invert_labels
from genestats.core.arguments import public
from genestats.core.checks import Array, check_level
from genestats.core.findings import Finding, Findings, notice, quietly
from genestats.core.plotting import Axes
from genestats.core.results import Detection

_DECISIVE = np.log(100)
_MIN_CHROMOSOMES = 3
_WORTH_A_WORD = 0.2


class LabelCheck(Detection):
    """Whether one chromosome disagrees with the rest.

    Attributes
    ----------
    chrom, ancestries
        The chromosome and the two labels to exchange; None if nothing was found.
    table
        By chromosome: the gain in log-likelihood from inverting its labels (inverted) and, for one
        person, from exchanging its haplotypes (exchanged); and the probability that it is wrong.
    answers
        If one was found, the fit with no repair and under each repair that the data allow.
    """

    chrom: str | None
    ancestries: tuple[str, str] | None
    table: pd.DataFrame
    answers: pd.DataFrame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw what each repair gains on each chromosome."""
        return plots.repair_gains(self, ax)

    def _flagged(self) -> Any:
        return [] if self.chrom is None else [self.chrom]


@public
def find_inverted_labels(
    tracts: Tracts, *, prior: float = 0.01, phased_by_parent: bool = False
) -> LabelCheck:
    """Find at most one autosome on which two ancestry labels were exchanged.

    One pulse is refitted with each chromosome inverted in turn. Several people are fitted
    together. For one person each haplotype is fitted apart, so a haplotype's label must mean the
    same parent throughout. The evidence is then the mean of that gain and of the log-likelihood
    ratio for a reversed contrast between the parents, which leans less on the model. Exchanging
    the haplotypes reverses that contrast too: where the data do not decide between the repairs, a
    finding says so and gives the answer under each.

    Parameters
    ----------
    prior
        The chance, before seeing the data, that some chromosome is wrong. One is reported if it
        is then likelier than that none is. The false-alarm rate is about `prior` at most.
    phased_by_parent
        The haplotypes are known to be right, so exchanging them is a rival only if decisively so.

    Returns
    -------
    LabelCheck
        The suspect chromosome, if any, and the evidence on each.

    Examples
    --------
    >>> from genestats.admixture import invert_labels, simulate
    >>> tracts = simulate(10, t=8, fractions={"A": 0.2, "B": 0.8})
    >>> find_inverted_labels(tracts).chrom, find_inverted_labels(invert_labels(tracts, "7")).chrom
    (None, '7')
    """
    prior, frame = check_level(prior, "prior"), autosomal(tracts)[0]
    chrom, names = pd.factorize(frame["chrom"], sort=True)
    haplotype = np.unique(codes(frame, "haplotype"), return_inverse=True)[1]
    apart = len(tracts.samples) == 1 and haplotype.max() == 1
    pairs = list(combinations(range(len(tracts.ancestries)), 2))
    table = pd.DataFrame(
        np.nan, pd.Index(list(names), name="chrom"), ["inverted", "exchanged", "probability"]
    )
    nothing: dict[str, Any] = {"chrom": None, "ancestries": None, "answers": pd.DataFrame()}
    if len(names) < _MIN_CHROMOSOMES or not pairs:
        message = (
            "Inverted labels were not sought: that takes three chromosomes and two ancestries."
        )
        return LabelCheck(
            table=table, findings=Findings([notice("labels_unchecked", message)]), **nothing
        )
    estimator = Markov(len(tracts.ancestries))
    found = estimator.statistics(
        Pieces.of(frame, tracts.lengths_cm, chrom * (1 + apart) + haplotype * apart)
    )
    own = np.zeros((len(names) * (1 + apart), *found.shape[1:]))
    own[: len(found)] = found
    own = own.reshape(len(names), 1 + apart, *found.shape[1:])
    gains = np.array([_gain(estimator, own, _swapped(own, pair)) for pair in pairs])
    table["inverted"], best_pair = gains.max(axis=0), gains.argmax(axis=0)
    if apart:
        table["exchanged"] = _gain(estimator, own, own[:, ::-1])
        gains = (gains + np.array([_reversal(estimator, own, pair) for pair in pairs])) / 2
    odds = special.logsumexp(gains, axis=0) + special.logit(prior) - np.log(gains.size)
    table["probability"] = special.softmax(np.r_[0, odds])[1:]
    if odds.max() <= 0:
        return LabelCheck(table=table, findings=_near_miss(table), **nothing)
    labels = {
        name: tuple(tracts.ancestries[k] for k in pairs[best_pair[at]])
        for at, name in enumerate(table.index)
    }
    rivals = table.index[np.argsort(-odds)[: min((odds > odds.max() - _DECISIVE).sum(), 3)]]
    if phased_by_parent:  # few rivals are left, and each has a probability that can be trusted
        rivals = rivals[: max((table["probability"][rivals] > _WORTH_A_WORD).sum(), 1)]
    best = table.loc[rivals[0]]
    repaired = {
        f"invert labels on {c}": invert_labels(tracts, c, ancestries=labels[c]) for c in rivals
    }
    if best["exchanged"] > best["inverted"] + (_DECISIVE if phased_by_parent else -_DECISIVE):
        repaired[f"exchange haplotypes on {rivals[0]}"] = exchange_haplotypes(tracts, rivals[0])
    with quietly():
        by = "haplotype" if apart else "population"
        fits = {
            k: fit(v, by=by, n_bootstrap=0).estimate
            for k, v in {"none": tracts, **repaired}.items()
        }
    answers = pd.DataFrame(fits).T.rename_axis("repair")
    answers.columns = [" ".join(key[1:]) if apart else key for key in answers.columns]
    return LabelCheck(
        chrom=rivals[0],
        ancestries=labels[rivals[0]],  # type: ignore[arg-type]
        table=table,
        answers=answers,
        findings=Findings(_findings(best, answers, f"fraction_{tracts.ancestries[-1]}")),
    )


def _swapped(statistics: Array, pair: tuple[int, int]) -> Array:
    order = np.arange(statistics.shape[2])
    order[list(pair)] = pair[::-1]
    return statistics[:, :, order]


def _gain(estimator: Markov, own: Array, changed: Array) -> Array:
    """Return the gain from changing each chromosome, given chromosomes x groups x statistics."""
    total = own.sum(axis=0)
    totals = np.concatenate([total[None], np.maximum(total - own, 0) + changed])
    loglik = estimator.fit(totals.reshape(-1, *total.shape[1:])).loglik.reshape(len(totals), -1)
    return np.nan_to_num(loglik[1:].sum(axis=1) - loglik[0].sum())


def _reversal(estimator: Markov, own: Array, pair: tuple[int, int]) -> Array:
    """Return each chromosome's log-likelihood ratio for opposing the others' parental contrast."""
    called, fits = own[..., 1], estimator.fit(own.sum(axis=0))
    a, b = fits.shares[:, pair].T
    with np.errstate(all="ignore"):
        lengths = called.sum(axis=-1)
        contrast = np.diff((called[..., pair[0]] - called[..., pair[1]]) / lengths).ravel()
        variance = ((a + b - (a - b) ** 2) * np.fmin(2 / (fits.t * lengths), 1)).sum(axis=1)
        weight = np.where(np.isfinite(contrast), 1 / np.maximum(variance, 1e-3), 0)
        contrast, rest = np.nan_to_num(contrast), weight.sum() - weight
        others = (weight @ contrast - weight * contrast) / rest
        return np.nan_to_num(-2 * contrast * others / (1 / weight + 1 / rest))


def _near_miss(table: pd.DataFrame) -> Findings:
    chrom, probability = table["probability"].idxmax(), table["probability"].max()
    if probability < _WORTH_A_WORD:
        return Findings()
    message = f"Chromosome {chrom} may be inverted (probability {probability:.2f}), but is kept."
    return Findings([notice("labels_uncertain", message, doubtful=True, chrom=chrom)])


def _findings(best: pd.Series, answers: pd.DataFrame, implied: str) -> list[Finding]:
    message = (
        f"Chromosome {best.name} disagrees with the others (probability {best['probability']:.2f})"
        f": inverting its labels changes the log-likelihood by {best['inverted']:+.1f}."
    )
    findings = [notice("inverted_labels", message, chrom=best.name, **best.to_dict())]
    if len(answers) > 2:
        shown = answers[1:].loc[:, ~answers.columns.str.endswith(implied)]
        under = [
            f"{repair}: " + ", ".join(f"{term} = {value:.3g}" for term, value in row.items())
            for repair, row in shown.iterrows()
        ]
        decided = best["exchanged"] > best["inverted"] + _DECISIVE
        verdict = (
            "favour exchanging the haplotypes" if decided else "cannot tell these repairs apart"
        )
        message = f"The data {verdict}. By likelihood, {'; '.join(under)}."
        findings.append(notice("rival_repairs", message, doubtful=True, answers=answers.T))
    return findings
