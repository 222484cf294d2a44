"""Scores of ranked lists against screens."""
