"""Ordinary calls of `causal`."""

from tests.api.studies import call

EXAMPLES = {
    "causal.effect": lambda s: call(
        s.patients, treatment="treated", outcome="benefit", covariates="age + severity + site"
    ),
    "causal.effect/bootstrap": lambda s: call(
        s.patients, treatment="treated", outcome="benefit", covariates="age", n_bootstrap=20
    ),
    "causal.net_utility": lambda s: call(s.effect("benefit"), s.effect("toxicity"), weight=0.5),
    "causal.simulate": lambda s: call(30),
}

COMMANDS = {
    "causal effect": lambda s: [
        s.file("patients.tsv", s.patients),
        *("--treatment", "treated", "--outcome", "benefit", "--covariates", "age + site"),
    ],
}
