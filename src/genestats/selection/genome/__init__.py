"""Tests along a genome, and their calibration against its neutral loci."""
