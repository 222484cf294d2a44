"""Copy dosage calibrated from tag markers, and association with it."""
