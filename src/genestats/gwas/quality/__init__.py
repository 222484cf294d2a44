"""Checks of variants, samples and families."""
