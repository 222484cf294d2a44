"""Simulated evidence from a carrier assay."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genestats.carrier.data import Evidence
from genestats.core.arguments import public
from genestats.core.checks import Array, Seed, as_fractions, check_integer
from genestats.core.errors import InputError
from genestats.stats.misclassification.error_rates import NEGATIVE

CLASSES = ("sequence", "deletion", "haplotype")
TARGET_CLASSES = (0, 1, 2, 2)


class SimulatedAssay(NamedTuple):
    """An assay's measurements, and each sample's true class and best call."""

    evidence: Evidence
    truth: pd.DataFrame


@public
def simulate(
    n: int,
    *,
    frequency: tuple[float, float, float] = (0.03, 0.05, 0.02),
    sensitivity: tuple[float, float, float] = (0.92, 0.7, 0.8),
    false_positive_rate: float = 0.03,
    mimic_rate: float = 0.04,
    decoy_rate: float = 0.05,
    rng: Seed = 0,
) -> SimulatedAssay:
    """Simulate a screen for a sequence variant, a deletion and a two-marker founder haplotype.

    Returns the evidence, and by sample the true class (``reference``) and the best ``call``.

    Parameters
    ----------
    n
        Samples.
    frequency, sensitivity
        Of the three classes, in that order.
    false_positive_rate
        The share of non-carriers with a deletion signal that no filter can remove.
    mimic_rate, decoy_rate
        The shares of negative samples with a pseudogene's signal, and with founder markers that
        are incomplete or not phased together.

    Returns
    -------
    evidence, truth
        The measurements, and each sample's true class and best call.

    Examples
    --------
    >>> evidence, truth = simulate(100)
    >>> len(evidence.observations), list(truth.columns)
    (400, ['reference', 'call'])
    """
    generator, n = np.random.default_rng(rng), check_integer(n, "n")
    p, s = as_fractions(frequency, "frequency"), as_fractions(sensitivity, "sensitivity")
    as_fractions([false_positive_rate, mimic_rate, decoy_rate], "The three rates")
    if p.shape != (3,) or s.shape != (3,) or p.sum() > 1:
        raise InputError(
            "frequency and sensitivity need three values; frequencies add to 1 or less."
        )
    truth = generator.choice(4, n, p=[*p, 1 - p.sum()])
    call = draw_calls(generator, truth, np.tile(s, (n, 1)), false_positive_rate)
    samples = pd.Index([f"S{i + 1:0{len(str(n))}d}" for i in range(n)], name="sample_id")
    targets = pd.Index(["T1", "T2", "T3", "T4"], name="target_id")
    observations = draw_evidence(generator, call, mimic_rate, decoy_rate)
    observations.insert(0, "sample_id", samples.repeat(4))
    observations.insert(1, "target_id", np.tile(targets, n))
    kinds, labels = [CLASSES[k] for k in TARGET_CLASSES], np.array([*CLASSES, NEGATIVE], object)
    listed = pd.DataFrame({"carrier_class": kinds, "kind": kinds}, targets)
    answers = pd.DataFrame({"reference": labels[truth], "call": labels[call]}, samples)
    return SimulatedAssay(Evidence(observations=observations, targets=listed), answers)


def draw_calls(rng: np.random.Generator, truth: Array, sensitivity: Array, false: Any) -> Array:
    """Return the code of each sample's call; 3 is none. Only the deletion is called falsely."""
    chance = rng.random(len(truth))
    found = chance < sensitivity[np.arange(len(truth)), np.minimum(truth, 2)]
    return np.where(truth == 3, np.where(chance < false, 1, 3), np.where(found, truth, 3))


def draw_evidence(
    rng: np.random.Generator, call: Array, mimic_rate: float, decoy_rate: float
) -> pd.DataFrame:
    """Return four rows per sample. Where signal and noise lie moves with the seed."""
    n = len(call)

    def around(centre: Any, reach: float) -> Array:
        return centre + reach * (2 * rng.beta(3, 3, (n, 4)) - 1)

    mimic = (call == 3) & (rng.random(n) < mimic_rate)
    decoy = np.where((call == 3) & (rng.random(n) < decoy_rate), rng.integers(1, 5, n), 0)
    variant, lost, high = np.zeros((3, n, 4), bool)
    variant[:, 0], lost[:, 1], high[:, 1] = call == 0, (call == 1) | mimic, mimic
    variant[:, 2] = (call == 2) | np.isin(decoy, (1, 3, 4))
    variant[:, 3] = (call == 2) | np.isin(decoy, (2, 3, 4))
    phase = np.full((n, 4), None)
    phase[variant & (np.arange(4) > 1)] = "PS1"
    phase[(decoy == 3), 3], phase[(decoy == 4), 2:] = "PS2", None
    depth = np.rint(around(np.where(lost, 85, 125), 55)).astype(int)
    noise = rng.uniform(0.06, 0.14) * rng.beta(1.2, 3, (n, 4))
    alt_reads = np.rint(depth * np.where(variant, around(rng.uniform(0.42, 0.52), 0.14), noise))
    stray, usual = rng.integers(2, 5), rng.uniform(0.16, 0.3)
    columns = {
        "depth": depth,
        "alt_reads": alt_reads.astype(int),
        "vaf": (alt_reads / depth).round(3),
        "log2_ratio": around(np.where(lost, rng.uniform(-0.75, -0.62), 0), 0.26).round(3),
        "split_reads": np.where(
            lost, stray + 2 + rng.poisson(4, (n, 4)), rng.binomial(stray, 0.25, (n, 4))
        ),
        "phase_set": phase,
        "segmental_dup_score": around(usual + high * rng.uniform(0.42, 0.54), 0.16).round(3),
    }
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})
