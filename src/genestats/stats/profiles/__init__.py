"""Profile likelihoods of one parameter, for many data sets at once."""
