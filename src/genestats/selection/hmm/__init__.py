"""The Wright-Fisher hidden Markov model and its likelihood."""
