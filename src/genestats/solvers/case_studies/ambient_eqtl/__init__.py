"""The case ambient-eqtl: its solver, its input files and its simulated look-alike."""
