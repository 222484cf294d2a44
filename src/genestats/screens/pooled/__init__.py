"""Pooled screens: from counts to a ranking of genes."""
