"""The scan of every gene against the variants near it."""
