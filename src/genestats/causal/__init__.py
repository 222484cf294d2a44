"""Marginal effects of a treatment from observational data."""

from genestats.causal.diagnostics import Balance
from genestats.causal.estimation.marginal import effect
from genestats.causal.longitudinal.marginal import marginal_structural
from genestats.causal.longitudinal.periods import PersonPeriods, person_periods
from genestats.causal.longitudinal.weights import TimeWeights, time_weights
from genestats.causal.results import Contrast, Effect, net_utility
from genestats.causal.simulation import simulate

__all__ = [
    "Balance",
    "Contrast",
    "Effect",
    "PersonPeriods",
    "TimeWeights",
    "effect",
    "marginal_structural",
    "net_utility",
    "person_periods",
    "simulate",
    "time_weights",
]
