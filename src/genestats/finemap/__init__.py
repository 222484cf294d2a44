"""Is it the same signal? Fine-mapping and colocalisation from summary statistics."""

from genestats.finemap.colocalisation import Colocalisation, colocalise
from genestats.finemap.conditioning import JointFit, condition, joint_signals
from genestats.finemap.plots import plot_regions
from genestats.finemap.single_effects import SusieFit, susie

__all__ = [
    "Colocalisation",
    "JointFit",
    "SusieFit",
    "colocalise",
    "condition",
    "joint_signals",
    "plot_regions",
    "susie",
]
