"""The population model behind a call, checked once."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from genestats.core.checks import Array, as_floats, as_fractions, check_choice, check_size, reject
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.selection.data.series import TimeSeries
from genestats.selection.data.times import CONVERT, check_span, sizes_by_generation
from genestats.selection.hmm.lattice import Lattice
from genestats.selection.hmm.transitions import Fitness

AUTO_EXACT = 1_000
MAX_EXACT = 25_000
MAX_CHROMOSOMES = 1_000_000_000
RARE_START = "rare"  # in proportion to 1 / p(1 - p), as neutral alleles are
_STARTS = ("uniform", "uniform_counts", "new_mutation")
_LONG_DRIFT = 4.0  # in units of the chromosomes: drift leaves 2% of the heterozygosity


@dataclass(frozen=True, eq=False)
class Model:
    """A Wright-Fisher population. `sizes` has the chromosomes of each generation from the start."""

    sizes: Array
    start_generation: int
    ploidy: int
    dominance: float
    mutation: tuple[float, float]
    initial: str | float
    exact: bool

    @property
    def scheme(self) -> str:
        """The fitnesses, by copies of the focal allele."""
        return "1, 1+s" if self.ploidy == 1 else f"1, 1+hs, 1+s with h = {self.dominance:g}"

    @property
    def approximation(self) -> str:
        """How the likelihood is computed."""
        return "exact" if self.exact else "lattice"

    def fitness(self, s: float) -> Fitness:
        """Return the advantages of the heterozygote and the homozygote."""
        return float(s) * self.dominance, float(s)

    def per_copy(self, s: Any) -> Any:
        """Return the coefficient which, multiplied over an individual's copies, gives 1 + s."""
        return np.expm1(np.log1p(s) / self.ploidy)

    def fastest_rate(self, fitness: Fitness) -> float:
        """Return the largest log ratio of fitnesses that differ by one copy."""
        one, two = map(math.log1p, fitness)
        return abs(two) if self.ploidy == 1 else max(abs(one), abs(two - one))

    def check_s(self, s: Any, name: str) -> Array:
        """Return coefficients under which every fitness is above zero."""
        values = as_floats(s, name)
        rule = f"the fitnesses {self.scheme} must be above zero"
        reject((values <= -1) | (values * self.dominance <= -1), values, name, rule)
        reject(values > 1e6, values, name, "s is an advantage per generation, seldom above 1")
        return values

    def start_frequency(self) -> float | None:
        """Return the starting frequency, if it is known."""
        if self.initial == "new_mutation":
            return 1 / int(self.sizes[0])
        return None if isinstance(self.initial, str) else self.initial

    def start_weights(self, lattice: Lattice) -> Array:
        """Return the starting distribution, as one row."""
        weights = lattice.weights.copy()
        if self.initial == "uniform":
            weights[[0, -1]] /= 2
        elif self.initial == RARE_START:
            weights /= (lattice.copies + 1) * (lattice.copies[::-1] + 1)
        return weights[None] / weights.sum()


def build_model(
    generations: Array,
    *,
    population_size: Any,
    ploidy: int,
    dominance: float = 0.5,
    mutation_rate: Any = 0.0,
    start_generation: int | None = None,
    initial: str | float = "uniform",
    method: str = "auto",
) -> Model:
    """Check the options that `loglik` describes, for samples at these sorted generations."""
    ploidy = int(check_choice(ploidy, (1, 2), "ploidy"))
    check_choice(method, ("auto", "exact", "lattice"), "method")
    dominance = float(as_floats(dominance, "dominance", ndim=0))
    if ploidy == 1 and dominance != 0.5:
        raise InputError("dominance has no meaning for haploids: leave it out, or set ploidy=2.")
    rates = as_fractions(mutation_rate, "mutation_rate")
    if rates.shape not in ((), (2,)) or rates.max() >= 0.5:
        raise InputError(
            "mutation_rate must be one rate per generation, or (focal_to_other, other_to_focal), "
            f"each under 0.5, not {mutation_rate!r}."
        )
    if isinstance(initial, str):
        check_choice(initial, _STARTS, "initial, if not a frequency,")
    else:
        initial = float(as_fractions(initial, "initial", ndim=0))
    start = check_span(generations, start_generation)
    sizes = np.rint(ploidy * sizes_by_generation(population_size, start, int(generations[-1])))
    largest = int(sizes.max())
    advice = "drift is slight long before that size, so give a smaller one"
    check_size(largest, MAX_CHROMOSOMES, "chromosomes", advice)
    if method == "exact":
        check_size(largest, MAX_EXACT, "chromosomes in an exact chain", "use method='lattice'")
    lost, gained = np.broadcast_to(rates, 2).tolist()
    return Model(
        sizes=sizes.astype(np.int64),
        start_generation=start,
        ploidy=ploidy,
        dominance=dominance if ploidy == 2 else 1.0,
        mutation=(lost, gained),
        initial=initial,
        exact=method == "exact" or (method == "auto" and largest <= AUTO_EXACT),
    )


def find_long_drift(data: TimeSeries, model: Model) -> list[Finding]:
    """Notice loci that stay common for far longer than drift allows, as when time is in years."""
    drift = float(np.sum(1 / model.sizes[1:]))
    kept = model.dominance > 1 or model.dominance < 0 or max(model.mutation) * model.sizes[0] > 0.1
    if drift < _LONG_DRIFT or kept:
        return []
    final = data.frequencies().ffill().iloc[-1]
    if final.between(0.1, 0.9).mean() <= 0.5:
        return []
    span = len(model.sizes) - 1
    message = (
        f"Over {span:,} generations at this population size, drift would almost surely lose or "
        f"fix an allele, yet the last samples are polymorphic. If the times are years, {CONVERT}; "
        "otherwise check the population size."
    )
    return [notice("years_as_generations", message, doubtful=True, span=span, drift=drift)]
