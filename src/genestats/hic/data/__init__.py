"""Contact maps, their masks and their regions."""
