"""Simulated look-alikes of the nested-inversion case."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from genestats.solvers.case import Instance, pick
from genestats.structural.simulation import ANCESTRIES, nested_haplotypes, tag_dosages

_CLINICS, _STREAMS = (
    np.array(["tertiary", "regional", "community"]),
    np.array(["clinic", "registry"]),
)
_BLOCK_SIZES = (18, 18, 24)
_PERSONAL = ["age", "sex", "pc1", "pc2", "pc3", "ancestry_group"]
_GRADER = {
    "type": "composite",
    "config": {
        "forbid_extra_keys": True,
        "strict_answer_schema": True,
        "integer_keys": {
            "n_calibrated_carriers": {"min_value": 0},
            "target_support_code": {"min_value": 0, "max_value": 1},
        },
        "numeric_keys": {
            "subhap_log_or": {"absolute_tolerance": 0.055},
            "expression_log_fc": {"absolute_tolerance": 0.03},
        },
    },
}


def simulate(rng: np.random.Generator, *, scale: int = 1, traps: bool = True) -> Instance:
    """Simulate a case-enriched cohort whose tags, panel and expression data each mislead."""

    def present() -> bool:
        return traps and rng.random() < 0.85

    cohort, cells, group, segment, outer = _cohort(rng, 1900 * scale, present())
    tags, info, tagging = _tags(rng, segment, outer, group, 0.2 if present() else 0.0)
    copies = np.column_stack([segment.sum(axis=1), outer.sum(axis=1)])
    members = rng.choice(len(cohort), 780 * scale, replace=False)
    panel, reliable = _panel(rng, copies[members], present(), present())
    donors = rng.choice(len(cohort), 560 * scale, replace=False)
    expression, usable = _expression(rng, copies[donors], present(), present())
    expression["row"] = donors[expression["row"]]

    measured = panel.loc[reliable, ["copy_index_segment_B", "bp_alt_fraction"]].to_numpy() * [1, 2]
    dosage = np.column_stack(
        [
            _ridge(
                tags.loc[:, (info["panel_block"] == block).to_numpy()].to_numpy(),
                y,
                members[reliable],
                group,
            )
            for block, y in zip(tagging, measured.T, strict=True)
        ]
    )
    truth = _reference(cohort.merge(cells, how="left"), dosage, expression[usable])
    truth["n_calibrated_carriers"] = int((measured[:, 0] >= 0.5).sum())

    ids = np.array([f"Q{number:05d}" for number in rng.permutation(6 * len(cohort))[: len(cohort)]])
    tags = _with_ids(tags, ids)
    layout = pick(rng, "wide", "wide", "wide", "long")
    tables = {
        "cohort": _with_ids(cohort, ids),
        "tag_markers": tags
        if layout == "wide"
        else tags.melt("sample_id", None, "marker_id", "dosage"),
        "marker_info": info,
        "breakpoint_panel": _with_ids(panel, ids[members]),
        "expression_panel": _with_ids(expression.drop(columns="row"), ids[expression["row"]]),
        "sampling_design": cells,
        "file_notes": pd.DataFrame(
            {
                pick(rng, "file", "table"): ["cohort.tsv.gz"],
                pick(rng, "note", "description"): ["Age band and stream are for weighting only."],
            }
        ),
    }
    files = {f"{stem}.tsv.gz": t.iloc[rng.permutation(len(t))] for stem, t in tables.items()}
    return Instance(files, truth, _GRADER)


def _with_ids(table: pd.DataFrame, ids: NDArray[Any]) -> pd.DataFrame:
    return table.set_axis(pd.Index(ids, name="sample_id")).reset_index()


def _cohort(
    rng: np.random.Generator, n: int, biased: bool
) -> tuple[pd.DataFrame, pd.DataFrame, NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Draw a source population, and sample it by cell; carriers favour the tertiary clinics."""
    size = 8 * n
    group = rng.choice(3, size, p=[0.32, 0.24, 0.44])
    segment, outer = nested_haplotypes(rng, group)
    age, sex = rng.normal(58, 12, size).clip(35, 88).round(2), rng.integers(2, size=size)
    effects = rng.choice([-1, 1], 2) * rng.uniform(0.3, 0.6, 2)
    linear = effects[0] * segment.sum(axis=1) + effects[1] * outer.sum(axis=1) + 0.02 * age
    case = (rng.random(size) < expit(linear - linear.mean() - 0.8 + 0.2 * sex)).astype(int)
    referral = biased * np.sign(-effects[0]) * (2 * case - 1) * segment.sum(axis=1)
    stream = (rng.random(size) < expit(0.6 - 0.9 * referral)).astype(int)
    clinic, band = rng.choice(3, size, p=[0.25, 0.35, 0.4]), np.digitize(age, [50, 65])
    grid = np.array(list(product(range(3), range(2), range(3), range(3), range(2))))
    fraction = np.exp(
        biased * (grid @ [-0.4, -1.0, 0.1, 0.15, 2.0] + rng.normal(0, 0.1, len(grid)))
    )
    cell = np.ravel_multi_index((clinic, stream, group, band, case), (3, 2, 3, 3, 2))
    fraction = np.minimum(fraction * n / fraction[cell].sum(), 0.84).round(6)
    rows = np.argsort(rng.random(size) / fraction[cell])[:n]
    bands = np.array([pick(rng, "under_50", "lt_50", "35_49"), "50_64", "65_plus"])
    labels = (_CLINICS, _STREAMS, ANCESTRIES, bands, np.arange(2))
    names = ["clinic_stratum", "recruitment_stream", "ancestry_group", "age_band", "case"]
    cells = pd.DataFrame({name: labels[k][grid[:, k]] for k, name in enumerate(names)})
    pcs = rng.normal(0, 0.8, (3, 3))[group[rows]] + rng.normal(0, 0.2, (n, 3))
    cohort = cells.iloc[cell[rows]].reset_index(drop=True).assign(age=age[rows], sex=sex[rows])
    cohort[["pc1", "pc2", "pc3"]] = pcs.round(5)
    return cohort, cells.assign(sample_fraction=fraction), group[rows], segment[rows], outer[rows]


def _tags(
    rng: np.random.Generator,
    segment: NDArray[Any],
    outer: NDArray[Any],
    group: NDArray[Any],
    flipped: float,
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Return the dosages, the marker table, and the blocks that tag the segment and the outer."""
    order, blocks = rng.permutation(3), []
    for block, size in enumerate(_BLOCK_SIZES):
        frequency = rng.uniform(0.15, 0.85, (3, size))[group]
        dosage = (rng.binomial(2, frequency) + rng.normal(0, 0.12, frequency.shape)).clip(0, 2)
        for truth, n_linked, own in ((segment, 12, order[0]), (outer, 18, order[1])):
            if block == own:
                linked = rng.choice(size, n_linked, replace=False)
                dosage[:, linked] = tag_dosages(rng, truth, group, n_linked, flipped)
        blocks.append(dosage.round(3))
    n = sum(_BLOCK_SIZES)
    info = pd.DataFrame(
        {
            "marker_id": [f"M{number + 1:03d}" for number in range(n)],
            "position_kb": np.cumsum(rng.uniform(5, 14, n)).round(1),
            "panel_block": np.repeat(["interval_1", "interval_2", "interval_3"], _BLOCK_SIZES),
            "mean_impute_info": rng.uniform(0.84, 0.99, n).round(3),
        }
    )
    tags = pd.DataFrame(np.hstack(blocks), columns=list(info["marker_id"]))
    return tags, info, [f"interval_{block + 1}" for block in order[:2]]


def _metric(
    rng: np.random.Generator, bad: NDArray[Any], best: float, edge: float, gap: float, worst: float
) -> NDArray[Any]:
    low, high = np.where(bad, edge + gap, best), np.where(bad, worst, edge)
    return low + (high - low) * rng.beta(1.3, 1.3, len(bad))


def _panel(
    rng: np.random.Generator, copies: NDArray[Any], poor: bool, repetitive: bool
) -> tuple[pd.DataFrame, NDArray[Any]]:
    n, draw = len(copies), rng.random(len(copies))
    weak, first = poor & (draw < rng.uniform(0.12, 0.22)), rng.integers(4, size=n)
    fails = [weak & ((first == way) | (rng.random(n) < 0.7)) for way in range(4)]
    tangled = repetitive & (draw > rng.uniform(0.76, 0.86))
    reliable = ~(weak | tangled)
    noisy = np.where(reliable[:, None], copies, 0.3 * copies + rng.uniform(0, 1.4, (n, 2)))
    index, outer = (noisy + rng.normal(0, 0.08, (n, 2))).clip(0).T
    panel = {
        "molecule_count": _metric(rng, fails[0], 95, rng.uniform(26, 44), -13, 4).astype(int),
        "mean_mapq": _metric(rng, fails[1], 60, rng.uniform(47, 55), -5, 26).round(1),
        "alignment_entropy": _metric(rng, fails[2], 0.02, rng.uniform(0.12, 0.27), 0.05, 0.6),
        "pair_balance": _metric(rng, fails[3], 0.99, rng.uniform(0.57, 0.75), -0.045, 0.3),
        "local_complexity": _metric(rng, tangled, 0.03, rng.uniform(0.24, 0.38), 0.11, 0.85),
        "bp_alt_fraction": (outer / 2).clip(0, 1),
        "copy_index_segment_B": index,
        "depth_log2_segment_B": np.log2(1 + index / 2) + rng.normal(0, 0.08, n),
    }
    return pd.DataFrame(panel).round(3), reliable


def _expression(
    rng: np.random.Generator, copies: NDArray[Any], multimapping: bool, shallow: bool
) -> tuple[pd.DataFrame, NDArray[Any]]:
    """One gene follows the segment, one the outer orientation, and one may be an artefact."""
    n, names = len(copies), rng.permutation([f"GENE{k}" for k in (1, 2, 3, 4)])
    tissue = (rng.random(n) < expit(0.6 * copies[:, 0] - 0.4)).astype(int)
    batch, thin = rng.integers(3, size=n), shallow & (rng.random(n) < rng.uniform(0.05, 0.1))
    sample = {
        "row": np.arange(n),
        "tissue_source": np.array(pick(rng, ["blood", "biopsy"], ["tissue_A", "tissue_B"]))[tissue],
        "expr_batch": np.char.add(pick(rng, "B", "batch_", "E"), (batch + 1).astype(str)),
        "assay_depth_millions": _metric(rng, thin, 68, rng.uniform(29, 36), -7, 10).round(1),
    }
    slopes = [[pick(rng, -1, 1) * rng.uniform(0.25, 0.45), 0], [0, 0.35], [0.44 * multimapping, 0]]
    edge, parts = rng.uniform(0.09, 0.22), []
    for role, (gene, slope) in enumerate(zip(names, [*slopes, [0, 0]], strict=True)):
        artefact = np.full(n, role == 2 and multimapping)
        multi = _metric(rng, artefact, 0.01, edge, 0.1, edge + 0.3)
        level = rng.uniform(2.5, 6) + copies @ slope + rng.normal(0, 0.5) * tissue + 0.1 * batch
        level += rng.normal(0, 0.3, n) + thin * rng.normal(-1, 0.8, n)
        own = {
            "gene_id": gene,
            "log_expr": level.round(4),
            "unique_fraction": (1 - multi - rng.uniform(0, 0.04, n)).round(3),
            "multimapper_fraction": multi.round(3),
            "gc_metric": rng.normal(0.48, 0.04, n).round(3),
        }
        parts.append(pd.DataFrame(sample | own | {"usable": ~(artefact | thin), "own": role == 0}))
    table = pd.concat(parts, ignore_index=True)
    return table.drop(columns=["usable", "own"]), (table["usable"] & table["own"]).to_numpy()


def _ridge(
    tags: NDArray[Any], measured: NDArray[Any], panel: NDArray[Any], group: NDArray[Any]
) -> NDArray[Any]:
    """Calibrate within ancestry, with scikit-learn's ridge regression."""
    from sklearn.linear_model import RidgeCV

    dosage = np.empty(len(tags))
    for ancestry in range(3):
        own = group[panel] == ancestry
        scaled = (tags - tags[panel[own]].mean(axis=0)) / tags[panel[own]].std(axis=0)
        model = RidgeCV(np.logspace(-3, 3, 61)).fit(scaled[panel[own]], measured[own])
        dosage[group == ancestry] = model.predict(scaled[group == ancestry])
    return dosage.clip(0, 2)


def _reference(cohort: pd.DataFrame, dosage: NDArray[Any], gene: pd.DataFrame) -> dict[str, Any]:
    """Apply the case's two regressions, given the true gene's usable rows."""
    from sklearn.linear_model import LinearRegression, LogisticRegression

    def terms(table: pd.DataFrame, rows: Any) -> NDArray[Any]:
        return np.column_stack(
            [dosage[rows], pd.get_dummies(table, drop_first=True).to_numpy(float)]
        )

    weight = 1 / cohort["sample_fraction"]
    logistic = LogisticRegression(C=1e10, solver="newton-cholesky", tol=1e-9).fit(
        terms(cohort[[*_PERSONAL, "clinic_stratum"]], slice(None)), cohort["case"], weight
    )
    table = gene.drop(columns=["gene_id", "log_expr"]).join(cohort[_PERSONAL], on="row")
    linear = LinearRegression().fit(terms(table.drop(columns="row"), gene["row"]), gene["log_expr"])
    risk, expression = logistic.coef_[0, 0], linear.coef_[0]
    return {
        "subhap_log_or": risk,
        "expression_log_fc": expression,
        "target_support_code": int(expression > 0 and risk < 0),
    }
