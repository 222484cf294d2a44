"""Samples whose counts the rest of the series does not predict."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.results import Detection
from genestats.selection.data.series import Miscalls, TimeSeries
from genestats.selection.hmm.chain import Chain

if TYPE_CHECKING:
    from genestats.selection.estimation.results import SelectionFit

_MOST_COUNTS = 40


class OddSamples(Detection):
    """Each sample against the others.

    Attributes
    ----------
    table
        generation, count, total, the count ``expected`` from the others, pvalue and flagged.
    """

    table: pd.DataFrame


def find_odd_samples(fit: "SelectionFit", alpha: float) -> OddSamples:
    """Give each sample in turn every count that it could have had, and compare the likelihoods."""
    data, model = fit._data, fit._chain.model
    if data.likelihoods is not None:
        raise InputError("Samples are checked by their counts, not by genotype likelihoods.")
    counts, totals = data.counts[:, 0], data.totals[:, 0]
    rows = np.flatnonzero(totals)
    trials = [np.union1d(np.linspace(0, totals[r], _MOST_COUNTS).round(), counts[r]) for r in rows]
    whose = rows.repeat([len(own) for own in trials])
    varied = np.tile(data.counts, len(whose))
    varied[whose, np.arange(len(whose))] = np.concatenate(trials)
    many: TimeSeries = replace(
        data,
        counts=varied,
        totals=totals,
        variants=pd.DataFrame(),
        error_rate=Miscalls(*(rate[:, :1] for rate in data.error_rate)),
    )
    chain = Chain(many, model, np.arange(len(whose)), fit._chain.depth)
    logliks, found = chain.loglik([model.fitness(fit.estimate)]), []
    for row, own in zip(rows, trials, strict=True):
        chances = special.softmax(logliks[whose == row] + np.log(np.gradient(own)))
        tail = min(chances[own <= counts[row]].sum(), chances[own >= counts[row]].sum())
        found.append(
            (data.generations[row], counts[row], totals[row], chances @ own, min(2 * tail, 1))
        )
    table = pd.DataFrame(found, rows, ["generation", "count", "total", "expected", "pvalue"])
    table["flagged"], findings = table["pvalue"] * len(table) < alpha, Findings()
    if table["flagged"].any():
        worst = table.loc[table["pvalue"].idxmin()]
        message = (
            f"At {data.variants.index[0]}, generation {worst['generation']:.0f} has "
            f"{worst['count']:.0f} copies of {worst['total']:.0f}, where the other samples predict "
            f"{worst['expected']:.0f}. Check its date, its origin and its reads."
        )
        findings += [notice("odd_sample", message, doubtful=True, generation=worst["generation"])]
    return OddSamples(table=table, findings=findings)
