"""Map functions: from genetic distance to the recombination fraction, and back."""

from typing import Any

import numpy as np

from genestats.core.arguments import public
from genestats.core.checks import Array, as_floats, check_choice, reject

MAP_FUNCTIONS = ("haldane", "kosambi", "carter-falconer", "morgan")
_ALIASES = {"c-f": "carter-falconer"}
_NEWTON_STEPS = 8


@public
def recombination_fraction(distance_cm: Any, *, map_function: str = "haldane") -> Any:
    """Return the chance that one meiosis recombines two loci this far apart.

    "haldane" assumes no crossover interference, "kosambi" some, "carter-falconer" (or "c-f")
    the strong interference of the mouse, and "morgan" complete interference.

    Returns
    -------
    float or array
        The fraction, shaped like `distance_cm`.

    Examples
    --------
    >>> round(float(recombination_fraction(10)), 4)
    0.0906
    """
    morgans = as_floats(distance_cm, "distance_cm") / 100
    reject(morgans < 0, distance_cm, "distance_cm", "distances cannot be negative")
    match map_function_name(map_function):
        case "haldane":
            return -np.expm1(-2 * morgans) / 2
        case "kosambi":
            return np.tanh(2 * morgans) / 2
        case "morgan":
            return np.minimum(morgans, 0.5)
    return _invert_carter_falconer(morgans)


@public
def map_distance(fraction: Any, *, map_function: str = "haldane") -> Any:
    """Return the distance in cM that gives this recombination fraction.

    Returns
    -------
    float or array
        The distance, shaped like `fraction`.

    Examples
    --------
    >>> round(float(map_distance(0.2, map_function="kosambi")), 2)
    21.18
    """
    r = as_floats(fraction, "fraction")
    reject((r < 0) | (r >= 0.5), fraction, "fraction", "linked loci have one from 0 to under 0.5")
    match map_function_name(map_function):
        case "haldane":
            return -50 * np.log1p(-2 * r)
        case "kosambi":
            return 50 * np.arctanh(2 * r)
        case "morgan":
            return 100 * r
    return 25 * (np.arctanh(2 * r) + np.arctan(2 * r))


def map_function_name(name: str) -> str:
    """Return the full name of a map function."""
    key = str(name).lower()
    return check_choice(_ALIASES.get(key, key), MAP_FUNCTIONS, "map_function")


def _invert_carter_falconer(morgans: Array) -> Array:
    """Solve for u = artanh 2r, in which the equation is nearly linear."""
    u = 2 * morgans
    for _ in range(_NEWTON_STEPS):
        t = np.tanh(u)
        u = u - (u + np.arctan(t) - 4 * morgans) * (1 + t**2) / 2
    return np.tanh(u) / 2
