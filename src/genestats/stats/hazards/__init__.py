"""The partial likelihood of proportional hazards, which `survival` and `causal` share."""
