"""Maintainers' commands. They are not installed."""
