"""Simulated look-alikes of the tumour-board case."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from genestats.solvers.case import Instance, pick

_TRAPS = {  # the expected number of tumours, among about 2,200
    "artefact": 276,
    "thin": 36,
    "distal": 111,
    "unphased": 115,
    "silent": 45,
    "subclonal": 140,
    "amplified": 24,
    "other_sv": 137,
    "ineligible": 22,
}
_SPELLINGS = {
    "breakpoint_topology": ("sv_topology", "junction_class"),
    "breakpoint_distance_kb": ("promoter_distance_kb", "distance_to_tss_kb"),
    "mapq_median": ("median_mapq", "mapping_quality"),
    "segmental_dup_overlap": ("segdup_flag", "in_segmental_duplication"),
    "homology_bp": ("microhomology_bp", "junction_homology"),
    "split_molecule_count": ("n_split_reads", "split_molecules"),
    "tumor_purity": ("purity", "tumour_purity"),
    "local_total_copy": ("total_copy_number", "local_cn"),
    "target_ase_alt_fraction": ("ase_fraction", "txr1_ase"),
    "housekeeping_log_tpm": ("hk_log_tpm", "housekeeping_gene_log_tpm"),
    "library_size_millions": ("rna_library_size_m", "library_size"),
    "allele": ("star_allele", "dlr1_allele"),
    "activity": ("activity_value", "activity_score"),
}
_GRADER = {
    "type": "composite",
    "config": {
        "integer_keys": {"therapy_class_code": {"min_value": 0, "max_value": 1}},
        "numeric_keys": {
            "benefit_rd_pp": {"absolute_tolerance": 0.5},
            "toxicity_dropout_risk_pp": {"absolute_tolerance": 1.0},
            "net_clinical_utility_pp": {"absolute_tolerance": 0.4},
        },
    },
}


def simulate(rng: np.random.Generator, *, scale: int = 1, traps: bool = True) -> Instance:
    """Simulate a registry in which only some promoter-facing calls are real, clonal and active."""
    counts = {"target": int(rng.integers(320, 420)), "none": int(rng.integers(900, 1100))}
    for name, usual in _TRAPS.items():
        counts[name] = int(usual * rng.uniform(0.7, 1.2)) if traps and rng.random() < 0.8 else 0
    kind = rng.permutation(np.repeat(list(counts), [scale * n for n in counts.values()]))
    n = len(kind)
    baseline = pd.DataFrame(
        {
            "analysis_set": 1
            - ((kind == "ineligible") | ((kind == "none") & (rng.random(n) < 0.18))),
            "age": rng.normal(64, 10, n).clip(30, 88).round(1),
            "sex": rng.choice(["M", "F"], n),
            "site": rng.choice(["S1", "S2", "S3", "S4"], n, p=[0.3, 0.27, 0.23, 0.2]),
            "calendar_period": rng.choice(["P1", "P2", "P3"], n),
            "ecog": rng.choice(3, n, p=[0.34, 0.43, 0.23]),
            "tumor_burden": rng.lognormal(0.7, 0.7, n).clip(0.2, 7).round(3),
            "prior_lines": rng.poisson(1.45, n).clip(0, 5),
            "prior_resistance": rng.binomial(1, 0.44, n),
            "lineage_class": rng.choice(["A", "B", "C"], n, p=[0.45, 0.33, 0.22]),
        }
    )
    pgx, alleles, reduced = _pharmacogene(rng, n, traps and rng.random() < 0.7)
    registry = baseline.assign(**_outcomes(rng, baseline, reduced, kind == "target", traps))
    tables = {
        "clinical_registry": registry,
        **_assays(rng, kind, baseline["lineage_class"].to_numpy()),
        "germline_pgx": pgx,
    }
    ids = [f"MTB{number:04d}" for number in range(1, n + 1)]
    names = {name: pick(rng, name, name, *others) for name, others in _SPELLINGS.items()}
    files = {
        f"{stem}.tsv.gz": table.set_axis(pd.Index(ids, name="patient_id"))
        .reset_index()
        .iloc[rng.permutation(n)]
        .rename(columns=names)
        for stem, table in tables.items()
    }
    files["dlr1_allele_table.tsv.gz"] = alleles.rename(columns=names)
    files["data_dictionary.tsv.gz"] = pd.DataFrame(
        {
            "column": ["therapy_class", "benefit16"],
            "description": ["TXR1i, or SYS for other therapy", "blank if not assessed"],
        }
    )
    target = kind == "target"
    return Instance(files, _reference(registry[target], reduced[target]), _GRADER)


def _between(rng: np.random.Generator, n: int, low: float, high: float) -> NDArray[Any]:
    return low + (high - low) * rng.beta(1.4, 1.4, n)


def _assays(
    rng: np.random.Generator, kind: NDArray[Any], lineage: NDArray[Any]
) -> dict[str, pd.DataFrame]:
    n, none = len(kind), kind == "none"

    def failing(name: str, ways: int) -> list[NDArray[Any]]:
        """Each tumour of a kind fails in one of several ways, and often in more."""
        first = rng.integers(ways, size=n)
        return [(kind == name) & ((first == way) | (rng.random(n) < 0.6)) for way in range(ways)]

    def metric(
        bad: NDArray[Any], best: float, edge: float, gap: float, worst: float
    ) -> NDArray[Any]:
        return np.where(bad, _between(rng, n, edge + gap, worst), _between(rng, n, best, edge))

    segdup, misplaced, repetitive, homologous = failing("artefact", 4)
    balanced, unphased = (flag | none for flag in failing("unphased", 2))
    quiet = (
        none
        | (kind == "silent")
        | (np.isin(kind, ["unphased", "artefact"]) & (rng.random(n) < 0.4))
    )
    low = rng.uniform(0.65, 0.83)
    ccf = metric(kind == "subclonal", low + 0.45, low, -0.26, 0.11)
    ccf = np.where(kind == "amplified", _between(rng, n, low + 0.85, low + 1.25), ccf)
    gained = np.isin(kind, ["subclonal", "amplified"]) | (rng.random(n) < 0.05)
    copies = np.where(gained, _between(rng, n, 4, 7.8), _between(rng, n, 1.8, 4)).round(2)
    purity = _between(rng, n, 0.3, 0.92).round(3)
    fraction = np.where(none, 0, ccf * purity / (purity * copies + 2 * (1 - purity)))
    split = np.maximum(np.rint(fraction * rng.uniform(70, 150, n)), rng.integers(9, 15, n))
    split = np.where(kind == "thin", rng.integers(1, rng.integers(3, 6), n), split) * ~none
    distance = metric(kind == "distal", 2, rng.uniform(80, 150), 24, 300).round(1)
    batch = rng.integers(4, size=n)
    marker = rng.normal(3, 0.7, n) + np.select([lineage == "A", lineage == "B"], [-0.7, 0.7], 0)
    expression = rng.uniform(0.4, 0.8) * marker + rng.normal(0, 0.35, 4)[batch]
    expression += metric(quiet, 3.6, 2.6, -rng.uniform(0.9, 1.2), 0.6)
    wgd = rng.binomial(1, 0.28, n)
    columns: dict[str, dict[str, Any]] = {
        "longread_txr1_region": {
            "breakpoint_topology": np.select(
                [none, kind == "other_sv"], ["NONE", rng.choice(["INV", "D2T"], n)], "P2T"
            ),
            "breakpoint_distance_kb": np.where(none, np.nan, distance),
            "mapq_median": metric(misplaced, 60, rng.uniform(38, 46), -5, 15).round(1),
            "segmental_dup_overlap": segdup.astype(int),
            "low_complexity_score": metric(repetitive, 0, rng.uniform(0.22, 0.47), 0.08, 0.9).round(
                3
            ),
            "homology_bp": metric(homologous, 0, int(rng.integers(12, 22)), 6, 62)
            .round()
            .astype(int),
            "split_molecule_count": split.astype(int),
            "molecule_depth": np.rint(
                np.where(none, 90, split / np.maximum(fraction, 1e-3))
            ).astype(int),
            "read_n50": rng.lognormal(9.85, 0.22, n).astype(int),
            "alt_molecule_fraction": fraction.round(4),
        },
        "tumor_assay_metrics": {
            "tumor_purity": purity,
            "tumor_ploidy": (rng.normal(2.1, 0.2, n) + 1.4 * wgd).round(2),
            "wgd_flag": wgd,
        },
        "expression_summary": {
            "txr1_log_tpm": expression.round(3),
            "lineage_marker_log_tpm": marker.round(3),
            "housekeeping_log_tpm": rng.normal(7.5, 0.25, n).round(3),
            "library_size_millions": rng.lognormal(3.7, 0.25, n).round(1),
            "expression_batch": [f"B{number + 1}" for number in batch],
        },
    }
    wandering = {
        "local_total_copy": copies,
        "target_ase_alt_fraction": metric(
            balanced, 0.96, rng.uniform(0.62, 0.75), -0.04, 0.4
        ).round(3),
        "phase_consistency": metric(unphased, 1, rng.uniform(0.62, 0.79), -0.05, 0.35).round(3),
        "phase_linked_reads": rng.poisson(np.where(none, 8, 16)),
        "rna_quality": _between(rng, n, 5.5, 9.8).round(2),
    }
    for name, values in wandering.items():
        columns[pick(rng, *columns)][name] = values
    return {stem: pd.DataFrame(table) for stem, table in columns.items()}


def _pharmacogene(
    rng: np.random.Generator, n: int, doubts: bool
) -> tuple[pd.DataFrame, pd.DataFrame, NDArray[Any]]:
    """Return the calls, the allele table, and who truly has reduced activity."""
    activity = np.r_[1.0, rng.permutation([1.0, 0.5, 0.0, 0.0])]
    chance = np.select([activity == 1, activity == 0.5], [0.36, 0.13], 0.075)
    haplotypes = rng.choice(5, (n, 2), p=chance)
    doubtful = (rng.random(n) < 0.09) & doubts
    haplotypes[doubtful] = 0, activity.argmin()
    edge, stars = rng.uniform(0.86, 0.92), np.array([f"*{k + 1}" for k in range(5)])
    confidence = np.where(doubtful, _between(rng, n, 0.58, edge - 0.05), _between(rng, n, edge, 1))
    calls = {"dlr1_hap1": stars[haplotypes[:, 0]], "dlr1_hap2": stars[haplotypes[:, 1]]}
    return (
        pd.DataFrame(calls | {"dlr1_call_confidence": confidence.round(3)}),
        pd.DataFrame({"allele": stars, "activity": activity}),
        (activity[haplotypes].sum(axis=1) <= 1) & ~doubtful,
    )


def _outcomes(
    rng: np.random.Generator,
    baseline: pd.DataFrame,
    reduced: NDArray[Any],
    active: NDArray[Any],
    traps: bool,
) -> dict[str, Any]:
    n = len(baseline)
    frail = baseline[["age", "ecog", "tumor_burden", "prior_lines", "prior_resistance"]].to_numpy()
    frail = (frail - frail.mean(axis=0)) / frail.std(axis=0) @ [0.15, 0.35, 0.3, 0.3, 0.25]
    treated = rng.random(n) < expit(0.4 + traps * (pick(rng, -1, 1) * frail - 0.6 * reduced))
    toxic = rng.random(n) < np.where(treated, np.where(reduced, 0.81, rng.uniform(0.1, 0.25)), 0.08)
    gain = pick(rng, rng.uniform(1.4, 2.4), rng.uniform(1.4, 2.4), rng.uniform(0, 0.6))
    benefit = rng.random(n) < expit(-1.2 - frail + treated * np.where(active, gain, -0.1))
    assessed = rng.random(n) < expit(2.3 - traps * (0.4 * frail + 3.2 * toxic))
    return {
        "therapy_class": np.where(treated, "TXR1i", "SYS"),
        "assessed16": assessed.astype(int),
        "benefit16": pd.Series(benefit.astype(int), dtype="Int64").where(assessed),
        "tox_stop_8wk": toxic.astype(int),
        "time_zero_day": 0,
    }


def _reference(target: pd.DataFrame, reduced: NDArray[Any]) -> dict[str, Any]:
    """Apply the case's estimator to the true target patients, with scikit-learn's regression."""
    from sklearn.linear_model import LogisticRegression

    def chance(terms: NDArray[Any], flag: NDArray[Any]) -> NDArray[Any]:
        terms = (terms - terms.mean(axis=0)) / terms.std(axis=0)
        model = LogisticRegression(C=1e10, solver="newton-cholesky", tol=1e-9)
        return model.fit(terms, flag).predict_proba(terms)[:, 1]

    baseline = pd.get_dummies(target.loc[:, "age":"lineage_class"], drop_first=True)
    terms = np.column_stack([baseline.to_numpy(float), reduced])
    treated, seen = (target["therapy_class"] == "TXR1i").to_numpy(), target["assessed16"].to_numpy()
    propensity = chance(terms, treated)
    weight = 1 / np.where(treated, propensity, 1 - propensity)
    followed = weight * seen / chance(np.column_stack([terms, treated]), seen)
    benefit = target["benefit16"].fillna(0).to_numpy(float)
    gain = np.subtract(
        *(np.average(benefit, weights=followed * arm) for arm in (treated, ~treated))
    )
    harm = np.average(target["tox_stop_8wk"], weights=weight * treated)
    return {
        "benefit_rd_pp": 100 * gain,
        "toxicity_dropout_risk_pp": 100 * harm,
        "net_clinical_utility_pp": 100 * (gain - 0.35 * harm),
        "therapy_class_code": int(gain > 0.35 * harm),
    }
