"""Mixed models: linear with a known covariance, and Poisson with a random intercept."""
