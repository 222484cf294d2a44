"""Readers of ranked lists and of screens' relevance."""
