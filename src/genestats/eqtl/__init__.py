"""Expression QTLs from single cells, with ambient RNA in the model and the donor as the unit."""

from genestats.eqtl.files import read_expression
from genestats.eqtl.groups import TechnicalGroup, find_technical_group
from genestats.eqtl.model import EQTLFit, fit, fit_interaction
from genestats.eqtl.pooling import Pseudobulk, pseudobulk
from genestats.eqtl.scan import CisScan, expression_pcs, scan_cis
from genestats.eqtl.simulation import SimulatedStudy, simulate, simulate_cohort
from genestats.eqtl.states import StateCalls, call_states

__all__ = [
    "CisScan",
    "EQTLFit",
    "Pseudobulk",
    "SimulatedStudy",
    "StateCalls",
    "TechnicalGroup",
    "call_states",
    "expression_pcs",
    "find_technical_group",
    "fit",
    "fit_interaction",
    "pseudobulk",
    "read_expression",
    "scan_cis",
    "simulate",
    "simulate_cohort",
]
