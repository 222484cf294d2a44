"""Removing ambient counts."""
