"""The case hic-loop: its solver, its input files and its simulated look-alike."""
