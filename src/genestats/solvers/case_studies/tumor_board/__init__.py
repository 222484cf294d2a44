"""The case tumor-board: its solver, its input files and its simulated look-alike."""
