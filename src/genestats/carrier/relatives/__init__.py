"""Carrier probabilities in a pedigree."""
