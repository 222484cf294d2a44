"""Which of two haploid loci is under stronger selection, from damaged ancient reads."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genestats import selection
from genestats.core import EstimationError, InputError
from genestats.core.checks import listing
from genestats.core.plotting import BLUE, Axes, axes
from genestats.io import Role
from genestats.io.roles import name_key, words
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.lookalikes.wf_selection import simulate
from genestats.solvers.study import Study


def _bases(values: pd.Series) -> bool:
    return bool(values.str.fullmatch("[ACGTacgt]+").all())


def _names(label: object, locus: str) -> bool:
    """Say whether a label such as "A", "locus_A" or "LocusA" names the locus."""
    bare = re.sub("^(locus|snp|variant|site)", "", name_key(label))
    return name_key(locus) in (*words(label), bare)


_LOCUS = ["locus_id", "locus_name", "variant", "variant_id", "snp", "marker", "site", "name", "id"]
_ALLELES = (
    Role("other_allele", "text", ["ref", "ref_allele", "reference", "ref_base"], content=_bases),
    Role(
        "effect_allele", "text", ["alt", "alt_allele", "alternate", "alternative"], content=_bases
    ),
    Role("outgroup_allele", "text", ["outgroup", "ancestral", "chimp"], missing=True),
)


def _read_loci(study: Study, loci: list[str]) -> dict[str, selection.TimeSeries]:
    def has_loci(values: pd.Series) -> bool:
        return all(sum(_names(label, locus) for label in values) == 1 for locus in loci)

    info = study.table("variant_info", Role("locus", "text", _LOCUS, content=has_loci), *_ALLELES)
    found = {}
    for locus in loci:
        site = info[[_names(label, locus) for label in info["locus"]]]
        site = site[[role.name for role in _ALLELES]].drop_duplicates()
        if len(site) != 1:
            raise InputError(
                f"variant_info needs one row for locus {locus}, and has {listing(info['locus'])}."
            )
        own = f"locus_{locus}_timeseries"
        stem = "timeseries" if study.has("timeseries") and not study.has(own) else own
        data = study.read(stem, selection.read_counts, selection.COUNT_ROLES)
        if data.n_loci > 1 or stem != own:
            data = data.select(next((v for v in data.variants.index if _names(v, locus)), locus))
        found[locus] = replace(data, variants=site.assign(variant_id=f"locus {locus}"))
    return found


def solve(study: Study, *, loci: str = "A,B", instrument_error: float = 0.01) -> Conclusion:
    """Fit the Wright-Fisher model to the derived allele of each locus, and compare them."""
    names = [name.strip() for name in loci.split(",")]
    if len(set(names)) < 2:
        raise InputError(f"loci must name at least two, as in 'A,B', not '{loci}'.")
    data = _read_loci(study, names)
    schedule = study.read("Ne_schedule", selection.read_size_schedule, selection.SCHEDULE_ROLES)

    if study.repairs("polarise"):
        data = {locus: selection.polarise(series) for locus, series in data.items()}
        derived = [f"{d.variants['effect_allele'].item()} at locus {k}" for k, d in data.items()]
        summary = (
            f"The outgroup has the ancestral allele, so the derived is {' and '.join(derived)}."
        )
        study.decide("Derived alleles", summary, *data.values(), plot=partial(_each, data))

    if study.repairs("directional_error"):
        split = partial(selection.split_error_rate, instrument_error=instrument_error)
        data = {locus: split(series) for locus, series in data.items()}
        summary = (
            f"Each error rate is the mean of two directions. One is the instrument's "
            f"{instrument_error:g}, and any excess is damage, which reads C as T and G as A."
        )
        study.decide("Direction of miscalls", summary, *data.values(), plot=partial(_each, data))

    epochs = schedule.frame
    size: Any = np.average(epochs["population_size"], weights=epochs.gen_end - epochs.gen_start + 1)
    if study.repairs("size_schedule"):
        size, sizes = schedule, epochs["population_size"]
        summary = (
            f"Drift follows the schedule, with {sizes.min():g} to {sizes.max():g} haploid "
            "individuals. Generations without reads still pass."
        )
        study.decide("Population size", summary, table=epochs, plot=partial(_sizes, epochs))

    model: dict[str, Any] = {"ploidy": 1, "initial": "uniform_counts", "s_bounds": (-0.9, 1.0)}
    if study.alternative:
        model |= {"initial": "uniform", "start_generation": max(epochs.gen_start.min() - 1, 0)}
    fits = {k: selection.fit(series, population_size=size, **model) for k, series in data.items()}
    if unknown := [locus for locus, fit in fits.items() if np.isnan(fit.estimate)]:
        raise EstimationError(f"The samples of locus {unknown[0]} say nothing about selection.")
    each = [f"{fit.estimate:.3f} at {locus}" for locus, fit in fits.items()]
    study.decide(
        "Trajectories",
        f"The maximum-likelihood s is {' and '.join(each)}.",
        *fits.values(),
        table=pd.concat({k: f.to_frame() for k, f in fits.items()}, names=["locus"]).droplevel(1),
        plot=lambda ax: [fit.trajectory().plot(ax) for fit in fits.values()],
    )

    best, second = sorted(fits, key=lambda locus: -fits[locus].estimate)[:2]
    difference = selection.compare(fits[best], fits[second])
    lower, upper = difference.conf_int()
    study.decide(
        "Which locus",
        f"Locus {best} has the larger s, by {difference.estimate:.3f} over {second} (95% interval "
        f"{lower:.3f} to {upper:.3f}; p = {difference.pvalue:.2g} for no difference).",
        difference,
        plot=partial(_each, fits),
    )
    return Conclusion({"selected_locus": best, "s": fits[best].estimate}, {"s": fits[best]})


def _each(results: dict[str, Any], ax: Axes) -> None:
    for result in results.values():
        result.plot(ax)


def _sizes(epochs: pd.DataFrame, ax: Axes) -> None:
    axes(ax).hlines(epochs["population_size"], epochs.gen_start - 1, epochs.gen_end, color=BLUE)
    ax.set(xlabel="generation", ylabel="individuals", ylim=(0, None))


CASE = Case(
    name="wf-selection",
    question="Which locus's derived allele is under stronger positive selection, and how strong?",
    method=(
        "Maximum likelihood for s in a haploid Wright-Fisher hidden Markov model of the derived "
        "allele, with fitnesses 1 and 1+s, directional miscalls, and every count equally likely at "
        "the first sample."
    ),
    solve=solve,
    repairs={
        "polarise": "Count the derived allele, not ALT",
        "directional_error": "Split the mean error rate by the direction of damage",
        "size_schedule": "Follow the changing population size, not its mean",
    },
    alternative="The same model, with a uniform frequency where the size schedule begins",
    simulate=simulate,
)
