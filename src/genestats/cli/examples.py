"""``genestats example``: simulated studies, written in the formats of their fields.

Each writer fills a folder and returns what it planted. `scale` multiplies the study's size.
"""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer

import genestats as gs
from genestats.cli.common import Seed
from genestats.core.atomic import write_text
from genestats.core.checks import check_choice
from genestats.core.errors import InputError
from genestats.io import write_table

Random = np.random.Generator


def _cohort(folder: Path, scale: int, rng: Random) -> pd.DataFrame:
    cohort = gs.gwas.simulate(2000, n_variants=8000 * scale, rng=rng)
    cohort.genotypes.write_plink(folder / "cohort")
    write_table(cohort.people, folder / "people.tsv")
    return cohort.effects[cohort.effects != 0].to_frame("effect_on_height")


def _sumstats(folder: Path, scale: int, rng: Random) -> pd.DataFrame:
    """An exposure in GWAS-SSF, a disease as PLINK 2 writes it, and a panel with their LD."""
    from scipy import special

    panel = gs.gwas.simulate(500, n_variants=8000 * scale, fst=0, rng=rng).genotypes
    panel.write_plink(folder / "panel")
    sites, spread = panel.variants.reset_index(), panel.dosage.std(axis=0)
    # The simulated LD comes in blocks of 20 variants.
    blocks = ((panel.dosage - panel.dosage.mean(axis=0)) / spread).T.reshape(-1, 20, 500)
    joint, effect = np.zeros((len(blocks), 20, 1)), 0.3
    joint[rng.choice(len(blocks), 60, replace=False), 10, 0] = rng.normal(0, 0.035, 60)
    marginal = (blocks @ (blocks.transpose(0, 2, 1) @ joint)).ravel() / 500 / spread

    def study(true: Any, n_effective: float) -> tuple[Any, Any, Any]:
        se = 1 / (spread * np.sqrt(n_effective))
        beta = true + se * (blocks @ rng.normal(size=(len(blocks), 500, 1))).ravel() / np.sqrt(500)
        return beta, se, 2 * special.ndtr(-np.abs(beta / se))

    beta, se, pvalue = study(marginal, 100_000)
    places = {"chromosome": sites["chrom"], "base_pair_location": sites["position_bp"]}
    exposure = pd.DataFrame(places | {"effect_allele": "A", "other_allele": "G", "beta": beta})
    exposure["standard_error"], exposure["effect_allele_frequency"] = se, panel.dosage.mean(0) / 2
    exposure = exposure.assign(p_value=pvalue, rsid=sites["variant_id"], n=100_000)
    write_table(exposure, folder / "ldl.tsv.gz")
    beta, se, pvalue = study(effect * marginal, 200_000 * 0.2 * 0.8)
    swapped = rng.random(len(sites)) < 0.5
    outcome = sites[["chrom", "position_bp", "variant_id"]].set_axis(
        ["#CHROM", "POS", "ID"], axis=1
    )
    outcome = outcome.assign(REF="G", ALT="A", A1=np.where(swapped, "G", "A"), TEST="ADD")
    outcome["OBS_CT"], outcome["OR"] = 200_000, np.exp(np.where(swapped, -beta, beta))
    outcome["LOG(OR)_SE"], outcome["P"] = se, pvalue
    write_table(outcome, folder / "cad.glm.logistic")
    return pd.DataFrame({"exposure": ["ldl"], "log_odds_ratio": effect})


def _single_cells(folder: Path, scale: int, rng: Random) -> pd.DataFrame:
    """A Cell Ranger raw matrix for each pool, the cells' labels, genotypes and a GTF."""
    from scipy import io, sparse

    cells, genotypes, genes, empty = gs.eqtl.simulate_cells(n_genes=120 * scale, rng=rng)
    genotypes.write_plink(folder / "donors")
    write_table(cells.cells, folder / "labels.tsv")
    droplets = pd.concat([cells.cells, empty.cells])
    counts = sparse.csr_array(sparse.vstack([cells.counts, empty.counts]))
    for pool, rows in droplets.groupby("pool").indices.items():
        run = folder / str(pool)
        write_text(run / "barcodes.tsv", "".join(f"{name}\n" for name in droplets.index[rows]))
        features = (f"{gene}\t{gene}\tGene Expression\n" for gene in genes.index)
        write_text(run / "features.tsv", "".join(features))
        io.mmwrite(run / "matrix.mtx", counts[rows].T, field="integer")
    lines = (
        f'{chrom}\tsimulated\tgene\t{start}\t{start + 20_000}\t.\t+\t.\tgene_id "{gene}";\n'
        for gene, chrom, start in genes[["chrom", "position_bp"]].itertuples()
    )
    write_text(folder / "genes.gtf", "".join(lines))
    return genes.loc[genes["effect"] != 0, ["causal_variant", "effect"]].assign(cell_type="T")


def _cross(folder: Path, scale: int, rng: Random) -> pd.DataFrame:
    """An F2 intercross as R/qtl2 stores it."""
    import yaml

    simulated = gs.qtl.simulate("f2", n=300, n_markers=500 * scale, n_chromosomes=10, rng=rng)
    cross = simulated.cross
    marker = cross.markers.index[len(cross.markers) * 33 // 100]
    sex = pd.Series(rng.choice(["f", "m"], 300), cross.ids, name="sex")
    weight = simulated.genetic_value(marker, [-1, 1]) + rng.normal(25 + 3 * (sex == "m"), 1.5)
    calls = np.array(["AA", "AB", "BB", "NA"])[cross.genotypes]
    tables = {
        "geno": pd.DataFrame(calls, cross.ids, cross.markers.index),
        "gmap": cross.markers.set_axis(["chr", "pos"], axis=1).rename_axis("marker"),
        "pheno": pd.DataFrame({"weight": np.round(weight, 2)}, cross.ids),
        "covar": sex.to_frame(),
    }
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
    control = {"crosstype": "f2", "genotypes": {"AA": 1, "AB": 2, "BB": 3}, "alleles": ["A", "B"]}
    write_text(folder / "cross.yaml", yaml.safe_dump(control | {n: f"{n}.csv" for n in tables}))
    return cross.markers.loc[[marker]].assign(additive_effect=1.0)


def _contacts(folder: Path, scale: int, rng: Random) -> pd.DataFrame:
    """Two coolers of each condition. The knockout has lost one boundary."""
    n_bins = 300 * scale
    domains = [(first, first + 19) * 2 + (2,) for first in range(0, n_bins, 20)]
    fused = (140, 159, 160, 179, {"ko": 2})
    maps = gs.hic.simulate(n_bins, replicates={"wt": 2, "ko": 2}, blocks=[*domains, fused], rng=rng)
    for name in maps.conditions.index:
        gs.hic.write_cooler(maps.select(name), folder / f"{name}.cool")
    return pd.DataFrame({"lost_boundary_bp": [160 * maps.resolution]})


def _pools(folder: Path, scale: int, rng: Random) -> pd.DataFrame:
    """Three populations at generations 0 and 40, in a PoPoolation2 sync file."""
    n = 5000 * scale
    s, initial = np.zeros(n), rng.uniform(0.1, 0.9, n)
    chosen = np.sort(rng.choice(n, 10, replace=False))
    s[chosen], initial[chosen] = 0.2, 0.15
    model = {"generations": [0, 40], "totals": 80, "population_size": 300, "ploidy": 2}
    counts = [gs.selection.simulate(s=s, initial=initial, rng=rng, **model).counts for _ in "abc"]
    cells = np.array([f"{80 - k}:{k}:0:0:0:0" for k in range(81)], object)
    table = pd.DataFrame(cells[np.vstack(counts).astype(int).T])
    places = pd.DataFrame({"chrom": "2L", "position_bp": 1000 * np.arange(1, n + 1), "ref": "A"})
    write_text(
        folder / "flies.sync", places.join(table).to_csv(sep="\t", header=False, index=False)
    )
    return places.iloc[chosen, :2].assign(s=0.2)


def _follow_up(folder: Path, scale: int, rng: Random) -> pd.DataFrame:
    people = gs.survival.simulate(2000 * scale, log_hazard_ratio=1.0, rng=rng)
    write_table(people.round(3), folder / "people.csv")
    return pd.DataFrame({"term": ["carrier"], "log_hazard_ratio": 1.0})


def _bulk(folder: Path, scale: int, rng: Random) -> pd.DataFrame:
    """Mixtures and a signature matrix, with genes as rows, as CIBERSORT takes them."""
    study = gs.mixtures.simulate(12 * scale, rng=rng)
    for name, table in ("mixed", study.mixed), ("reference", study.reference):
        write_table(table.T.rename_axis("gene").round(3), folder / f"{name}.tsv")
    return study.shares.rename_axis("sample")


def _rna_seq(folder: Path, scale: int, rng: Random) -> pd.DataFrame:
    """Counts of 20,000 genes, before and after treatment in each patient."""
    n = 4 * scale
    genes = pd.Index([f"gene{k + 1}" for k in range(20_000)], name="gene")
    samples = pd.DataFrame(
        {"patient": [f"P{k // 2 + 1}" for k in range(2 * n)], "treated": [0, 1] * n},
        pd.Index([f"S{k + 1}" for k in range(2 * n)], name="sample"),
    )
    change = rng.normal(0, 1.2, len(genes)) * (rng.random(len(genes)) < 0.05)
    level = rng.normal(6, 2.5, len(genes)) + rng.normal(0, 0.4, (n, len(genes))).repeat(2, axis=0)
    mean = 2 ** (level + np.outer(samples["treated"], change)) * rng.uniform(0.6, 1.4, (2 * n, 1))
    counts = rng.poisson(mean * rng.gamma(30, 1 / 30, mean.shape))
    write_table(pd.DataFrame(counts.T, genes, samples.index), folder / "counts.tsv")
    write_table(samples, folder / "samples.tsv")
    return pd.DataFrame({"log2_fold_change": change}, genes)[change != 0]


def _screen(folder: Path, scale: int, rng: Random) -> pd.DataFrame:
    """A count table as MAGeCK writes it."""
    simulated = gs.screens.simulate(n_genes=2000 * scale, rng=rng)
    screen = simulated.screen
    table = screen.genes.to_frame("Gene").join(screen.counts.astype(int))
    write_table(table.rename_axis("sgRNA"), folder / "counts.txt")
    return simulated.effects[simulated.effects != 0].to_frame("log2_fold_change")


WRITERS = {
    "cohort": _cohort,
    "sumstats": _sumstats,
    "single-cells": _single_cells,
    "cross": _cross,
    "contacts": _contacts,
    "pools": _pools,
    "follow-up": _follow_up,
    "bulk": _bulk,
    "rna-seq": _rna_seq,
    "screen": _screen,
}


def example(
    kind: Annotated[str, typer.Argument(help=f"One of {', '.join(WRITERS)}.")],
    folder: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    scale: Annotated[int, typer.Option(min=1, help="Multiplies the study's size.")] = 1,
    seed: Seed = 0,
) -> None:
    """Write a simulated study in its field's own formats, and what was planted in truth.tsv."""
    check_choice(kind, WRITERS, "The kind of example")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder: choose another name.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as name:
            truth = WRITERS[kind](Path(name), scale, np.random.default_rng(seed))
            write_table(truth, Path(name, "truth.tsv"))
            for path in sorted(Path(name).iterdir()):
                typer.echo(path.rename(folder / path.name))
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from None
