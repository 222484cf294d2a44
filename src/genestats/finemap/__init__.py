"""Is it the same signal? Fine-mapping and colocalisation from summary statistics."""

from genestats.finemap.colocalisation import Colocalisation, colocalise
from genestats.finemap.single_effects import SusieFit, susie

__all__ = ["Colocalisation", "SusieFit", "colocalise", "susie"]
