"""The case founder-qtl: its solver, its input files and its simulated look-alike."""
