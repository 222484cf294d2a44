"""Allele counts through time, and the generations that date them."""
