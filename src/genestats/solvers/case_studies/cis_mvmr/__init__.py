"""The case cis-mvmr: its solver, its input files and its simulated look-alike."""
