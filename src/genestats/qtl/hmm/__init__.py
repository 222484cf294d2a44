"""The hidden Markov model of founder haplotypes, for each breeding design."""
