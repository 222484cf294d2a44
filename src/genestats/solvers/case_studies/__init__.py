"""The ten cases, a folder each. They use the library's public names only."""
