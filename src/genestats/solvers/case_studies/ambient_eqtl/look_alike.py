"""Look-alikes of the ambient-eqtl case."""

import numpy as np
import pandas as pd

from genestats import eqtl, stats
from genestats.ambient import CountMatrix
from genestats.core import quietly
from genestats.solvers.case import Instance, pick


def simulate(rng: np.random.Generator, *, scale: int = 1, traps: bool = True) -> Instance:
    """Simulate 24 donors. Ambient RNA, the change in composition and the group may be absent."""
    ambient, composition, grouped = (rng.random(3) < 5 / 6) & traps
    grouped &= ambient
    low = rng.uniform(0.06, 0.2) if ambient else 0.005
    study = eqtl.simulate(
        effect=pick(rng, -1, 1) * rng.uniform(0.2, 0.7),
        n_donors=24,
        cells_per_donor=(18 * scale, 31 * scale),
        contamination=(low, low + grouped * rng.uniform(0.14, 0.22)),
        confounding=pick(rng, -1, 1) * rng.uniform(0.25, 0.45),
        group_effect=grouped * pick(rng, -1, 1) * rng.uniform(0.3, 0.6),
        composition_effect=composition * pick(rng, -1, 1) * rng.uniform(0.4, 0.9),
        donor_sd=0.08,
        n_empty=120 * scale,
        rng=rng,
    )
    donors = study.donors.assign(
        sex=rng.permutation(["F", "M"] * 12),
        age=rng.integers(25, 70, 24),
        bmi=rng.normal(26, 3, 24).round(1),
    )
    cells, empty = _table(study.cells), _table(study.empty)
    files = {
        "cells.csv.gz": cells.drop(columns="activated").rename_axis("cell_id").reset_index(),
        "donors.csv.gz": donors[["g", "sex", "age", "bmi"]].reset_index(),
        "empty_drops.csv.gz": empty.reset_index(),
    }
    rule = {"key": "beta_activated", "absolute_tolerance": 0.05}
    return Instance(
        files={name: table.sample(frac=1, random_state=rng) for name, table in files.items()},
        truth={"beta_activated": _reference(cells, empty, donors, grouped)},
        grader={"type": "numeric_tolerance", "config": rule},
    )


def _table(matrix: CountMatrix) -> pd.DataFrame:
    table = matrix.cells.assign(total_umi=matrix.totals.astype(int))
    return table.join(matrix.to_frame().astype(int))


def _reference(
    cells: pd.DataFrame, empty: pd.DataFrame, donors: pd.DataFrame, grouped: bool
) -> float:
    """Run the case's estimator with the true cell states and the true technical group."""
    fraction = empty.sum() / empty["total_umi"].sum()
    cells = cells[cells["activated"]]
    share = (cells["HBB"] / (cells["total_umi"] * fraction["HBB"])).clip(0, 0.5)
    native = (cells["CXCL10"] - share * cells["total_umi"] * fraction["CXCL10"]).clip(lower=0)
    sums = cells.assign(y=native).groupby("donor")[["y", "total_umi"]].sum().join(donors)
    formula = "y ~ g + sex + age + bmi" + (" + technical_group" if grouped else "")
    with quietly():
        fit = stats.fit_glm(formula, sums, family="poisson", offset=np.log(sums["total_umi"]))
    return fit.estimate["g"]
