"""The case nested-inversion: its solver, its input files and its simulated look-alike."""
