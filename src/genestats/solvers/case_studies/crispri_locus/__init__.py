"""The case crispri-locus: its solver, its input files and its simulated look-alike."""
