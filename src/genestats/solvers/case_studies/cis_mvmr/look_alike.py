"""Simulated look-alikes of the case cis-mvmr."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from genestats.solvers.case import Instance, pick

PROTEINS = ("PROTA", "PROTB")

_N = {"phase1": 12_000, "phase2": 8_000}
_CASES, _CONTROLS = 15_000, 35_000
_ALLELES = np.array([(a, b) for a in "ACGT" for b in "ACGT" if a + b not in "AATTA CCGGC"])
_RULE = {"absolute_tolerance": 0.025, "min_value": -1.0, "max_value": 1.0}


def simulate(rng: np.random.Generator, *, scale: int = 1, traps: bool = True) -> Instance:
    """Simulate a locus of 80 variants and six protein signals, `scale` times over."""

    def trap() -> bool:
        return bool(rng.random() > 1 / 6) and traps

    p = 80 * scale
    steps = np.arange(p)
    ld = rng.uniform(0.72, 0.78) ** np.abs(steps - steps[:, None])
    root, alleles = np.linalg.cholesky(ld), _ALLELES[rng.integers(len(_ALLELES), size=p)]
    variants = pd.DataFrame(
        {
            "snp": [f"rs{200000 + j}" for j in steps],
            "pos_bp": 50_000_000 + steps * 800_000 // 79,
            "effect_allele": alleles[:, 0],
            "other_allele": alleles[:, 1],
            "maf": rng.uniform(0.05, 0.48, p).round(5),
        }
    )
    genotype_sd = np.sqrt(2 * variants["maf"] * (1 - variants["maf"])).to_numpy()
    signals = 7 + 13 * np.arange(6 * scale) + rng.integers(-3, 4, 6 * scale)
    joint = np.zeros((p, 2))
    for at, own in zip(signals, rng.permutation(np.arange(len(signals)) % 2), strict=True):
        joint[at, own] = rng.uniform(0.23, 0.36) * pick(rng, 1, 1, 1, -1)
        joint[at, 1 - own] = joint[at, own] * pick(rng, 0, 0, rng.uniform(0.15, 0.45))
    marginal, sd = ld @ joint, rng.uniform(0.14, 0.32, 2)
    theta = np.array([pick(rng, 1, 1, -1, -1, 0.05) * rng.uniform(0.1, 0.42) for _ in PROTEINS])

    def draw(mean: NDArray[Any], n: float, unit: float = 1.0) -> pd.DataFrame:
        z, se = mean * np.sqrt(n) + root @ rng.standard_normal(p), unit / (genotype_sd * np.sqrt(n))
        return variants.assign(beta=z * se, se=se, pval=2 * special.ndtr(-np.abs(z)))

    tables = {
        (protein, phase): draw(marginal[:, k], n, sd[k])
        for k, protein in enumerate(PROTEINS)
        for phase, n in _N.items()
    }
    n_effective, direct = _CASES * _CONTROLS / (_CASES + _CONTROLS), np.zeros(p)
    if trap():
        sign, decay = pick(rng, 1, -1), rng.uniform(0.28, 0.42)
        for near in rng.choice(signals, pick(rng, 2, 3) * scale, replace=False):
            peak = near + pick(rng, 1, -1) * rng.integers(4, 6)
            direct += sign * rng.uniform(30, 70) * decay ** np.abs(steps - peak)
    disease = draw(marginal @ theta + direct / np.sqrt(n_effective), n_effective)
    measurements, true_sd = _measurements(rng, sd, 200 * scale, [trap() for _ in range(3)])

    passed = np.any([tables[protein, "phase1"]["pval"] < 5e-8 for protein in PROTEINS], axis=0)
    used = np.flatnonzero(passed & (np.abs(direct) <= 1))
    x = np.column_stack([tables[protein, "phase2"]["beta"] for protein in PROTEINS]) / true_sd
    both = (np.column_stack([disease["beta"], x]) / disease["se"].to_numpy()[:, None])[used]
    white = np.linalg.solve(np.linalg.cholesky(ld[np.ix_(used, used)]), both)
    truth = np.linalg.lstsq(white[:, 1:], white[:, 0])[0]

    inflation = rng.uniform(1.3, 1.9) if trap() else 1.0
    swapped = rng.random(p) < (rng.uniform(0.15, 0.35) if trap() else 0)
    for protein in PROTEINS:
        first = tables[protein, "phase1"]
        first["beta"] *= np.where((first["beta"] / first["se"]).abs() > 5.2, inflation, 1.0)
        tables[protein, "phase2"] = _swap(tables[protein, "phase2"], swapped)
    disease = _swap(disease, rng.random(p) < pick(rng, 0, 0, 0.2) * traps)
    files: dict[str, Any] = {f"protein_{a}_{b}.tsv.gz": table for (a, b), table in tables.items()}
    files["disease_association.tsv.gz"] = pick(
        rng,
        disease,
        disease.drop(columns="maf").rename(columns={"pos_bp": "position", "pval": "p_value"}),
        disease.drop(columns=["maf", "pos_bp"])
        .rename(columns={"pval": "p"})
        .assign(n_cases=_CASES),
        disease.drop(columns=["maf", "pos_bp", "pval"]),
    )
    files["variant_metadata.tsv.gz"] = _variant_metadata(rng, variants)
    files["protein_measurements.tsv.gz"] = measurements
    files["dataset_metadata.tsv.gz"] = _dataset_metadata(rng)
    if rng.random() < 2 / 3:
        files = {name: t.iloc[rng.permutation(len(t))] for name, t in files.items()}
    files = {name: table.reset_index(drop=True) for name, table in files.items()}
    order = pick(rng, steps, rng.permutation(p))
    labels = variants["snp"].to_numpy(str)[order]
    files["locus_correlation_EUR.npz"] = {"snp": labels, "R": ld[np.ix_(order, order)]}
    keys = [f"theta_{protein}" for protein in PROTEINS]
    grader = {"type": "multi_numeric_tolerance", "config": {"keys": dict.fromkeys(keys, _RULE)}}
    return Instance(files, dict(zip(keys, truth.tolist(), strict=True)), grader)


def _swap(table: pd.DataFrame, swapped: NDArray[Any]) -> pd.DataFrame:
    return table.assign(
        effect_allele=np.where(swapped, table["other_allele"], table["effect_allele"]),
        other_allele=np.where(swapped, table["effect_allele"], table["other_allele"]),
        beta=np.where(swapped, -table["beta"], table["beta"]),
    )


def _measurements(
    rng: np.random.Generator, sd: NDArray[Any], size: int, traps: list[bool]
) -> tuple[pd.DataFrame, NDArray[Any]]:
    """Return the assay's rows, and each protein's pooled SD within the good batches."""
    fails, shifts, repeats = traps
    n_batches, size = pick(rng, 3, 4), size + int(rng.integers(-10, 20))
    batch = np.arange(n_batches).repeat(size)
    failed = (np.arange(n_batches) == rng.integers(n_batches)) & fails
    cv = rng.uniform(0.035, 0.19) * rng.uniform(0.9, 1.1, n_batches)
    cv = (cv * np.where(failed, rng.uniform(2.5, 4.2), 1))[batch]
    cv = (cv * (1 + pick(rng, 0, 0.05) * rng.standard_normal(len(batch)))).round(3)
    offsets = rng.uniform(-1.5, 1.5, n_batches) * shifts
    spread, parts, pooled = np.where(failed, rng.uniform(1.8, 3), 1), [], []
    for protein, unit in zip(PROTEINS, sd, strict=True):
        noise = spread[batch] * rng.standard_normal(len(batch))
        values = rng.uniform(0.6, 2.2) + unit * (offsets[batch] + noise)
        pooled.append(np.sqrt(values.reshape(n_batches, -1)[~failed].var(axis=1, ddof=1).mean()))
        columns = {"protein_id": protein, "batch": [f"batch_{b + 1}" for b in batch]}
        parts.append(pd.DataFrame(columns | {"log10_concentration": values, "control_cv": cv}))
    rows = pd.concat(parts, ignore_index=True)
    rows[pick(rng, "sample_id", "participant", "record")] = [
        f"S{n:05d}" for n in range(len(batch))
    ] * 2
    if repeats:
        rows = pd.concat([rows, rows.iloc[[rng.integers(len(rows))]]])
    return rows.rename(
        columns={"protein_id": pick(rng, "protein_id", "protein", "analyte")}
    ), np.array(pooled)


def _variant_metadata(rng: np.random.Generator, variants: pd.DataFrame) -> pd.DataFrame:
    effect, other = pick(
        rng,
        ("effect_allele", "other_allele"),
        ("ref_allele", "alt_allele"),
        ("a1", "a2"),
        ("allele_b", "allele_a"),
    )
    names = {"snp": pick(rng, "snp", "rsid", "variant_id"), "maf": pick(rng, "maf", "maf_eur")}
    table = variants.rename(columns=names | {"effect_allele": effect, "other_allele": other})
    return pick(rng, table, table.assign(chrom=int(rng.integers(1, 23))))


def _dataset_metadata(rng: np.random.Generator) -> pd.DataFrame:
    kinds = pick(rng, ("protein", "disease"), ("pqtl", "gwas"), ("exposure", "outcome"))
    labels = pick(rng, ("screening", "holdout"), ("phase1", "phase2"), ("1", "2"))
    rows = [
        (f"protein_{protein}_{phase}", kinds[0], label, "log10_ng_per_mL", n)
        for protein in PROTEINS
        for label, (phase, n) in zip(labels, _N.items(), strict=True)
    ]
    rows.append(("disease_association", kinds[1], "", "log_odds", _CASES + _CONTROLS))
    size = pick(rng, "n", "sample_size", "n_total")
    return pd.DataFrame(rows, columns=["dataset_id", "kind", "phase", "unit", size])
