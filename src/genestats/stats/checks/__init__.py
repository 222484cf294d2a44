"""General detectors, for any study: values, agreement, depth and fit."""
