"""Expression QTLs from single cells, with ambient RNA in the model and the donor as the unit."""

from genestats.eqtl.cis.scanning import CisScan, expression_pcs, scan_cis
from genestats.eqtl.data import Pseudobulk
from genestats.eqtl.fitting import EQTLFit, fit, fit_interaction
from genestats.eqtl.groups import TechnicalGroup, find_technical_group
from genestats.eqtl.pooling import pseudobulk
from genestats.eqtl.read import read_expression
from genestats.eqtl.simulation import SimulatedStudy, simulate, simulate_cohort
from genestats.eqtl.states import StateCalls, call_states

scan = scan_cis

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
    "scan",
    "scan_cis",
    "simulate",
    "simulate_cohort",
]
