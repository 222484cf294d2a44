"""Marginal effects of a treatment from observational data."""

from genestats.causal.diagnostics import Balance
from genestats.causal.estimation.marginal import effect
from genestats.causal.results import Contrast, Effect, net_utility
from genestats.causal.simulation import simulate

__all__ = ["Balance", "Contrast", "Effect", "effect", "net_utility", "simulate"]
