"""Differential expression from read counts."""
