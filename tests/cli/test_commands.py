"""Commands that no worked job runs give the answers of their Python calls."""

import io

import numpy as np
import pandas as pd
import pytest

import genestats as gs
from benchmarks.calibration.mixtures import simulate_clones
from benchmarks.peers.eqtl import write_expression
from tests.mixtures.test_inputs import COUNTS, KNOWN

pytestmark = pytest.mark.filterwarnings("ignore::genestats.GenestatsWarning")


@pytest.fixture
def table(cli, tmp_path, monkeypatch):
    """Run a command in a scratch folder, and return what it printed as a table."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        done = cli(*command.split())
        assert done.status == 0, done.err
        return pd.read_table(io.StringIO(done.out)) if done.out else None

    return run


@pytest.fixture
def cohort(table):
    cohort = gs.gwas.simulate(600, n_variants=2000, n_causal=500, heritability=0.9)
    cohort.genotypes.dosage[1] = cohort.genotypes.dosage[0]
    cohort.genotypes.write_plink("c")
    gs.io.write_table(cohort.people, "people.tsv")
    return cohort


def same(printed, expected):
    assert np.isfinite(np.asarray(expected, float)).any()
    np.testing.assert_allclose(np.ravel(printed), np.ravel(expected), rtol=1e-5, atol=1e-9)


def test_relatives(table, cohort):
    dropped = table("gwas relatives c.bed --min-kinship 0.3 --pairs pairs.tsv")
    assert len(dropped) == 1 and dropped.isin(list(cohort.people.index[:2])).any(axis=None)
    assert pd.read_table("pairs.tsv")["kinship"].tolist() == [0.5]


def test_sets_and_heritability(table, cohort):
    height, age = cohort.people[["height"]], cohort.people[["age"]]
    sets = pd.DataFrame({"set": ["a"] * 5 + ["b"] * 5, "variant_id": cohort.effects.index[:10]})
    gs.io.write_table(sets, "sets.tsv")
    model = "c.bed people.tsv --trait height --covariate age"
    expected = gs.gwas.scan_sets("c.bed", height, sets, covariates=age)
    same(table(f"gwas sets {model} --sets sets.tsv")["skat_pvalue"], expected.table["skat_pvalue"])
    expected = gs.gwas.reml(height, gs.gwas.kinship("c.bed"), covariates=age)
    same(table(f"gwas reml {model}")["estimate"], expected.estimate)


def test_meta_analysis_and_ld_score_regression(table, cohort):
    for name, half in ("a", cohort.people[:300]), ("b", cohort.people[300:]):
        gs.gwas.scan("c.bed", half["height"]).sumstats.write(f"{name}.tsv")
    expected = gs.gwas.meta_analyse({name: name for name in ("a.tsv", "b.tsv")})
    same(table("gwas meta a.tsv b.tsv")["beta"], expected.to_frame()["beta"])
    table("gwas ld-scores c.bed --prefix ld --window-kb 1000")
    expected = gs.gwas.ld_score_regression("a.tsv", "ld")
    same(table("gwas ldsc a.tsv --scores ld")["estimate"], expected.estimate)
    expected = gs.gwas.genetic_correlation("a.tsv", "b.tsv", "ld")
    same(table("gwas ldsc a.tsv --scores ld --second b.tsv")["estimate"], expected.estimate)


def test_scores_and_populations(table, cohort):
    weights = cohort.effects.to_frame("effect_weight").assign(effect_allele="A", other_allele="G")
    gs.io.write_table(weights, "weights.tsv")
    scores = table("gwas score c.bed weights.tsv")["score"]
    same(scores, cohort.genotypes.dosage @ cohort.effects.to_numpy())
    expected = gs.gwas.population_frequencies("c.bed", cohort.people["population"]).fst()
    same(table("gwas populations c.bed people.tsv --by population")["estimate"], expected.estimate)


def test_interactions_and_trans_eqtls(table, tmp_path):
    bulk, genotypes, genes = gs.eqtl.simulate_cohort(n_donors=80, n_genes=6, variants_per_gene=10)
    covariates = pd.DataFrame({"age": np.arange(80.0) % 17, "depth": bulk.depth}, bulk.donors)
    write_expression(tmp_path, bulk, genes, covariates)
    genotypes.write_plink("g")
    files = "counts.bed.gz g.bed --covariates covariates.tsv --depth depth"
    expected = gs.eqtl.scan_interactions(bulk, "g.bed", genes, modifier=covariates["age"])
    same(table(f"eqtl interaction {files} --modifier age")["estimate"], expected.genes["estimate"])
    expected = gs.eqtl.scan_trans(
        bulk, "g.bed", genes, covariates=covariates[["age"]], max_pvalue=0.2
    )
    same(table(f"eqtl trans {files} --max-pvalue 0.2")["pvalue"], expected.to_frame()["pvalue"])


def test_contact_maps(table, cli):
    pytest.importorskip("cooler")
    assert cli("example", "contacts", ".").status == 0
    maps = gs.hic.read_contacts("wt_1.cool")
    same(
        table("hic expected wt_1.cool --slope")["slope"], gs.hic.expected_cis(maps).slope()["slope"]
    )
    found = table("hic compartments wt_1.cool --saddle saddle.png --bedgraph e1.bedGraph")
    same(found["E1"], gs.hic.compartments(maps).table["E1"])
    sites = pd.DataFrame({"chrom": "chr1", "start": np.arange(2, 14) * 200_000})
    sites.assign(end=sites["start"] + 1).to_csv("sites.bed", sep="\t", header=False, index=False)
    expected = gs.hic.pileup_sites(maps, "sites.bed", flank_bp=100_000)
    same(table("hic pileup wt_1.cool --sites sites.bed").iloc[:, -21:], expected.mean)
    expected = gs.hic.pileup(maps, gs.hic.site_pairs("sites.bed"), flank_bp=100_000)
    same(table("hic pileup wt_1.cool --sites sites.bed --pairs all").iloc[:, -21:], expected.mean)


def test_tumours(table, tmp_path):
    (tmp_path / "genome.fa").write_text(">1\n" + "ACA" * 20)
    (tmp_path / "calls.tsv").write_text("chrom\tpos\tref\talt\n1\t2\tC\tA\n1\t5\tC\tA\n")
    counts = table("mixtures catalogue calls.tsv genome.fa").pipe(
        lambda t: t.set_index(t.columns[0])
    )
    assert counts.iloc[:, 0].loc[lambda n: n > 0].to_dict() == {"A[C>A]A": 2}
    for name, frame in ("counts", COUNTS), ("known", KNOWN):
        frame.T.to_csv(f"{name}.tsv", sep="\t", index_label="type")
    found = table("mixtures signatures counts.tsv known.tsv").iloc[:, 1:]
    same(found, gs.mixtures.fit_signatures(COUNTS, KNOWN).estimate)
    mutations = simulate_clones(np.random.default_rng(0), 30)
    gs.io.write_table(mutations, "mutations.tsv")
    found = table("mixtures clones mutations.tsv --members members.tsv")
    same(found["estimate"], gs.mixtures.cluster_clones(mutations).clones["estimate"])
    sites = pd.DataFrame({"ref": np.arange(30, 60), "alt": 45, "gene": list("abc") * 10})
    gs.io.write_table(sites, "sites.tsv")
    found = table("mixtures alleles sites.tsv")
    same(found["pvalue"], gs.mixtures.allelic_expression(sites).to_frame()["pvalue"])
