"""Carrier screening, from assay evidence to a couple's risk. For research, not clinical advice."""

from genestats.carrier.calibration import calibrate
from genestats.carrier.calls import Calls, Thresholds, call_carriers, find_thresholds
from genestats.carrier.data import Evidence, Pedigree
from genestats.carrier.panel import PanelRisk, panel_risk
from genestats.carrier.population import CarrierFrequency, carrier_frequency
from genestats.carrier.read.evidence import read_evidence
from genestats.carrier.read.pedigrees import read_pedigree
from genestats.carrier.relatives.risk import PedigreeRisk, pedigree_risk
from genestats.carrier.relatives.segregation import (
    Cosegregation,
    Penetrance,
    cosegregation,
    estimate_penetrance,
)
from genestats.carrier.screening import Risk, couple_risk, residual_risk
from genestats.carrier.simulation import simulate
from genestats.carrier.sma import sma_risk

__all__ = [
    "Calls",
    "CarrierFrequency",
    "Cosegregation",
    "Evidence",
    "PanelRisk",
    "Pedigree",
    "PedigreeRisk",
    "Penetrance",
    "Risk",
    "Thresholds",
    "calibrate",
    "call_carriers",
    "carrier_frequency",
    "cosegregation",
    "couple_risk",
    "estimate_penetrance",
    "find_thresholds",
    "panel_risk",
    "pedigree_risk",
    "read_evidence",
    "read_pedigree",
    "residual_risk",
    "simulate",
    "sma_risk",
]
