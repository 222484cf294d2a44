"""The time and size of pulses of admixture."""
