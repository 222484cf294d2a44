"""Which of two haploid loci is under stronger selection, from damaged ancient reads."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genestats import selection
from genestats.core import EstimationError
from genestats.solvers.case import Case, Conclusion
from genestats.solvers.case_studies.wf_selection.inputs import read_loci, read_schedule
from genestats.solvers.case_studies.wf_selection.look_alike import simulate
from genestats.solvers.case_studies.wf_selection.plots import plot_sizes, plot_together
from genestats.solvers.study import Study


def solve(
    study: Study, *, loci: tuple[str, ...] = ("A", "B"), instrument_error: float = 0.01
) -> Conclusion:
    """Fit the Wright-Fisher model to the derived allele of each locus, and compare them."""
    data, schedule = read_loci(study, loci), read_schedule(study)

    if study.repairs("polarise"):
        data = {locus: selection.polarise(series) for locus, series in data.items()}
        derived = [f"{d.variants['effect_allele'].item()} at locus {k}" for k, d in data.items()]
        summary = (
            f"The outgroup has the ancestral allele, so the derived is {' and '.join(derived)}."
        )
        study.decide("Derived alleles", summary, *data.values(), plot=partial(plot_together, data))

    if study.repairs("directional_error"):
        split = partial(selection.split_error_rate, instrument_error=instrument_error)
        data = {locus: split(series) for locus, series in data.items()}
        summary = (
            f"Each error rate is the mean of two directions. One is the instrument's "
            f"{instrument_error:g}, and any excess is damage, which reads C as T and G as A."
        )
        study.decide(
            "Direction of miscalls", summary, *data.values(), plot=partial(plot_together, data)
        )

    epochs = schedule.frame
    size: Any = np.average(epochs["population_size"], weights=epochs.gen_end - epochs.gen_start + 1)
    if study.repairs("size_schedule"):
        size, sizes = schedule, epochs["population_size"]
        summary = (
            f"Drift follows the schedule, with {sizes.min():g} to {sizes.max():g} haploid "
            "individuals. Generations without reads still pass."
        )
        study.decide("Population size", summary, table=epochs, plot=partial(plot_sizes, epochs))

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
        *(fit.find_odd_samples() for fit in fits.values()),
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
        plot=partial(plot_together, fits),
    )
    return Conclusion({"selected_locus": best, "s": fits[best].estimate}, {"s": fits[best]})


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
