"""Simulated look-alikes of the two-locus selection case."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from genestats.solvers.case import Instance, pick

_GENERATIONS = np.arange(6, 61, 6)
_DEPTHS = np.array([40, 45, 55, 70, 90, 95, 100, 105, 110, 120])
_INSTRUMENT_ERROR = 0.01
_MIN_SEPARATION = 0.035
_TRAP_RATE = 5 / 6
_GRADER = {
    "type": "composite",
    "config": {
        "exact_match_keys": {"selected_locus": {"case_sensitive": True, "required": True}},
        "numeric_keys": {"s": {"absolute_tolerance": 0.02, "min_value": -1.0, "max_value": 1.0}},
    },
}


def simulate(rng: np.random.Generator, *, scale: int = 1, traps: bool = True) -> Instance:
    """Simulate two loci. `scale` multiplies the samples at each date.

    As in the case, draws are repeated until the two reference estimates are well apart.
    """
    flipped, damaged, changing, empty = (rng.random(4) < _TRAP_RATE) & traps
    starts = np.array([pick(rng, 0, 1), *(np.array([19, 27, 38]) + rng.integers(-3, 4, 3))])
    sizes = 10 * rng.integers(9, 41, 4 if changing else 1) * np.ones(4, int)
    by_generation = sizes[np.searchsorted(starts[1:], np.arange(61), side="right")]
    depths = np.rint(_DEPTHS * rng.uniform(0.9, 1.3) / 5).astype(int) * 5
    depths[rng.integers(2, 8)] *= not empty
    design = pd.DataFrame({"generation": _GENERATIONS, "total_reads": depths})
    design = design.loc[design.index.repeat(scale)].reset_index(drop=True)
    while True:
        strengths = rng.permutation([rng.uniform(0.07, 0.13), rng.uniform(0, 0.04)])
        loci = [_locus(rng, s, design, by_generation, flipped, damaged) for s in strengths]
        estimates = [estimate for _, _, estimate in loci]
        if np.ptp(estimates) >= _MIN_SEPARATION and 0.04 < max(estimates) < 0.25:
            break
    label, reference, alternate = pick(
        rng,
        ("locus", "ref_allele", "alt_allele"),
        ("locus_id", "ref", "alt"),
        ("variant", "REF", "ALT"),
        ("snp_name", "reference_base", "alternate_base"),
    )
    info = pd.DataFrame([a for _, a, _ in loci], columns=[reference, alternate, "outgroup_allele"])
    prefix = pick(rng, "", "locus_", "Locus")
    info.insert(0, label, [f"{prefix}A", f"{prefix}B"])
    if rng.random() < 0.5:
        info.insert(1, "chrom", [f"chr{number}" for number in rng.integers(1, 23, 2)])
        info.insert(2, "pos", rng.integers(10**6, 10**8, 2))
    files = {
        "locus_A_timeseries.tsv.gz": loci[0][0],
        "locus_B_timeseries.tsv.gz": loci[1][0],
        "variant_info.tsv.gz": info,
        "Ne_schedule.tsv.gz": pd.DataFrame(
            {"gen_start": starts, "gen_end": [*(starts[1:] - 1), 60], "N": sizes}
        ),
    }
    if rng.random() < 0.5:
        files = {name: table.iloc[rng.permutation(len(table))] for name, table in files.items()}
    best = int(np.argmax(estimates))
    return Instance(files, {"selected_locus": "AB"[best], "s": estimates[best]}, _GRADER)


def _locus(
    rng: np.random.Generator,
    s: float,
    design: pd.DataFrame,
    sizes: NDArray[Any],
    flipped: bool,
    damaged: bool,
) -> tuple[pd.DataFrame, list[str], float]:
    """Return a locus's table, its REF, ALT and outgroup alleles, and its reference estimate."""
    path = [rng.uniform(0.08, 0.3)]
    for size in sizes[1:]:
        path.append(rng.binomial(size, path[-1] * (1 + s) / (1 + s * path[-1])) / size)
    derived, ancestral = pick(rng, "CT", "GA", "CT", "GA", "TC", "AG")
    mean = np.full(len(design), round(rng.uniform(0.1, 0.18), 2) if damaged else _INSTRUMENT_ERROR)
    if damaged and rng.random() < 0.3:
        mean = np.round(mean * np.linspace(1.15, 0.85, len(design)), 3)
    high, low = 2 * mean - _INSTRUMENT_ERROR, np.full(len(design), _INSTRUMENT_ERROR)
    lost, gained = (high, low) if derived in "CG" else (low, high)
    p, n = np.take(path, design["generation"]), design["total_reads"].to_numpy()
    k = rng.binomial(n, p * (1 - lost) + (1 - p) * gained)
    derived_is_ref = flipped and rng.random() < 0.75
    table = design.assign(
        alt_reads=n - k if derived_is_ref else k,
        seq_error=mean,
        sample_year=np.rint(-4500 + (design["generation"] - 6) * 2000 / 54).astype(int),
    )[["generation", "alt_reads", "total_reads", "seq_error", "sample_year"]]
    alleles = [derived, ancestral] if derived_is_ref else [ancestral, derived]
    samples = np.column_stack([design["generation"], k, n, lost, gained])
    return table, [*alleles, ancestral], _reference_estimate(samples, sizes)


def _reference_estimate(samples: NDArray[Any], sizes: NDArray[Any]) -> float:
    """Maximise a plain dense forward pass, which shares no code with the solver."""
    from scipy.optimize import minimize_scalar

    def cost(s: float) -> float:
        matrices: dict[Any, NDArray[Any]] = {}
        forward, total = np.ones(sizes[_GENERATIONS[0]] + 1), 0.0
        for generation in range(_GENERATIONS[0], len(sizes)):
            if generation > _GENERATIONS[0]:
                pair = sizes[generation - 1], sizes[generation]
                if pair not in matrices:
                    p, count = np.linspace(0, 1, pair[0] + 1)[:, None], np.arange(pair[1] + 1)
                    matrices[pair] = _binomial(count, pair[1], p * (1 + s) / (1 + s * p))
                forward = forward @ matrices[pair]
            p = np.linspace(0, 1, len(forward))
            for _, k, n, lost, gained in samples[samples[:, 0] == generation]:
                forward = forward * _binomial(k, n, p * (1 - lost) + (1 - p) * gained)
                total += np.log(forward.sum())
                forward /= forward.sum()
        return -total

    return float(minimize_scalar(cost, bounds=(-0.3, 0.5), options={"xatol": 2e-4}).x)


def _binomial(k: Any, n: float, p: NDArray[Any]) -> NDArray[Any]:
    choose = special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
    up, down = np.log(np.maximum(p, 1e-300)), np.log(np.maximum(1 - p, 1e-300))
    return np.exp(np.maximum(choose + k * (up - down) + n * down, -300))
