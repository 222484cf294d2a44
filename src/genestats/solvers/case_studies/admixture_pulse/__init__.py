"""The case admixture-pulse: its solver, its input files and its simulated look-alike."""
