"""Newton's method for generalised linear models, one response at a time.

The design arrives transposed and with orthonormal columns. The negative binomial's log dispersion
is one more parameter of the same Newton step.

`fit_responses` and the `jitable` functions only steer: each loop over observations is in a kernel.
So a single fit can run them as Python, and compile just the loops that its family needs.
"""

import math

import numpy as np

from genestats.core.checks import Array
from genestats.core.jit import jit, jitable

GAUSSIAN, BINOMIAL, POISSON, NEGBIN = range(4)
MODEL, SANDWICH, JACKKNIFE = range(3)
OK, NOT_CONVERGED, SEPARATED, ALL_ZERO, SINGULAR, INVALID = range(6)
LOGLIK, DISPERSION, PEARSON, ITERATIONS, N_SUMMARIES = range(5)

_MAX_ITERATIONS = 100
_TOLERANCE = 1e-10  # on the Newton decrement, before one last step
_MAX_STEP = 5.0  # on the linear predictor
_MIN_ALPHA = 1e-9
_TABLED = 32  # counts up to here enter the gamma terms through a histogram
_LOG_2, _ROOT_HALF_BITS = math.log(2), int(np.sqrt(0.5).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_LOG_SERIES = tuple(2 / k for k in range(19, 0, -2))
_LOG_FACTORIAL = np.array([math.lgamma(k + 1.0) for k in range(2048)])
# Rows of the per-observation work array.
_ETA, _MOVE, _MEAN, _SCORE, _OBSERVED, _FISHER, _CROSS, _SCRATCH, _N_ROWS = range(9)


@jit(reorder=True)
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@jit(reorder=True)
def _gram(xt: Array, weight: Array, out: Array) -> None:
    """Write the lower triangle of X'WX, in 3 x 3 blocks that stay in registers."""
    last = len(xt) - 1
    for j0 in range(0, last + 1, 3):
        j1, j2 = min(j0 + 1, last), min(j0 + 2, last)
        for k0 in range(0, j0 + 1, 3):
            k1, k2 = min(k0 + 1, last), min(k0 + 2, last)
            s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
            for i in range(len(weight)):
                a0, a1, a2 = xt[j0, i] * weight[i], xt[j1, i] * weight[i], xt[j2, i] * weight[i]
                b0, b1, b2 = xt[k0, i], xt[k1, i], xt[k2, i]
                s00, s01, s02 = s00 + a0 * b0, s01 + a0 * b1, s02 + a0 * b2
                s10, s11, s12 = s10 + a1 * b0, s11 + a1 * b1, s12 + a1 * b2
                s20, s21, s22 = s20 + a2 * b0, s21 + a2 * b1, s22 + a2 * b2
            out[j0, k0], out[j0, k1], out[j0, k2] = s00, s01, s02
            out[j1, k0], out[j1, k1], out[j1, k2] = s10, s11, s12
            out[j2, k0], out[j2, k1], out[j2, k2] = s20, s21, s22


@jit(reorder=True)
def _exp(values: Array, out: Array) -> None:
    """Exponentiate in a form that vectorises, which a call to the C library does not."""
    for i in range(len(values)):
        x = min(max(values[i], -700.0), 300.0)
        k = np.rint(x / _LOG_2)
        r, series = x - k * _LOG_2, 0.0
        for coefficient in _EXP_SERIES:
            series = series * r + coefficient
        out[i] = series * np.int64((np.int64(np.int32(k)) + 1023) << 52).view(np.float64)


@jit
def _log1p(values: Array) -> None:
    """Replace non-negative values by log(1 + x), likewise."""
    for i in range(len(values)):
        u = 1 + values[i]
        bits = np.float64(u).view(np.int64)
        k = (bits - _ROOT_HALF_BITS) >> 52
        mantissa = np.int64(bits - (k << 52)).view(np.float64)
        s, series = (mantissa - 1) / (mantissa + 1), 0.0
        for coefficient in _LOG_SERIES:
            series = series * (s * s) + coefficient
        values[i] = np.int32(k) * _LOG_2 + s * series + (values[i] - (u - 1)) / u


@jit
def _largest(values: Array, weight: Array) -> float:
    bits = 0  # non-negative floats sort as their bits do, and an integer maximum vectorises
    for i in range(len(values)):
        size = np.float64(abs(values[i]) if weight[i] > 0 else 0.0)
        bits = max(bits, int(size.view(np.int64)))
    return np.int64(bits).view(np.float64)


@jit(reorder=True)
def _combine(xt: Array, coefficients: Array, out: Array) -> None:
    out[:] = 0.0
    for j in range(len(xt)):
        coefficient = coefficients[j]
        for i in range(len(out)):
            out[i] += coefficient * xt[j, i]


@jit
def _cholesky(matrix: Array, size: int) -> bool:
    """Factor the leading block in place, or return False if it is not positive definite."""
    for j in range(size):
        for k in range(j + 1):
            value = matrix[j, k]
            for m in range(k):
                value -= matrix[j, m] * matrix[k, m]
            if k < j:
                matrix[j, k] = value / matrix[k, k]
            elif value > 1e-15 * abs(matrix[j, j]):
                matrix[j, j] = math.sqrt(value)
            else:
                return False
    return True


@jit
def _solve(factor: Array, size: int, vector: Array) -> None:
    for j in range(size):
        for k in range(j):
            vector[j] -= factor[j, k] * vector[k]
        vector[j] /= factor[j, j]
    for j in range(size - 1, -1, -1):
        for k in range(j + 1, size):
            vector[j] -= factor[k, j] * vector[k]
        vector[j] /= factor[j, j]


@jit(reorder=True)
def _gamma_terms(
    y: Array, w: Array, above: Array, alpha: float, logs: Array
) -> tuple[float, float, float]:
    """Return the sum of log(1 + alpha k) over k < y, with two derivatives in log alpha."""
    value = first = second = 0.0
    for k in range(1, _TABLED):
        if above[k] > 0:
            share = alpha * k / (1 + alpha * k)
            value += above[k] * math.log1p(alpha * k)
            first += above[k] * share
            second += above[k] * share * (1 - share)
    if above[_TABLED - 1] == 0:
        return value, first, second
    theta = 1 / alpha
    low, log_low = 1 / (theta + _TABLED), math.log1p(alpha * _TABLED)
    for i in range(len(y)):
        logs[i] = max(y[i] - _TABLED, 0.0) * low
    _log1p(logs)
    for i in range(len(y)):  # Stirling's series, as differences that stay exact as alpha falls
        rest = max(y[i] - _TABLED, 0.0)
        high = 1 / (theta + _TABLED + rest)
        d1 = rest * low * high
        d2, d3 = d1 * (low + high), d1 * (low * low + low * high + high * high)
        d4 = d2 * (low * low + high * high)
        digamma = logs[i] + d1 / 2 + d2 / 12 - d4 / 120
        trigamma = d1 + d2 / 2 + d3 / 6
        stirling = (theta + _TABLED + rest - 0.5) * logs[i] - d1 / 12 + d3 / 360
        value += w[i] * (stirling + rest * (log_low - 1))
        first += w[i] * (rest - theta * digamma)
        second += w[i] * theta * (digamma - theta * trigamma)
    return value, first, second


@jit(reorder=True)
def _evaluate_counts(
    y: Array, w: Array, base: Array, alpha: float, work: Array
) -> tuple[float, float, float]:
    """Fill the derivatives by observation; return the objective and its log-alpha derivatives."""
    eta, means, logs, scores = work[_ETA], work[_MEAN], work[_SCRATCH], work[_SCORE]
    observed, fisher, cross = work[_OBSERVED], work[_FISHER], work[_CROSS]
    value = first = second = background = 0.0
    _exp(eta, means)
    for i in range(len(y)):
        value += w[i] * y[i] * eta[i]
        background += base[i]
    for i in range(len(y) if background > 0 else 0):
        value += w[i] * y[i] * math.log1p(base[i] / means[i])
    for i in range(len(y)):
        signal = means[i]
        mean = means[i] = signal + base[i]
        own, shrink = signal / mean, 1 / (1 + alpha * mean)
        score, damped = w[i] * own * (y[i] - mean) * shrink, signal * shrink
        scores[i], fisher[i], cross[i] = score, w[i] * own * damped, alpha * score * mean * shrink
        observed[i] = w[i] * (y[i] * own * own - alpha * (1 + alpha * y[i]) * damped**2) - score
    if alpha == 0:
        return value - _dot(w, means), first, second
    for i in range(len(y)):
        logs[i] = alpha * means[i]
    _log1p(logs)
    for i in range(len(y)):
        shrink, log_term = 1 / (1 + alpha * means[i]), logs[i] / alpha
        pull = (1 + alpha * y[i]) * means[i] * shrink
        value -= w[i] * (1 + alpha * y[i]) * log_term
        first += w[i] * (log_term - pull)
        second += w[i] * (2 * means[i] * shrink - log_term - pull * shrink)
    return value, first, second


@jit
def _evaluate_other(family: int, y: Array, w: Array, background: Array, work: Array) -> float:
    """Do the same for the Gaussian and the binomial."""
    value = 0.0
    for i in range(len(y)):
        eta, base = work[_ETA, i], background[i]
        if family == GAUSSIAN:
            score, observed, fisher = y[i] - eta - base, 1.0, 1.0
            value -= w[i] * score * score / 2
        else:
            small = math.exp(-min(abs(eta), 700.0))
            p, q = 1 / (1 + small), small / (1 + small)
            if eta < 0:
                p, q = q, p
            mean = base + (1 - base) * p
            own = (1 - base) * p / mean
            score = y[i] * own * q - (1 - y[i]) * p
            fisher = own * (1 - base) * p * q
            observed = p * q * (1 - y[i] + y[i] * own) - y[i] * own * (1 - own) * q * q
            if base > 0:
                value += w[i] * (y[i] * math.log(mean) + (1 - y[i]) * math.log((1 - base) * q))
            else:
                value += w[i] * (y[i] * eta - max(eta, 0.0) - math.log1p(small))
        work[_SCORE, i] = w[i] * score
        work[_OBSERVED, i], work[_FISHER, i] = w[i] * observed, w[i] * fisher
    return value


@jit
def _advance(values: Array, length: float, direction: Array) -> None:
    for i in range(len(values)):
        values[i] += length * direction[i]


@jitable
def _maximise(
    family: int,
    xt: Array,
    y: Array,
    w: Array,
    background: Array,
    above: Array,
    alpha: float,
    free: bool,
    tolerance: float,
    beta: Array,
    step: Array,
    work: Array,
) -> tuple[int, float, float, int]:
    """Climb from `beta`; return the status, the objective, alpha and the number of steps."""
    p = len(xt)
    size = p + 1 if free else p
    gradient, information = np.zeros(p + 1), np.zeros((p + 1, p + 1))
    eta, direction = work[_ETA], work[_MOVE]
    best, length, decrement, move = -np.inf, 0.0, np.inf, 0.0
    for iteration in range(_MAX_ITERATIONS):
        if family >= POISSON:
            value, first, second = _evaluate_counts(y, w, background, alpha, work)
        else:
            value, first, second = _evaluate_other(family, y, w, background, work), 0.0, 0.0
        if alpha > 0:
            terms = _gamma_terms(y, w, above, alpha, work[_SCRATCH])
            value, first, second = value + terms[0], first + terms[1], second + terms[2]
        if decrement < tolerance or (family == GAUSSIAN and iteration == 2):
            return (
                (SEPARATED if move > 0.05 and family != GAUSSIAN else OK),
                value,
                alpha,
                iteration,
            )
        if not value >= best - 1e-10 * abs(best) and decrement > 1e4 * tolerance:
            length /= 2
            change = -length
        else:
            best = value
            for j in range(p):
                gradient[j] = _dot(xt[j], work[_SCORE])
                information[p, j] = _dot(xt[j], work[_CROSS]) if free else 0.0
            gradient[p], information[p, p] = first, -second
            _gram(xt, work[_OBSERVED], information)
            if not _cholesky(information, size):  # far from the top: Fisher scoring instead
                _gram(xt, work[_FISHER], information)
                information[p, :] = 0.0
                information[p, p] = max(-second, abs(first), 1e-12)
                if not _cholesky(information, size):
                    return (SEPARATED if move > 0.05 else SINGULAR), value, alpha, iteration
            for j in range(p + 1):
                step[j] = gradient[j]
            _solve(information, size, step)
            decrement = _dot(step[:size], gradient[:size])
            _combine(xt, step, work[_MOVE])
            move = _largest(work[_MOVE], w)
            reach = max(move, 2.5 * abs(step[p]) if free else 0.0)
            wild = family != GAUSSIAN and (family != BINOMIAL or iteration < 3)
            length = change = _MAX_STEP / reach if wild and reach > _MAX_STEP else 1.0
        _advance(beta, change, step)
        _advance(eta, change, direction)
        if free:
            alpha = max(alpha * np.exp(change * step[p]), _MIN_ALPHA)
            if alpha == _MIN_ALPHA:
                break
    return NOT_CONVERGED, best, alpha, _MAX_ITERATIONS


@jit
def _transform(family: int, y: Array, w: Array, offset: Array, base: Array, work: Array) -> None:
    """Write the weights of the first regression, and its weighted response."""
    for i in range(len(y)):
        weight, target = 1.0, y[i] - base[i]
        if family == BINOMIAL:
            target = 3 * (y[i] - 0.5)
        elif family != GAUSSIAN:
            signal = max(target, 0.1 * y[i]) + 0.5
            weight, target = signal / (1 + 0.1 * signal), math.log(signal)
        work[_FISHER, i] = w[i] * weight
        work[_SCORE, i] = w[i] * weight * (target - offset[i])


@jitable
def _start(
    family: int, xt: Array, y: Array, w: Array, offset: Array, base: Array, beta: Array, work: Array
) -> bool:
    """Regress the transformed response on the design."""
    p = len(xt)
    _transform(family, y, w, offset, base, work)
    information = np.empty((p, p))
    _gram(xt, work[_FISHER], information)
    if not _cholesky(information, p):
        return False
    for j in range(p):
        beta[j] = _dot(xt[j], work[_SCORE])
    _solve(information, p, beta)
    _combine(xt, beta, work[_ETA])
    _advance(work[_ETA], 1.0, offset)
    return True


@jitable
def _covariance(kind: int, xt: Array, order: Array, edges: Array, work: Array, out: Array) -> bool:
    """Write the inverse information, or the sum of the clusters' influences."""
    p = len(xt)
    information = np.empty((p, p))
    _gram(xt, work[_FISHER], information)
    full = information.copy()
    if not _cholesky(full, p):
        return False
    out[:] = 0.0
    if kind == MODEL:
        for j in range(p):
            out[j, j] = 1.0
            _solve(full, p, out[j])
    else:
        _add_influences(kind, xt, order, edges, work, information, full, out)
    return True


@jit
def _add_influences(
    kind: int,
    xt: Array,
    order: Array,
    edges: Array,
    work: Array,
    information: Array,
    full: Array,
    out: Array,
) -> None:
    """Sum the clusters' (leave-one-out) influences. `full` is the information's factor."""
    p = len(xt)
    factor, vector = np.empty((p, p)), np.empty(p)
    for cluster in range(len(edges) - 1):
        vector[:] = 0.0
        for j in range(p):
            for k in range(j + 1):  # the ridge spares terms that only this cluster informs
                factor[j, k] = information[j, k] * (1 + 1e-9 * (j == k))
        for i in order[edges[cluster] : edges[cluster + 1]]:
            for j in range(p):
                vector[j] += xt[j, i] * work[_SCORE, i]
                for k in range(j + 1 if kind == JACKKNIFE else 0):
                    factor[j, k] -= xt[j, i] * xt[k, i] * work[_FISHER, i]
        _solve(factor if kind == JACKKNIFE and _cholesky(factor, p) else full, p, vector)
        for j in range(p):
            for k in range(p):
                out[j, k] += vector[j] * vector[k]


@jit(reorder=True)
def _moment_alpha(y: Array, w: Array, mean: Array) -> tuple[float, float]:
    """Return twice the score for alpha at zero, and a moment estimate that no count dominates."""
    score = excess = scale = 0.0
    for i in range(len(y)):
        surplus, damping = (y[i] - mean[i]) ** 2 - y[i], w[i] / (1 + mean[i]) ** 2
        score += w[i] * surplus
        excess += damping * surplus
        scale += damping * mean[i] ** 2
    return score, excess / scale


@jit
def _tabulate(y: Array, w: Array, above: Array) -> float:
    """Write the weight of the counts above each k, and return the likelihood's constant."""
    above[:], constant, running = 0.0, 0.0, 0.0
    for i in range(len(y)):
        k = int(min(y[i], len(_LOG_FACTORIAL) - 1.0))
        above[min(k, _TABLED)] += w[i]
        constant -= w[i] * (_LOG_FACTORIAL[k] if k == y[i] else math.lgamma(y[i] + 1))
    for k in range(_TABLED, -1, -1):
        above[k], running = running, running + above[k]
    return constant


@jit
def _pearson(work: Array) -> float:
    total = 0.0
    for i in range(work.shape[1]):
        if work[_FISHER, i] > 0:
            total += work[_SCORE, i] ** 2 / work[_FISHER, i]
    return total


@jit
def fit_responses(
    start: int,
    stop: int,
    family: int,
    xt: Array,
    responses: Array,
    weights: Array,
    offsets: Array,
    backgrounds: Array,
    alphas: Array,
    kind: int,
    order: Array,
    edges: Array,
    betas: Array,
    steps: Array,
    covariances: Array,
    summaries: Array,
    statuses: Array,
) -> None:
    """Fit rows `start` to `stop`. Inputs with one row serve all; a NaN alpha is estimated."""
    n = xt.shape[1]
    work, above = np.zeros((_N_ROWS, n)), np.zeros(_TABLED + 1)
    for r in range(start, stop):
        y, w, beta, step = responses[r], weights[r % len(weights)], betas[r], steps[r]
        base, alpha = backgrounds[r % len(backgrounds)], alphas[r % len(alphas)]
        if statuses[r] != OK:
            continue
        if not _start(family, xt, y, w, offsets[r % len(offsets)], base, beta, work):
            statuses[r] = SINGULAR
            continue
        constant = _tabulate(y, w, above) if family >= POISSON else 0.0
        tolerance = _TOLERANCE * w.sum() / n
        search = family == NEGBIN and math.isnan(alpha)
        # Stages: a rough Poisson fit, alpha set free, then alpha fixed where that is needed.
        status, value, total, rival, score = OK, 0.0, 0, -np.inf, 0.0
        for stage in range(0 if search else 2, 4):
            free = stage % 2 == 1
            if stage == 1:
                score, guess = _moment_alpha(y, w, work[_MEAN])
                if score <= 0 and not guess > 0:
                    continue
                alpha = min(max(guess, 0.01 / (1 + work[_MEAN].mean())), 50.0)
            elif stage == 3:  # zero is a local maximum, but the interior one was higher
                if not rival > value:
                    break
                alpha = summaries[r, DISPERSION]
            elif search:
                alpha = 0.0
            goal = tolerance * 1e11 if stage == 0 else tolerance
            status, value, alpha, count = _maximise(
                family, xt, y, w, base, above, alpha, free, goal, beta, step, work
            )
            total += count
            if stage == 1 and alpha > 100 * _MIN_ALPHA:
                if score > 0:
                    break
                rival, summaries[r, DISPERSION] = value, alpha
        if not _covariance(kind, xt, order, edges, work, covariances[r]) and status == OK:
            status = SINGULAR
        summaries[r, LOGLIK], summaries[r, DISPERSION] = value + constant, alpha
        summaries[r, PEARSON], summaries[r, ITERATIONS] = _pearson(work), total
        statuses[r] = status


@jit
def fit_additions(
    start: int,
    stop: int,
    family: int,
    xt: Array,
    candidates: Array,
    y: Array,
    eta: Array,
    background: Array,
    alpha: float,
    out: Array,
) -> None:
    """Add each candidate in turn to a fitted model, whose linear predictor is `eta`.

    A row of `out` gets the estimate, its variance, and the status. A positive `alpha` is estimated
    again. The status is "not converged" if it then falls to zero.
    """
    p, n = xt.shape
    design, work, above = np.empty((p + 1, n)), np.zeros((_N_ROWS, n)), np.zeros(_TABLED + 1)
    w, beta, step, information = (
        np.ones(n),
        np.zeros(p + 1),
        np.zeros(p + 2),
        np.empty((p + 1, p + 1)),
    )
    for j in range(p):
        for i in range(n):
            design[j, i] = xt[j, i]
    for i in range(n if family >= POISSON else 0):
        for k in range(int(min(y[i], _TABLED))):
            above[k] += 1
    for r in range(start, stop):
        for i in range(n):
            design[p, i], work[_ETA, i] = candidates[r, i], eta[i]
        beta[p] = 0.0
        status = _maximise(
            family, design, y, w, background, above, alpha, alpha > 0, 1e-6, beta, step, work
        )[0]
        _gram(design, work[_FISHER], information)
        if not _cholesky(information, p + 1) and status == OK:
            status = SINGULAR
        out[r, 0], out[r, 1], out[r, 2] = beta[p], information[p, p] ** -2, status
