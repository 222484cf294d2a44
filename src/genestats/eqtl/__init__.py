"""Expression QTLs from single cells, with ambient RNA in the model and the donor as the unit."""

from genestats.eqtl.cell_types import CellTypeScans, scan_cells
from genestats.eqtl.cis.interactions import InteractionScan, scan_interactions
from genestats.eqtl.cis.scanning import CisScan, scan_cis
from genestats.eqtl.cis.signals import (
    CredibleSets,
    IndependentSignals,
    finemap_genes,
    independent_signals,
)
from genestats.eqtl.data import NormalisedExpression, Pseudobulk
from genestats.eqtl.factors import expression_pcs
from genestats.eqtl.fitting import EQTLFit, fit, fit_interaction
from genestats.eqtl.groups import TechnicalGroup, find_technical_group
from genestats.eqtl.pooling import pseudobulk
from genestats.eqtl.read import read_expression, read_genes
from genestats.eqtl.simulation import SimulatedStudy, simulate, simulate_cells, simulate_cohort
from genestats.eqtl.states import StateCalls, call_states
from genestats.eqtl.trans import TransScan, scan_trans

scan = scan_cis

__all__ = [
    "CellTypeScans",
    "CisScan",
    "CredibleSets",
    "EQTLFit",
    "IndependentSignals",
    "InteractionScan",
    "NormalisedExpression",
    "Pseudobulk",
    "SimulatedStudy",
    "StateCalls",
    "TechnicalGroup",
    "TransScan",
    "call_states",
    "expression_pcs",
    "find_technical_group",
    "finemap_genes",
    "fit",
    "fit_interaction",
    "independent_signals",
    "pseudobulk",
    "read_expression",
    "read_genes",
    "scan",
    "scan_cells",
    "scan_cis",
    "scan_interactions",
    "scan_trans",
    "simulate",
    "simulate_cells",
    "simulate_cohort",
]
