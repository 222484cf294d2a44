"""Many regions against many outcomes."""
