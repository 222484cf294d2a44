"""Readers of counts, and of whole runs with their empty droplets."""
