"""Time to event: survival curves, competing risks, Cox models, and scans of variants."""

from genestats.stats.hazards.fit import CoxFit
from genestats.survival.association import scan
from genestats.survival.competing import Incidence, cumulative_incidence
from genestats.survival.curves import Curves, LogRank, kaplan_meier, log_rank
from genestats.survival.regression import case_cohort, cox
from genestats.survival.simulation import simulate

__all__ = [
    "CoxFit",
    "Curves",
    "Incidence",
    "LogRank",
    "case_cohort",
    "cox",
    "cumulative_incidence",
    "kaplan_meier",
    "log_rank",
    "scan",
    "simulate",
]
