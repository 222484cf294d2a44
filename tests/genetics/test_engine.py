"""Streamed genotypes, and the association kernel."""

import os
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import genestats as gs
from genestats.core import FileFormatError, InputError
from genestats.genetics import Genotypes, open_genotypes
from genestats.genetics.association import linear
from genestats.genetics.association.linear import least_squares, score_block
from genestats.genetics.genotypes import reader, sites
from genestats.genetics.genotypes.file import as_genotype_file, parts_of, read_block


def cohort(n=37, m=90, seed=0):
    rng = np.random.default_rng(seed)
    dosage = rng.binomial(2, rng.uniform(0.02, 0.9, m), (n, m)).astype(float)
    dosage[rng.random((n, m)) < 0.05] = np.nan
    variants = {"variant_id": [f"v{j}" for j in range(m)], "chrom": 1 + np.arange(m) * 2 // m}
    variants |= {"position_bp": 10 * np.arange(1, m + 1), "effect_allele": "T", "other_allele": "C"}
    samples = [f"p{i}" for i in range(n)]
    return Genotypes(dosage=dosage, samples=samples, variants=pd.DataFrame(variants))


def write(genotypes, folder, form):
    genotypes.write_plink(folder / "g")
    calls = np.nan_to_num(genotypes.dosage.T, nan=3).astype(int)
    if form == "pgen":
        library = pytest.importorskip("pgenlib")
        with library.PgenWriter(bytes(folder / "g.pgen"), *calls.shape[::-1], False) as writer:
            writer.append_biallelic_batch(
                np.ascontiguousarray(np.where(calls == 3, -9, calls), "i1")
            )
    elif form == "bgen":
        library, table = pytest.importorskip("bgen"), np.r_[np.eye(3), np.full((1, 3), np.nan)]
        with library.BgenWriter(folder / "g.bgen", calls.shape[1], list(genotypes.samples)) as out:
            for v, row in zip(genotypes.variants.itertuples(), calls, strict=True):
                out.add_variant("x", v.variant_id, v.chrom, v.position_bp, ["C", "T"], table[row])
    elif form != "bed":
        text = np.array(["0/0", "0|1", "1/1", "./."])[calls]
        lines = ["##fileformat=VCFv4.2", "##contig=<ID=1,length=12000000>", "##contig=<ID=2>"]
        lines += ['##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">']
        lines += [
            "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *genotypes.samples])
        ]
        for v, row in zip(genotypes.variants.itertuples(), text, strict=True):
            lines += [
                "\t".join([f"{v.chrom}\t{v.position_bp}\t{v.variant_id}\tC\tT\t.\t.\t.\tGT", *row])
            ]
        (folder / "g.vcf").write_text("\n".join(lines) + "\n")
        if form == "vcf.gz":
            pytest.importorskip("pysam").tabix_index(str(folder / "g.vcf"), preset="vcf")
        if form == "bcf":
            pytest.importorskip("cyvcf2")
            tools = pytest.importorskip("pysam.bcftools")
            target = str(folder / "g.bcf")
            tools.view("-Ob", "-o", target, str(folder / "g.vcf"), catch_stdout=False)
            tools.index(target)
    return folder / f"g.{form}"


@pytest.mark.parametrize("form", ["bed", "pgen", "vcf", "vcf.gz", "bcf", "bgen"])
def test_every_format_streams_the_same(tmp_path, form, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK_CALLS", 37 * 11)
    monkeypatch.setattr(sites, "_PAGE", 16)
    genotypes = cohort()
    right, file = genotypes.to_frame(), open_genotypes(write(genotypes, tmp_path, form))
    assert_array_equal(np.hstack([block.dosage for block in file.blocks()]), right)
    for region, columns in (("1:100-300", slice(9, 30)), ("chr2", slice(45, 90))):
        pd.testing.assert_frame_equal(file.read(region).to_frame(), right.iloc[:, columns])
    some = pickle.loads(pickle.dumps(file.select(samples=["p30", "p2", "p36"])))
    found = some.read(variants=["v80", "v3", "none"]).to_frame()
    pd.testing.assert_frame_equal(found, right.loc[["p30", "p2", "p36"], ["v3", "v80"]])
    parts = [read_block(file, part).dosages() for part in parts_of(file, 25)]
    assert_array_equal(np.concatenate(parts).T, right)


def test_filters_use_the_chosen_samples(tmp_path):
    genotypes = cohort()
    chosen = genotypes.to_frame()[:20]
    keep = ((chosen.mean() - 1).abs() <= 0.7 + 1e-6) & (chosen.isna().mean() <= 0.05)
    options = {"samples": chosen.index, "min_maf": 0.15, "max_missing": 0.05}
    found = open_genotypes(write(genotypes, tmp_path, "bed"), **options).read()
    assert found.variants["variant_id"].tolist() == chosen.columns[keep].tolist()
    assert found.findings.get("variants_filtered").evidence["n"] == (~keep).sum() > 0


@pytest.mark.parametrize("form", ["bed", "pgen", "bgen", "vcf.gz"])
def test_a_truncated_file_is_an_error(tmp_path, form):
    path = write(cohort(m=300), tmp_path, form)
    os.truncate(path, path.stat().st_size * 2 // 3)
    with pytest.raises(FileFormatError, match="truncated|damaged"):
        open_genotypes(path).read()


def test_nothing_is_read_until_asked_and_absent_samples_are_named(tmp_path):
    path = write(cohort(), tmp_path, "bed")
    with pytest.raises(InputError, match="No genotypes for the samples 'nobody'"):
        open_genotypes(path, samples=["p1", "nobody"])
    path.with_suffix(".bim").write_text("not a bim")
    assert len(open_genotypes(path).samples) == 37


def test_our_bed_is_what_another_reader_reads_and_the_oldest_layout_too(tmp_path):
    library, genotypes = pytest.importorskip("bed_reader"), cohort()
    path = write(genotypes, tmp_path, "bed")
    assert_array_equal(library.open_bed(path).read(), genotypes.dosage)
    library.to_bed(tmp_path / "t.bed", genotypes.dosage.T)
    path.write_bytes(b"l\x1b\x00" + (tmp_path / "t.bed").read_bytes()[3:])
    assert_array_equal(open_genotypes(path).read().dosage, genotypes.dosage)


@pytest.mark.parametrize("name", ["8bits", "3bits", "16bits.zstd", "v11"])
def test_the_examples_of_the_bgen_format(reference, name):
    pytest.importorskip("bgen")
    folder = reference / "gwas" / "bgen"
    path, samples = folder / f"example.{name}.bgen", folder / "example.sample"
    found = open_genotypes(path, sample_file=samples if name == "v11" else None).read()
    right = pd.read_csv(folder / "dosages.tsv.gz", sep="\t")
    right = right[right["file"] == path.name].iloc[:, -500:]
    assert_allclose(found.dosage.T[:20], right, atol=7e-5 if name == "v11" else 1e-6)
    assert found.dosage.shape == (500, 199) and found.samples[0] == "sample_001"


def test_bgen_ploidy_and_alleles(reference):
    pytest.importorskip("bgen")
    found = open_genotypes(reference / "gwas" / "bgen" / "complex.bgen").read()
    assert found.to_frame()["V2"].tolist() == [0, 0, 0, 2]
    assert {"multiallelic", "haploid_calls", "polyploid_calls"} <= set(found.findings.codes)


@given(n=st.integers(8, 70), seed=st.integers(0, 99), hard=st.booleans(), weighted=st.booleans())
def test_the_kernel_equals_least_squares(n, seed, hard, weighted):
    genotypes, rng = cohort(n, 4, seed), np.random.default_rng(seed)
    genotypes = genotypes if hard else replace(genotypes, dosage=0.9 * genotypes.dosage)
    root = rng.uniform(0.5, 2, n) if weighted else np.ones(n)
    design, y = np.c_[root, rng.normal(size=n)], rng.normal(size=(n, 2))
    basis = np.linalg.qr(design)[0]
    y -= basis @ (basis.T @ y)
    block = read_block(as_genotype_file(genotypes))
    products, information, _ = score_block(block, basis, y, root if weighted else None)
    beta, se = least_squares(products, information[:, None], (y**2).sum(axis=0), n - 3)
    assert block.is_packed == hard or not np.nansum(genotypes.dosage)
    for at, (_, g) in enumerate(genotypes.to_frame().astype(float).items()):
        if g.nunique() < 2:
            assert np.isnan(beta[at]).all()
        else:
            fit = gs.stats.fit_glm(y[:, 1], np.c_[design, root * g.fillna(g.mean())])
            assert_allclose([beta[at, 1], se[at, 1]], [fit.estimate.iloc[2], fit.se.iloc[2]], 1e-7)


@pytest.mark.parametrize("weighted", [False, True])
def test_table_look_up_equals_the_matrix_product(weighted):
    block, rng = read_block(as_genotype_file(cohort(131, 2100))), np.random.default_rng(0)
    matrix, weights = rng.normal(size=(131, 7)), rng.random(131) if weighted else None
    both = (each(block, matrix, weights) for each in (linear._by_tables, linear._by_blas))
    for found, right in zip(*both, strict=True):
        assert_allclose(found, right, atol=1e-11)
