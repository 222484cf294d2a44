"""The estimators written out plainly, with a weight on each row so that they can be differenced."""

import numpy as np
from scipy.special import expit


def logistic(x, y, weights):
    beta = np.zeros(x.shape[1])
    for _ in range(12):
        p = expit(x @ beta)
        beta += np.linalg.solve((x.T * weights * p * (1 - p)) @ x, x.T @ (weights * (y - p)))
    return beta


def arm_means(frame, method, population, counts):
    x = np.column_stack([np.ones(len(frame)), frame["severity"]])
    a, seen = frame["treated"].to_numpy(), frame["benefit"].notna().to_numpy()
    y, xa = frame["benefit"].fillna(0).to_numpy(), np.column_stack([x, a])
    e, c = expit(x @ logistic(x, a, counts)), expit(xa @ logistic(xa, seen, counts))
    beta = logistic(xa, y, counts * seen / (c if method == "standardisation" else 1))
    tilt = {"everyone": 1, "treated": e, "overlap": e * (1 - e)}[population]
    overlap = (a - e) ** 2 if method == "aipw" else tilt
    target = counts * {"everyone": 1, "treated": a, "overlap": overlap}[population]
    means = []
    for arm, chance in ((1, e), (0, 1 - e)):
        weights, fitted = (
            counts * (a == arm) * seen * tilt / (chance * c),
            expit(x @ beta[:2] + arm * beta[2]),
        )
        if method == "ipw":
            means.append(np.average(y, weights=weights))
        else:
            correction = weights @ (y - fitted) if method == "aipw" else 0
            means.append((target @ fitted + correction) / target.sum())
    return np.array(means)
