"""The lasso and ridge regression."""
