"""The case carrier-risk: its solver, its input files and its simulated look-alike."""
