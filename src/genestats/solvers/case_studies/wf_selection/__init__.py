"""The case wf-selection: its solver, its input files and its simulated look-alike."""
