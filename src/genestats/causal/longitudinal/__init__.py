"""Treatment that starts over time: person-periods, their weights, and marginal models."""
