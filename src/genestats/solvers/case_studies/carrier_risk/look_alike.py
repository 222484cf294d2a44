"""Look-alikes of the carrier-risk case."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from genestats.carrier.simulation import TARGET_CLASSES, draw_calls, draw_evidence
from genestats.solvers.case import Instance, pick

_ANCESTRIES = np.array(["AFR", "EUR"])
_CONTROLS = (130, 150, 120, 180)
_TOLERANCES = {
    "carrier_frequency_afr": 0.002,
    "carrier_frequency_eur": 0.002,
    "residual_carrier_risk_afr_negative": 0.0005,
    "partner_carrier_frequency_full_roster": 0.003,
    "couple_reproductive_risk": 0.0001,
}
_KINDS = (
    ("target_type", ["sequence_variant", "exon_deletion", "haplotype_marker"]),
    ("assay_type", ["snv", "cnv", "snv"]),
    ("variant_type", ["small_variant", "deletion", "founder_marker"]),
    ("design", ["amplicon", "read_depth", "amplicon"]),
)


def simulate(rng: np.random.Generator, *, scale: int = 1, traps: bool = True) -> Instance:
    """Simulate a cohort, a partly tested partner roster and controls, run on two lots."""
    mimics, false, decoys, strata, selective = (rng.random(5) > 1 / 6) & traps
    sensitivity = rng.uniform([0.85, 0.5, 0.7], [0.97, 0.9, 0.9], (2, 2, 3))
    false_rate = rng.uniform(0.015, 0.06, (2, 2)) * false
    if not strata:
        sensitivity[:], false_rate[:] = sensitivity[0, 0], false_rate[0, 0]
    people = _people(rng, scale, selective)
    stratum = people["ancestry"], people["lot"]
    people["call"] = draw_calls(
        rng, people["truth"].to_numpy(), sensitivity[stratum], false_rate[stratum]
    )
    tested = people[people["tested"]]
    observations = draw_evidence(rng, tested["call"].to_numpy(), 0.05 * mimics, 0.07 * decoys)
    rule = {"min_value": 0.0, "max_value": 1.0}
    keys = {key: {"absolute_tolerance": within, **rule} for key, within in _TOLERANCES.items()}
    return Instance(
        _files(rng, people, observations),
        dict(zip(_TOLERANCES, _answers(people), strict=True)),
        {"type": "multi_numeric_tolerance", "config": {"keys": keys}},
    )


def _people(rng: np.random.Generator, scale: int, selective: bool) -> pd.DataFrame:
    blocks = []

    def add(group: str, ancestry: int, lot: int, truth: NDArray[Any], **columns: Any) -> None:
        fixed = {"group": group, "ancestry": ancestry, "lot": lot, "tested": True, "cell": 0}
        blocks.append(pd.DataFrame({"truth": truth, **fixed, **columns}))

    def classes(n: int, frequency: float) -> NDArray[Any]:
        return rng.choice(4, n, p=[*frequency * rng.dirichlet([6, 8, 5]), 1 - frequency])

    sizes = np.r_[rng.integers(10, 22, 7), 0]
    sizes[-1] = 250 - sizes.sum()
    sizes = rng.permutation(sizes)
    for ancestry in range(2):
        for lot in range(2):
            add("C", ancestry, lot, np.repeat(range(4), np.multiply(_CONTROLS, scale)))
        add("S", ancestry, 0, classes(400 * scale, rng.uniform(0.06, 0.13)))
        for cell, size in enumerate(sizes):
            n_tested = rng.integers(7, min(size, 15) + 1) if selective else size * 0.7
            tested = np.arange(size * scale) < n_tested * scale
            truth = classes(size * scale, rng.uniform(0.1, 0.42) if selective else 0.25)
            add("P", ancestry, 1, truth, cell=cell, tested=tested)
    people = pd.concat(blocks).sample(frac=1, random_state=rng, ignore_index=True)
    return people.assign(sample_id=people["group"] + "_" + people.index.map("{:05d}".format))


def _answers(people: pd.DataFrame) -> list[float]:
    """Apply the reference estimator to the true calls, by plain linear algebra."""
    controls = people[people["group"] == "C"]

    def fit(rows: pd.DataFrame) -> tuple[float, float]:
        ancestry, lot = rows[["ancestry", "lot"]].iloc[0]
        known = controls[(controls["ancestry"] == ancestry) & (controls["lot"] == lot)]
        table = np.bincount(known["truth"] * 4 + known["call"], minlength=16).reshape(4, 4)
        table = table / table.sum(axis=1, keepdims=True)
        s, f = np.diag(table)[:3], table[3, :3]
        calls = rows["call"][rows["tested"]]
        q = np.bincount(calls, minlength=4)[:3] / len(calls)
        kept = np.ones(3, bool)
        while True:
            p = np.zeros(3)
            p[kept] = np.linalg.solve(np.diag(s[kept]) - f[kept, None], (q - f)[kept])
            if (p >= 0).all():
                break
            kept[p.argmin()] = False
        missed = p @ (1 - s)
        return min(p.sum(), 1), missed / (missed + (1 - p.sum()) * (1 - f.sum()))

    afr, eur = (fit(rows) for _, rows in people[people["group"] == "S"].groupby("ancestry"))
    partners = people[people["group"] == "P"]
    cells = partners.groupby(["ancestry", "cell"])
    partner = sum(len(rows) * fit(rows)[0] for _, rows in cells) / len(partners)
    return [afr[0], eur[0], afr[1], partner, afr[1] * partner / 4]


def _files(
    rng: np.random.Generator, people: pd.DataFrame, observations: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    classes = np.array([*(f"class_0{k}" for k in rng.permutation(3) + 1), "none"])
    targets = [f"DRX1_T0{k}" for k in rng.permutation(4) + 1]
    lots = np.array([f"lot_{c}{rng.integers(10, 99)}" for c in rng.permutation(list("ABCDE"))[:2]])
    people = people.assign(ancestry=_ANCESTRIES[people["ancestry"]], lot=lots[people["lot"]])
    cohort, partners, controls = (people[people["group"] == group] for group in "SPC")
    tested = people[people["tested"]]
    sample = pick(rng, "sample_id", "specimen_id", "accession")
    target = pick(rng, "target_id", "target", "assay_target")
    keys = {
        sample: tested["sample_id"].to_numpy().repeat(4),
        target: np.tile(targets, len(tested)),
        pick(rng, "assay_batch", "reagent_lot", "batch"): tested["lot"].to_numpy().repeat(4),
    }
    unphased = pick(rng, "", "NA", ".", "unphased")
    observations = pd.concat([pd.DataFrame(keys), observations], axis=1).assign(
        phase_set=observations["phase_set"].fillna(unphased),
        mapq_median=rng.binomial(60, 0.9, len(observations)),
        paralog_kmer_fraction=rng.beta(3, 20, len(observations)).round(2),
    )
    identity = {pick(rng, "sample_id", "partner_id"): partners["sample_id"]}
    if rng.random() < 1 / 3:
        identity = {
            "partner_id": "R" + partners["sample_id"].str[2:],
            sample: partners["sample_id"].where(partners["tested"], ""),
        }
    cells = np.array(list(product("01", ["site_A", "site_B"], ["wave_1", "wave_2"])))
    tier, site, wave = cells[partners["cell"]].T
    untested = pick(rng, "not_completed", "not_tested", "pending")
    kind, words = pick(rng, *_KINDS)
    tables = {
        "cohort_roster": {
            "sample_id": cohort["sample_id"],
            "collection": "screening",
            "ancestry": cohort["ancestry"],
            "family_history_tier": rng.binomial(1, np.where(cohort["truth"] < 3, 0.3, 0.1)),
        },
        "partner_roster": {
            **identity,
            "partner_ancestry": partners["ancestry"],
            "family_history_tier": tier,
            "intake_site": site,
            "collection_wave": wave,
            "testing_status": np.where(partners["tested"], "completed", untested),
        },
        "calibration_controls": {
            pick(rng, "sample_id", "control_id", "control_sample_id"): controls["sample_id"],
            "ancestry": controls["ancestry"],
            "reference_category": classes[controls["truth"]],
            "source_batch": controls["lot"],
        },
        "target_metadata": {
            target: targets,
            "gene": "DRX1",
            "region": ["exon_4", "exons_10_11", "exon_7", "intron_8"],
            kind: [words[k] for k in TARGET_CLASSES],
            "reported_group": classes[list(TARGET_CLASSES)],
        },
        "assay_observations": observations,
    }
    return {
        f"{name}.tsv.gz": pd.DataFrame(table).sample(frac=1, random_state=rng)
        for name, table in tables.items()
    }
