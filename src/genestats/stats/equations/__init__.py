"""Stacked estimating equations, and the corrections for imperfect data that rest on them."""
