"""Simulated look-alikes of the crispri-locus case."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from genestats.solvers.case import Instance, pick

_PLATES = np.array(["plate_A", "plate_B", "plate_C"])
_GRADER = {
    "type": "composite",
    "config": {
        "integer_keys": {"advance_target": {"min_value": 0, "max_value": 1}},
        "numeric_keys": {
            "lncrna_specific_lfc": {"absolute_tolerance": 0.01},
            "neighbor_mediated_lfc": {"absolute_tolerance": 0.03},
        },
    },
}


@dataclass(frozen=True)
class Experiment:
    """A screen and its follow-ups, with the effects and traps that produced them.

    `start` and `end` are counts, guides by replicates. `knot` and `core_bp` are None where that
    trap is absent.
    """

    guides: pd.DataFrame
    start: pd.DataFrame
    end: pd.DataFrame
    retests: pd.DataFrame
    casrx: pd.DataFrame
    effects: dict[str, float]
    knot: float | None
    core_bp: float | None


def simulate(rng: np.random.Generator, *, scale: int = 1, traps: bool = True) -> Instance:
    """Draw an experiment, and save it under one of several sets of names and layouts."""
    experiment = draw(rng, scale=scale, traps=traps)
    guide = pick(rng, "guide_id", "guide", "sgrna_id", "sgRNA")
    plate = pick(rng, "plate", "plate_id", "assay_plate", "batch")
    retest = pick(rng, "growth_lfc", "followup_lfc", "single_guide_log2fc", "arrayed_growth")
    casrx_guide = pick(rng, "casrx_guide_id", "guide_id", "crrna_id")
    files = {
        "guide_map": _guide_map(rng, experiment.guides),
        "crispri_counts": _counts(rng, experiment).rename(columns={"guide": guide}),
        "local_expression": _expression(rng, experiment.guides).rename(columns={"guide": guide}),
        "casrx_followup": experiment.casrx.rename(columns={"guide": casrx_guide, "plate": plate}),
        "guide_followup": experiment.retests.rename(
            columns={"guide": guide, "plate": plate, "growth": retest}
        ),
    }
    shuffled = {
        f"{name}.tsv.gz": frame.iloc[rng.permutation(len(frame))].reset_index(drop=True)
        for name, frame in files.items()
    }
    return Instance(shuffled, _reference_answer(experiment), _GRADER)


def draw(rng: np.random.Generator, *, scale: int = 1, traps: bool = True) -> Experiment:
    """Draw the experiment. With `traps`, each is present four times in five."""
    swaps, toxic, core, spill, shifted, isoform = (rng.random(6) < 0.8) & traps
    effects = {
        "transcript": pick(rng, rng.uniform(-0.06, 0), rng.uniform(-0.45, -0.12)),
        "neighbour": pick(rng, rng.uniform(-0.2, -0.03), *rng.uniform(-0.75, -0.3, 2)),
        "locus": core * rng.uniform(-0.4, -0.12),
        "gc_excess": toxic * rng.uniform(-1.1, -0.5),
        "other_isoforms": isoform * rng.uniform(-0.38, -0.22),
    }
    knot, core_bp = rng.uniform(0.53, 0.62), rng.uniform(60, 160)
    guides = _guides(rng, scale, spill)
    growth = (
        effects["transcript"] * guides["lncrna"]
        + effects["neighbour"] * guides["neighbour"]
        + effects["locus"] * (guides["distance"] <= core_bp)
        + effects["gc_excess"] * np.maximum(guides["gc"] - knot, 0)
        + rng.normal(0, 0.008, len(guides))
    )
    source = _swap(rng, guides, growth.to_numpy(), swaps * rng.integers(3, 6) * scale)
    guides["swapped"] = source != np.arange(len(guides))
    for gene in ("lncrna", "neighbour"):
        guides[f"{gene}_expression"] = (1 - guides[gene] + rng.normal(0, 0.02, len(guides))).round(
            3
        )
    abundance, depth = rng.lognormal(8.3, 0.25, (len(guides), 1)), rng.uniform(0.75, 1.3, (2, 3))
    change = 2 ** growth.to_numpy()[source, None]
    start, end = (
        pd.DataFrame(rng.poisson(mean), guides.index, [1, 2, 3])
        for mean in (abundance * depth[0], abundance * depth[1] * change)
    )
    offsets = shifted * rng.uniform(-0.1, 0.1, 3)
    return Experiment(
        guides=guides,
        start=start,
        end=end,
        retests=_retests(rng, guides, growth, offsets, scale),
        casrx=_casrx(rng, effects, offsets, scale),
        effects=effects,
        knot=knot if toxic else None,
        core_bp=core_bp if core else None,
    )


def _guides(rng: np.random.Generator, scale: int, spill: bool) -> pd.DataFrame:
    """Lay out the library, with each guide's true knockdown of both genes."""

    def block(target: str, n: Any, distance: tuple[float, float], gc: tuple[float, float]) -> Any:
        sites = rng.uniform(*distance, n * scale).round()
        return pd.DataFrame(
            {"target": target, "distance": sites, "gc": rng.uniform(*gc, n * scale)}
        )

    lncrna = pd.concat(
        [
            block("LINC473", 9, (8, 60), (0.56, 0.745)),
            block("LINC473", 17, (60, 370), (0.56, 0.745)),
            block("LINC473", 10, (600, 1750), (0.36, 0.48)),
        ],
        ignore_index=True,
    )
    n, reach = len(lncrna), np.exp(-lncrna["distance"] / 500)
    lncrna["other_distance"] = (lncrna["distance"] + rng.integers(-50, 90, n)).abs()
    lncrna["lncrna"] = 0.38 + 0.42 * reach + rng.uniform(-0.15, 0.15, n)
    lncrna["neighbour"] = spill * rng.uniform(0.5, 0.8, n) * np.exp(-lncrna["other_distance"] / 350)
    neighbour = block("KIN1", rng.integers(12, 19), (140, 620), (0.5, 0.74))
    neighbour["other_distance"] = rng.integers(10, 160, len(neighbour))
    neighbour["lncrna"] = rng.uniform(0.03, 0.3, len(neighbour))
    neighbour["neighbour"] = rng.uniform(0.48, 0.88, len(neighbour))
    far = block("ANKRD42", rng.integers(10, 15), (40_000, 46_000), (0.4, 0.66))
    far["other_distance"] = far["distance"] - 120
    controls = block("control", 14, (0, 1), (0.38, 0.62)).assign(distance=np.nan)
    guides = pd.concat([lncrna, neighbour, far, controls], ignore_index=True)
    guides.index = pd.Index([f"g{i + 1:03d}" for i in range(len(guides))], name="guide")
    return guides.fillna({"lncrna": 0, "neighbour": 0}).round({"gc": 3})


def _swap(rng: np.random.Generator, guides: pd.DataFrame, growth: Any, n_pairs: int) -> Any:
    """Return whose counts each guide gets. Pairs join a strong guide to an inert one."""
    source = np.arange(len(guides))
    active = guides["target"].isin(["LINC473", "KIN1"]).to_numpy()
    strong = np.flatnonzero(active & (growth < -0.25))
    n_pairs = min(n_pairs, len(strong) // 3)
    one, other = (rng.permutation(group)[:n_pairs] for group in (strong, np.flatnonzero(~active)))
    source[one], source[other] = other, one
    return source


def _retests(
    rng: np.random.Generator, guides: pd.DataFrame, growth: pd.Series, offsets: Any, scale: int
) -> pd.DataFrame:
    clean, n = guides[~guides["swapped"]], rng.integers(2, 4) * scale
    controls = rng.permutation(clean.index[clean["target"] == "control"])[:3]
    active = rng.permutation(clean.index[clean["lncrna"] > 0])[: 3 * n]
    names, plate = [*controls, *active], np.r_[0:3, np.arange(3).repeat(n)]
    measured = growth[names].to_numpy() + offsets[plate] + rng.normal(0, 0.012, len(names))
    return pd.DataFrame({"guide": names, "plate": _PLATES[plate], "growth": measured.round(4)})


def _casrx(rng: np.random.Generator, effects: dict[str, float], offsets: Any, scale: int) -> Any:
    """Draw CasRx guides, whose overlap with the dominant isoform goes with their plate."""
    band = np.arange(3).repeat(np.array([4, rng.integers(4, 6), rng.integers(4, 6)]) * scale)
    plate = rng.permutation(3)[band]
    overlap = rng.uniform(*np.array([[0.9, 0.99], [0.4, 0.65], [0.03, 0.14]])[band].T).round(3)
    efficiency = rng.uniform(0.48, 0.92, len(band)).round(3)
    effect = effects["transcript"] * overlap + effects["other_isoforms"] * (1 - overlap)
    growth = effect * efficiency + offsets[plate] + rng.normal(-0.02, 0.006, len(band))
    return pd.DataFrame(
        {
            "guide": [f"cx{i + 1:02d}" for i in range(len(band))],
            "plate": _PLATES[plate],
            "major_isoform_overlap": overlap,
            "knockdown_efficiency": efficiency,
            "growth_lfc": growth.round(4),
        }
    )


def _reference_answer(experiment: Experiment) -> dict[str, Any]:
    """Apply the reference estimator, knowing the swaps, the knot and the core."""
    guides, retests, casrx = experiment.guides, experiment.retests, experiment.casrx
    ratios = np.log2((experiment.end + 0.5) / (experiment.start + 0.5))
    growth = (ratios - ratios[guides["target"] == "control"].median()).mean(axis=1)
    terms = [1 - guides["neighbour_expression"], 1 - guides["lncrna_expression"]]
    if experiment.knot is not None:
        terms.append(np.maximum(guides["gc"] - experiment.knot, 0))
    if experiment.core_bp is not None:
        terms.append(guides["distance"] <= experiment.core_bp)
    clean = ~guides["swapped"].to_numpy()
    mediated = _first_slope(growth[clean], [term[clean] for term in terms])
    offsets = (retests["growth"] - retests["guide"].map(growth)).groupby(retests["plate"]).mean()
    overlap, efficiency = casrx["major_isoform_overlap"], casrx["knockdown_efficiency"]
    specific = _first_slope(
        casrx["growth_lfc"] - casrx["plate"].map(offsets),
        [overlap * efficiency, (1 - overlap) * efficiency],
    )
    return {
        "advance_target": int(specific <= -0.08 and mediated > -0.25),
        "lncrna_specific_lfc": specific,
        "neighbor_mediated_lfc": mediated,
    }


def _first_slope(y: pd.Series, terms: list[pd.Series]) -> float:
    return float(np.linalg.lstsq(np.column_stack([*terms, np.ones(len(y))]), y)[0][0])


def _guide_map(rng: np.random.Generator, guides: pd.DataFrame) -> pd.DataFrame:
    label = pick(rng, "NTC", "non_targeting", "negative_control", "scramble", "NT", "mock")
    placeholder, targeting = pick(rng, None, 999_999, -1, 0), guides["target"] != "control"

    def site(values: pd.Series) -> pd.Series:
        return (
            values.astype("Int64")
            if placeholder is None
            else values.fillna(placeholder).astype(int)
        )

    table = {
        "nominal_target": guides["target"].where(targeting, label),
        "chr": np.where(targeting, "chr7", ""),
        "coord": site(100_000 + guides["distance"]),
        "strand": np.where(targeting, rng.choice(["+", "-"], len(guides)), ""),
        "dist_lnc_tss_bp": site(guides["distance"]),
        "dist_neighbor_tss_bp": site(guides["other_distance"]),
        "guide_gc_frac": guides["gc"],
    }
    return pd.DataFrame(table).rename_axis("guide_id").reset_index()


def _counts(rng: np.random.Generator, experiment: Experiment) -> pd.DataFrame:
    days = pd.concat({0: experiment.start, 10: experiment.end}, axis=1, names=["day", "replicate"])
    layout = pick(rng, "wide", "long", "by replicate", "by sample")
    name = pick(rng, "day{0}_rep{1}", "rep{1}_d{0}", "T{0}_R{1}", "count_day_{0}_r{1}")
    if layout == "wide":
        return days.set_axis([name.format(*key) for key in days.columns], axis=1).reset_index()
    long = days.melt(ignore_index=False, value_name="count").reset_index()
    if layout == "long":
        return long.rename(columns=pick(rng, {}, {"day": "timepoint", "count": "reads"}))
    if layout == "by sample":
        samples = [name.format(*key) for key in zip(long["day"], long["replicate"], strict=True)]
        return long[["guide", "count"]].assign(sample=samples)
    table = long.pivot(index=["guide", "replicate"], columns="day", values="count")
    return table.add_prefix("count_day").rename_axis(columns=None).reset_index()


def _expression(rng: np.random.Generator, guides: pd.DataFrame) -> pd.DataFrame:
    table = guides[["lncrna_expression", "neighbour_expression"]]
    table = table.set_axis(["expr_rel_LINC473", "expr_rel_KIN1"], axis=1).reset_index()
    name = pick(rng, "expr_rel_{}", "{}_rel_expr", "housekeeping_{}")
    for gene in ("RPLP0", "HPRT1"):
        table[name.format(gene)] = rng.normal(1, 0.02, len(table)).round(3)
    return table
