"""Linkage disequilibrium: matrices, their files, their checks, and clumping."""
