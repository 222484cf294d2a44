"""An observational cohort with known effects."""

import numpy as np
import pandas as pd
from scipy.special import expit

from genestats.core.arguments import public
from genestats.core.checks import Seed, as_floats, check_integer

_SITE_EFFECTS = np.array([-0.3, 0.0, 0.3])


@public
def simulate(
    n: int = 1000, *, log_odds_ratio: float = 1.0, confounding: float = 1.0, rng: Seed = 0
) -> pd.DataFrame:
    """Simulate a cohort in which the sicker are treated more often and assessed less often.

    The columns are ``age``, ``severity``, ``site``, ``treated``, ``benefit`` (NaN if not assessed)
    and ``toxicity``. ``attrs`` holds the population's ``benefit_difference`` and its
    ``toxicity_risk`` under treatment. `log_odds_ratio` is the conditional effect on benefit, and
    `confounding` multiplies the covariates' pull on treatment.

    Returns
    -------
    DataFrame
        A row per person, with covariates, treatment and outcomes.

    Examples
    --------
    >>> list(simulate(10))
    ['age', 'severity', 'site', 'treated', 'benefit', 'toxicity']
    """
    n, random = check_integer(n, "n"), np.random.default_rng(rng)
    gain, pull = as_floats([log_odds_ratio, confounding], "log_odds_ratio and confounding")
    age, severity, site = random.normal(size=n), random.normal(size=n), random.integers(3, size=n)
    local = _SITE_EFFECTS[site]
    treated = random.random(n) < expit(pull * (0.7 * severity - 0.3 * age + local))
    frailty = random.random(n)  # one draw for both, so that toxicity goes with a lack of benefit
    benefit = frailty < expit(-0.5 + gain * treated - 0.8 * severity - 0.6 * age + local)
    toxic = np.where(random.random(n) < 0.5, 1 - frailty, random.random(n))
    toxicity = toxic < expit(-2.2 + treated + 0.5 * severity)
    assessed = random.random(n) < expit(1.8 - 0.4 * treated - 0.6 * severity)
    frame = pd.DataFrame(
        {
            "age": 60 + 10 * age,
            "severity": severity,
            "site": np.array(["A", "B", "C"], dtype=object)[site],
            "treated": treated.astype(int),
            "benefit": np.where(assessed, benefit, np.nan),
            "toxicity": toxicity.astype(int),
        }
    )
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    weights = weights / weights.sum()
    untreated = -0.5 + nodes[:, None] + _SITE_EFFECTS  # 0.8 severity + 0.6 age is standard normal
    difference = (expit(untreated + gain) - expit(untreated)).mean(axis=1)
    frame.attrs["benefit_difference"] = float(weights @ difference)
    frame.attrs["toxicity_risk"] = float(weights @ expit(-1.2 + 0.5 * nodes))
    return frame
