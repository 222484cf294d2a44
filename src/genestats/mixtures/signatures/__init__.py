"""Mutational signatures: catalogues of substitutions, and what they are a mixture of."""
