"""Expected contacts: by distance, by a model, and from a pixel's surroundings."""
