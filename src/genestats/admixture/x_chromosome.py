"""Sex-biased admixture, from the X against the autosomes."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from genestats.admixture.data import Tracts, autosomal, codes
from genestats.admixture.results import summarise
from genestats.core.arguments import public
from genestats.core.checks import Array, Seed, as_floats, check_choice, check_integer, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.intervals import wald_pvalue
from genestats.core.results import Estimate
from genestats.stats.resampling import bootstrap_totals

_TERMS = ["autosomes", "x", "female", "male", "difference"]
_MIN_PEOPLE = 5


class SexBias(Estimate[pd.Series]):
    """An ancestry's fraction on "autosomes" and "x", and among "female" and "male" founders.

    The last term is their "difference", whose p-value tests for no bias.
    """


@public
def sex_bias(
    tracts: Tracts,
    ancestry: str,
    *,
    t: float | None = None,
    males: Iterable[str] = (),
    n_bootstrap: int = 1000,
    rng: Seed = 0,
) -> SexBias:
    """Estimate an ancestry's fraction among the female and among the male founders of one pulse.

    Autosomes carry ``(female + male) / 2`` of it, and X chromosomes ``(2 female + male) / 3``. The
    bootstrap is over people, so drift in a small population is not covered. The X should be given
    without its pseudoautosomal regions.

    Parameters
    ----------
    t
        The time since the pulse, as `fit` gives it. For a few generations the X swings about its
        limit (Goldberg and Rosenberg 2015), and this corrects for that.
    males
        Men whose one X is listed as two haplotypes. A person with one X haplotype is taken as male.

    Returns
    -------
    SexBias
        The fractions on the autosomes and the X, among each sex, and their difference.

    References
    ----------
    Goldberg and Rosenberg (2015). Genetics 201, 263.

    Examples
    --------
    >>> from genestats.admixture import simulate
    >>> even, skewed = {"A": 0.5, "B": 0.5}, {"A": 0.6, "B": 0.4}
    >>> tracts = simulate(200, t=8, fractions=even, x_fractions=skewed)
    >>> bool(sex_bias(tracts, "A").pvalue["difference"] < 0.001)
    True
    """
    autosomes = autosomal(tracts)[0]
    check_choice(ancestry, tracts.ancestries, "ancestry")
    n_bootstrap, people = check_integer(n_bootstrap, "n_bootstrap", minimum=2), tracts.samples
    males = [males] if isinstance(males, str) else list(males)
    if strangers := sorted(set(males) - set(people)):
        raise InputError(f"males names {listing(strangers)}, who has no tracts.")
    x = tracts.frame[tracts.frame["chrom"] == "X"]
    if x.empty:
        raise InputError("Sex bias needs tracts on a chromosome named X, and there are none.")
    swing = 0.0
    if t is not None:
        if as_floats(t, "t", ndim=0) < 0:
            raise InputError(f"t cannot be negative, as {t} is.")
        swing = (-0.5) ** round(t + 1) / 3

    def totals(frame: pd.DataFrame, weight: Array) -> Array:
        length = (frame["end_cm"] - frame["start_cm"]).to_numpy() * weight[codes(frame, "sample")]
        parts = (length * (frame["ancestry"] == ancestry).to_numpy(), length)
        return np.array([np.bincount(codes(frame, "sample"), part, len(people)) for part in parts])

    copies = x.groupby("sample", observed=False)["haplotype"].nunique().to_numpy()
    male = np.isin(people, males) | (copies == 1)
    own, called = totals(x, np.where(male & (copies == 2), 0.5, 1))
    female_weight = 2 / 3 + swing * np.where(male, -2, 1)  # a son's X is one generation behind
    by_person = np.c_[
        totals(autosomes, np.ones(len(people))).T, own, called, called * female_weight
    ]
    by_person = by_person[(by_person[:, 1] > 0) & (called > 0)]
    if len(by_person) < _MIN_PEOPLE:
        raise EstimationError(f"Sex bias needs {_MIN_PEOPLE} people with both X and autosomes.")
    sums = np.r_[
        by_person.sum(axis=0)[None],
        bootstrap_totals(np.random.default_rng(rng), by_person, n_bootstrap),
    ]
    on_autosomes, on_x = sums[:, 0] / sums[:, 1], sums[:, 2] / sums[:, 3]
    leverage = sums[:, 4] / sums[:, 3] - 0.5
    if abs(leverage[0]) < 1e-9:
        raise EstimationError("The X of daughters of the founders says nothing of sex bias.")
    with np.errstate(divide="ignore", invalid="ignore"):
        gap = (on_x - on_autosomes) / leverage
    values = np.array([on_autosomes, on_x, on_autosomes + gap / 2, on_autosomes - gap / 2, gap])
    fields, df = (
        summarise(values[:, 0], values[:, 1:], pd.Index(_TERMS, name="term")),
        len(by_person) - 1,
    )
    fields["pvalue"]["difference"] = wald_pvalue(
        gap[0], fields["se"]["difference"] * np.sqrt(1 + 1 / df), df
    )
    findings = []
    if not ((values[2:4, 0] >= 0) & (values[2:4, 0] <= 1)).all():
        message = (
            f"The fractions of '{ancestry}' among female and male founders come to "
            f"{values[2, 0]:.2f} and {values[3, 0]:.2f}. One pulse cannot take them outside 0 to "
            "1, though noise can."
        )
        findings.append(notice("sex_bias_out_of_range", message, doubtful=True))
    about = {"method": "X against autosomes", "scale": f"fraction of {ancestry}"}
    return SexBias(**fields, **about, df=df, findings=tracts.findings + findings)  # type: ignore[arg-type]
