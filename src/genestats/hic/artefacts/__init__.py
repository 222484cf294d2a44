"""Finding unreliable bins, stripes and blocks."""
