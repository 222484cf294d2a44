"""A scan of variants against a time to event."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, as_fractions
from genestats.core.errors import EstimationError
from genestats.core.findings import Findings
from genestats.genetics.association.people import by_sample
from genestats.genetics.association.scanning import REFIT_BELOW, STATUSES, Scan, scan_file
from genestats.genetics.association.scores import ScoreTest
from genestats.genetics.genotypes.block import Block
from genestats.genetics.genotypes.file import GenotypeSource, as_cohort
from genestats.stats.hazards.fit import columns_in, fit_cox
from genestats.stats.hazards.likelihood import Point, Steps, maximise
from genestats.stats.hazards.records import Records, follow_up
from genestats.stats.tails import neg_log10_from_z, z_from_neg_log10

_FEW_EVENTS = 50  # among carriers; with fewer, Wald's test is not trusted


@public
def scan(
    genotypes: GenotypeSource,
    data: Any,
    *,
    time: str,
    event: str,
    covariates: str | None = None,
    start: str | None = None,
    strata: Any = None,
    refit_below: float = REFIT_BELOW,
    output: PathLike | None = None,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> Scan:
    """Test each variant by its score in one null Cox model, and fit the best in full.

    The score's variance is that of the equivalent Poisson model. It leaves out the uncertainty of
    the baseline hazard beyond its level in each stratum, which errs on the safe side. A missing
    call takes its variant's mean.

    Parameters
    ----------
    genotypes
        A path, `Genotypes`, or the result of `genetics.open_genotypes`.
    data
        A table or its file, with a row for each person and their ids.
    time, event, start, strata
        As for `cox`.
    covariates
        A formula, such as ``"age + sex + PC1"``.
    refit_below
        Variants with a smaller p-value get Cox's estimate. With under 50 events expected in
        carriers, they keep the saddlepoint p-value, and the error is set to match it.
    output, executor, checkpoint
        As for `gwas.scan`.

    Returns
    -------
    Scan
        Log hazard ratios for each copy of the effect allele.

    References
    ----------
    Dey et al. (2022). Nature Communications 13, 5437.
    """
    file = as_cohort(genotypes)
    frame, findings = by_sample(data, file.samples, "data")
    needed = columns_in(covariates or "", frame)
    records = follow_up(frame, time, event, start=start, strata=strata, needed=needed)
    x, beta, noticed = np.empty((len(records.stop), 0)), np.empty(0), records.findings
    if covariates:
        fit = fit_cox(records, covariates, "efron", False)
        if fit.status != "ok":
            raise EstimationError(next(f.message for f in fit.findings if f.code == "no_maximum"))
        x, beta, noticed = fit._point.x, fit._point.beta, fit.findings
    model = _Cox(
        [event],
        file.samples.get_indexer(records.frame.index),
        (records.start, records.stop, records.event, records.strata),
        x,
        beta,
        float(as_fractions(refit_below, "refit_below")),
    )
    running = {"output": output, "executor": executor, "checkpoint": checkpoint}
    sections: Any = [(None, [model], [])]
    return scan_file(file, sections, scale="log hazard", findings=findings + noticed, **running)


@dataclass(eq=False)
class _Cox:
    traits: list[str]
    samples: Array
    follow_up: tuple[Array, Array, Array, Array]
    x: Array
    beta: Array
    refit_below: float

    def test(self, block: Block) -> dict[str, Array]:
        start, stop, died, strata = self.follow_up
        ones, unnamed = np.ones(len(stop)), pd.Index([])
        records = Records(
            pd.DataFrame(), start, stop, died, ones, strata, unnamed, None, Findings()
        )
        steps = Steps(records, efron=True)
        design = np.column_stack([strata[:, None] == np.unique(strata), self.x])
        found = ScoreTest(died, Point(steps, self.x, self.beta).expected, design, 0.0)(block)
        height, rare = found["neg_log10_pvalue"], 2 * block.maf * died.sum() < _FEW_EVENTS
        for row in np.flatnonzero(10**-height <= self.refit_below):
            x = np.column_stack([self.x, block.centred([row])[0]])
            null = Point(steps, x, np.r_[self.beta, 0])
            best, information, left = maximise(null, null.information())
            beta, se = best.beta[-1], np.sqrt(np.abs(np.linalg.pinv(information)[-1, -1]))
            status = "ok"
            if abs(left[-1]) > 1e-3 or information[-1, -1] < 1e-9:
                beta, se, status = np.nan, np.nan, "no_maximum"
            elif rare[row]:
                se = abs(beta) / max(z_from_neg_log10(height[row]), 1e-6)
            else:
                height[row] = neg_log10_from_z(beta / se)
            found["beta"][row], found["se"][row] = beta, se
            found["status"][row] = STATUSES.index(status)
        return found
