"""Simulated local-ancestry tracts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from genestats.admixture.data import Tracts, in_order
from genestats.admixture.pieces import draw, draw_pedigrees
from genestats.core.arguments import public
from genestats.core.checks import (
    Array,
    Seed,
    as_fractions,
    as_positive,
    check_choice,
    check_integer,
    check_size,
)
from genestats.core.errors import InputError
from genestats.genetics import chromosome_name

MAX_CROSSOVERS = 100_000_000
_AUTOSOMES_CM = [278, 263, 225, 213, 204, 193, 187, 170, 168, 179, 160]
_AUTOSOMES_CM += [173, 127, 117, 131, 135, 129, 119, 108, 108, 62, 73]
_X_CM = 180.0


@public
def simulate(
    n: int,
    *,
    t: float,
    fractions: Mapping[str, float],
    second_pulse: tuple[str, float, float] | None = None,
    x_fractions: Mapping[str, float] | None = None,
    lengths_cm: Mapping[str, float] | None = None,
    pedigrees: bool = False,
    rng: Seed = 0,
) -> Tracts:
    """Simulate the true tracts of `n` people, with independent haplotypes and no drift.

    Parameters
    ----------
    t, fractions
        The time since the founding pulse, and the share of each ancestry in it.
    second_pulse
        ``(ancestry, t2, m2)``: at t2, that ancestry replaces a share m2 of the population.
    x_fractions
        Adds an X with these shares; every second person has one copy of it.
    lengths_cm
        By autosome. By default, 22 of about human length.
    pedigrees
        Follow each haplotype through its own pedigree, not the Markov chain. One pulse only.

    Returns
    -------
    Tracts
        The true tracts.

    References
    ----------
    Gravel (2012). Genetics 191, 607.

    Examples
    --------
    >>> simulate(2, t=6, fractions={"A": 0.3, "B": 0.7}, lengths_cm={"1": 250})
    Tracts: ... of 'A', 'B', in 2 people on 1 chromosome
    """
    n, generator, names = check_integer(n, "n"), np.random.default_rng(rng), sorted(fractions)
    t = float(as_positive(t, "t", ndim=0))
    lengths = pd.Series(dict(enumerate(_AUTOSOMES_CM, 1)) if lengths_cm is None else lengths_cm)
    lengths = pd.Series(as_positive(lengths, "lengths_cm"), lengths.index.map(chromosome_name))
    size = int(2 * n * (t * lengths.sum() / 100 + len(lengths)))
    check_size(size, MAX_CROSSOVERS, "crossovers", "simulate the people in parts")
    if pedigrees and second_pulse is not None:
        raise InputError("Pedigrees are simulated for one pulse only.")
    second = None
    if second_pulse is not None:
        source, t2, m2 = second_pulse
        if not (0 <= t2 <= t and 0 <= m2 <= 1):
            raise InputError("second_pulse needs t2 between 0 and t, and m2 between 0 and 1.")
        second = (t2, m2, names.index(check_choice(source, names, "The second pulse's ancestry")))
    people = [f"S{i + 1:0{len(str(n))}d}" for i in range(n)]

    def rows(haplotypes: Array, lengths: pd.Series, *model: Any) -> pd.DataFrame:
        morgans = lengths.to_numpy() / 100
        if pedigrees:
            pieces = draw_pedigrees(generator, morgans, len(haplotypes), *model[:2])
        else:
            pieces = draw(generator, np.tile(morgans, len(haplotypes)), *model)
        haplotype, chrom = np.divmod(np.cumsum(pieces.first) - 1, len(lengths))
        haplotype = haplotypes[haplotype]
        return pd.DataFrame(
            {
                "sample": pd.Categorical.from_codes(haplotype // 2, people),
                "haplotype": pd.Categorical.from_codes(haplotype % 2, ["1", "2"]),
                "chrom": lengths.index[chrom],
                "start_cm": pieces.start * 100,
                "end_cm": pieces.end * 100,
                "ancestry": pd.Categorical.from_codes(pieces.ancestry, names),
            }
        )

    everyone = np.arange(2 * n)
    frame = rows(everyone, lengths, t, _shares(fractions, names), second)
    if x_fractions is not None:
        x = pd.Series({"X": _X_CM})
        on_x = rows(everyone[everyone % 4 < 3], x, t * 2 / 3, _shares(x_fractions, names))
        frame, lengths = pd.concat([frame, on_x]), pd.concat([lengths, x])
    return Tracts(
        frame=in_order(frame), lengths_cm=lengths.rename("length_cm").rename_axis("chrom")
    )


def _shares(fractions: Mapping[str, float], names: list[str]) -> Array:
    shares = as_fractions([fractions.get(name, 0) for name in names], "fractions")
    if abs(shares.sum() - 1) > 1e-6:
        raise InputError(f"The fractions of {', '.join(names)} add to {shares.sum():g}, not 1.")
    return shares
