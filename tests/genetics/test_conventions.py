"""Alleles, scales, units and chromosome numbers come from each format's own rules."""

import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import genestats as gs
from genestats.core import FileFormatError, InputError

VCF_COLUMNS = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT"
SSF = "chromosome base_pair_location effect_allele other_allele beta standard_error"
SSF += " effect_allele_frequency p_value"


def tabs(path, *rows):
    path.write_text("".join(row.replace(" ", "\t") + "\n" for row in rows))
    return path


def vcf(path, *records, samples="a b c"):
    """Each record is a chromosome, a position, FORMAT and the samples' cells."""
    parts = (record.split(" ", 2) for record in records)
    rows = (f"{chrom} {at} v{at} C T . . . {cells}" for chrom, at, cells in parts)
    return tabs(path, "##fileformat=VCFv4.3", f"{VCF_COLUMNS} {samples}", *rows)


def fileset(prefix, dosage, chroms):
    tabs(prefix.with_suffix(".bim"), *(f"{c} v{j} 0 {j + 1} T C" for j, c in enumerate(chroms)))
    tabs(prefix.with_suffix(".fam"), *(f"f p{i} 0 0 0 -9" for i in range(len(dosage))))
    codes = np.choose(dosage.T, [3, 2, 0]).reshape(len(chroms), -1, 4) << [0, 2, 4, 6]
    prefix.with_suffix(".bed").write_bytes(b"l\x1b\x01" + codes.sum(2).astype("u1").tobytes())
    return prefix.with_suffix(".bed")


@pytest.mark.parametrize(
    ("rows", "column", "right"),
    [
        (["SNP Chr Position_(kb) beta se", "rs1 2 1250.5 1 0.5"], "position_bp", 1_250_500),
        (["SNP Chr Pos_(Mb) beta se", "rs1 2 0.75 1 0.5"], "position_bp", 750_000),
        (["SNP beta se -log10(P)", "rs1 0.03 0.03 0.4985"], "pvalue", 0.3173),
        (["SNP beta se EAF_(%)", "rs1 1 0.5 0.7"], "effect_allele_frequency", 0.007),
        (["SNP EA OA OR L95 U95", "rs1 A C 2 1.3514 2.9598"], "se", 0.2),
        (["SNP A1 A2 Z mtag_beta mtag_se mtag_z mtag_pval", "v A C 1 .6 .2 3 .0027"], "se", 0.2),
        (["SNP beta se P", "rs1 1 0.5 <0.05"], "beta", 1),
    ],
)
def test_a_column_has_the_scale_that_its_name_gives(tmp_path, rows, column, right):
    table = gs.genetics.read_sumstats(tabs(tmp_path / "s.tsv", *rows)).table
    assert table[column].item() == pytest.approx(right, rel=1e-3)


def test_regenie_htp_effects_of_a_binary_trait_are_odds_ratios(tmp_path):
    head = "Name Chr Pos Ref Alt Trait Cohort Model Effect LCI_Effect UCI_Effect Pval AAF Num_Cases"
    row = "v 3 9 C T t c ADD-WGR-FIRTH 2 1.3514 2.9598 0.00053 0.1 50 950 REGENIE_SE=0.2"
    table = gs.genetics.read_sumstats(tabs(tmp_path / "s", f"{head} Num_Controls Info", row)).table
    assert table.loc[0, ["beta", "se"]].tolist() == pytest.approx([np.log(2), 0.2], rel=1e-3)
    assert table.loc[0, "effect_allele"] == "T"


def test_plink_rows_of_covariates_are_not_variants(tmp_path):
    rows = ["CHR SNP BP A1 TEST NMISS BETA STAT P", "4 v 9 T ADD 800 0.3 3 0.0028"]
    path = tabs(tmp_path / "s.assoc.linear", *rows, "4 v 9 T SEX 800 5 8 4e-15")
    assert gs.genetics.read_sumstats(path).table["beta"].tolist() == [0.3]


@pytest.mark.parametrize(
    ("head", "row", "numbers", "names"),
    [
        (SSF, "{} 9 A C 1 .5 .2 .0455", [23, 24, 25], ["X", "Y", "MT"]),
        ("CHR SNP BP A1 TEST NMISS BETA STAT P", "{0} v{0} 9 T ADD 800 1 2 .046", [23, 26],
         ["X", "MT"]),
        ("CHR SNP BP A1 TEST NMISS BETA STAT P", "{0} v{0} 9 T ADD 800 1 2 .046", [23, 29],
         ["23", "29"]),
    ],
)  # fmt: skip
def test_numbers_past_22_follow_the_format_and_the_species(tmp_path, head, row, numbers, names):
    path = tabs(tmp_path / "s.tsv", head, *map(row.format, numbers))
    assert gs.genetics.read_sumstats(path).table["chrom"].tolist() == names


def test_zero_based_ssf_positions_gain_one(tmp_path):
    path = tabs(tmp_path / "s.tsv", SSF, "5 41 A C 1 .5 .2 .0455")
    (tmp_path / "s.tsv-meta.yaml").write_text("coordinate_system: '0-based'  # as BED\n")
    assert gs.genetics.read_sumstats(path).table["position_bp"].item() == 42


def test_any_of_a_variants_rsids_finds_it(tmp_path):
    head = "#chrom pos ref alt rsids pval beta sebeta af_alt"
    path = tabs(tmp_path / "s", head, "1 5 A C rs7,rs8 .0455 1 .5 .1", "1 6 A C rs9 1 0 .5 .1")
    assert gs.genetics.read_sumstats(path, variants=["rs8"]).table["beta"].tolist() == [1]


def test_gwas_vcf_1_2_has_its_ids_in_info(tmp_path):
    row = "2 7 . G A . PASS RSID=rs5 ES:SE:LP:NS 1:0.5:1.342:1234"
    path = tabs(tmp_path / "s.vcf", "##fileformat=VCFv4.2", f"{VCF_COLUMNS} bmi", row)
    found = gs.genetics.read_sumstats(path).table.loc[0, ["variant_id", "effect_allele", "n"]]
    assert found.tolist() == ["rs5", "A", 1234]


@pytest.mark.parametrize(
    ("record", "right"),
    [
        ("1 5 GT:DS 0/1:1.25 1/1 ./.", [1.25, 2, np.nan]),
        ("1 5 GP 0,1,0 0.5,0.5,0 0,0.25,0.75", [1, 0.5, 1.75]),
        ("1 5 DP:GT 3:0|1 4:1|1 0:.", [1, 2, np.nan]),
        ("X 5 GT 0 1 1/0", [0, 2, 1]),
    ],
)
def test_vcf_dosages(tmp_path, record, right):
    found = gs.genetics.read_genotypes(vcf(tmp_path / "g.vcf", record)).dosage[:, 0]
    np.testing.assert_array_equal(found, right)


def test_a_haploid_call_can_count_once(tmp_path):
    path = vcf(tmp_path / "g.vcf", "X 5 GT 0 1 1/1")
    assert gs.genetics.read_genotypes(path, haploid_dosage=1).dosage[:, 0].tolist() == [0, 1, 2]


CALLS = ["0|0", "0/1", "1|0", "1/1", "./.", "./1", ".", "0", "1"]


@given(st.lists(st.lists(st.sampled_from(CALLS), min_size=3, max_size=3), min_size=1), st.data())
def test_the_vcf_kernel_equals_plain_python(tmp_path_factory, calls, data):
    keys, tail = data.draw(st.sampled_from([("GT", ""), ("GT:AD", ":10,2")]))
    rows = [f"1 {k + 1} {keys} " + " ".join(c + tail for c in row) for k, row in enumerate(calls)]
    right = [
        [np.nan if "." in c else c.count("1") * (2 if len(c) == 1 else 1) for c in row]
        for row in calls
    ]
    found = gs.genetics.read_genotypes(vcf(tmp_path_factory.mktemp("v") / "g.vcf", *rows))
    np.testing.assert_array_equal(found.dosage.T, right)


def test_a_record_with_a_sample_too_few_is_named(tmp_path):
    with pytest.raises(FileFormatError, match="1:8 has 2 samples, not 3"):
        gs.genetics.read_genotypes(vcf(tmp_path / "g.vcf", "1 5 GT 0 0 0", "1 8 GT 0/0 0/1"))


def test_plink_writes_x_as_23(tmp_path):
    path = fileset(tmp_path / "g", np.array([[0, 2], [1, 0], [2, 1], [0, 2]]), [22, 23])
    assert gs.genetics.read_genotypes(path, region="chrX").dosage.T.tolist() == [[2, 0, 1, 2]]


@pytest.mark.parametrize("keep_allele_order", [False, True])
def test_signs_of_a_plink_matrix_fit_the_alleles_reported(tmp_path, keep_allele_order):
    rng = np.random.default_rng(4)
    dosage = (rng.random((2, 80, 1)) + rng.normal(0, 0.2, (2, 80, 4)) < [0.2, 0.8, 0.3, 0.7]).sum(0)
    fileset(tmp_path / "g", dosage, [1] * 4)
    counted = dosage if keep_allele_order else dosage * np.sign(1 - dosage.mean(axis=0))
    np.savetxt(tmp_path / "g.ld", np.corrcoef(counted.T), "%.6f")
    ld = gs.genetics.read_ld(tmp_path / "g.ld", tmp_path / "g.bim")
    signs = np.where(ld.variants["effect_allele"] == "T", 1, -1)
    np.testing.assert_allclose(ld.r, np.corrcoef((dosage * signs).T), atol=1e-5)


def study(**changes):
    frame = {"variant_id": ["rs1", "rs2", "rs3", "rs4"], "chrom": "1", "se": 0.1}
    frame |= {"position_bp": [11, 150, 120, 900], "beta": [1.0, 2, 3, 4]}
    frame |= {"effect_allele": ["A", "A", "AT", "A"], "other_allele": ["C", "G", "A", "C"]}
    return pd.DataFrame(frame | changes)


@pytest.fixture
def chain(tmp_path):
    forward = "chain 9 chr1 1000 + 0 100 chr1 2000 + 500 600 1\n100\n\n"
    reverse = "chain 9 chr1 1000 + 100 200 chr2 3000 - 0 100 2\n100\n"
    (tmp_path / "hg19ToHg38.over.chain").write_text(forward + reverse)
    return tmp_path / "hg19ToHg38.over.chain"


def test_liftover_moves_variants_and_turns_their_alleles(chain):
    lifted = gs.genetics.liftover(gs.genetics.SummaryStats(table=study(), build="GRCh37"), chain)
    columns = ["variant_id", "chrom", "position_bp", "effect_allele", "other_allele", "beta"]
    assert lifted.table[columns].to_numpy().tolist() == [
        ["rs1", "1", 511, "A", "C", 1],
        ["rs2", "2", 2951, "T", "C", 2],
    ]
    lost = [each.evidence["why"] for each in lifted.findings if each.code == "not_lifted"]
    assert lifted.build == "hg38" and lost == ["unmapped", "reversed_indel"]


def test_liftover_refuses_a_chain_from_another_build(chain):
    with pytest.raises(InputError, match="starts from hg19"):
        gs.genetics.liftover(gs.genetics.SummaryStats(table=study(), build="GRCh38"), chain)


def test_an_insertion_is_not_paired_with_a_deletion(tmp_path):
    head, snp = "#chrom pos ref alt rsids af_alt beta sebeta", "2 70 C T rs3 0.2 0.6 0.05"
    x = tabs(tmp_path / "x", head, "2 40 G GCA rs1 0.3 0.4 0.05", snp)
    y = tabs(tmp_path / "y", head, "2 40 GCA G rs2 0.3 0.9 0.05", snp)
    assert gs.mr.harmonise(x, y, on="position").beta_y.tolist() == [0.6]


@pytest.fixture
def genome(tmp_path):
    rng = np.random.default_rng(0)
    frame = {"chrom": np.repeat([1, 2, 23], 500), "pos": np.tile(np.arange(1, 501) * 10, 3)}
    frame |= {"rsid": [f"rs{k}" for k in range(1500)], "beta": rng.normal(size=1500), "se": 1.0}
    gs.io.write_table(pd.DataFrame(frame), tmp_path / "all.tsv")
    return tmp_path / "all.tsv"


@pytest.mark.parametrize("region", ["2:100-200", "chrX:4990-9000", "1"])
@pytest.mark.parametrize("form", ["tbi", "csi", "stale", "parquet"])
def test_a_region_is_the_same_from_each_form(genome, region, form):
    whole, right = (gs.genetics.read_sumstats(genome, region=r) for r in (None, region))
    if form == "parquet":
        whole.write(path := genome.with_suffix(".parquet"))
    else:
        columns = {"seq_col": 0, "start_col": 1, "end_col": 1, "line_skip": 1}
        path = pytest.importorskip("pysam").tabix_index(str(genome), csi=form == "csi", **columns)
    if form == "stale":
        os.utime(f"{path}.tbi", (0, 0))
    found = gs.genetics.read_sumstats(path, region=region)
    pd.testing.assert_frame_equal(found.table, right.table)
    assert ("index_unused" in [each.code for each in found.findings]) == (form == "stale")


def test_a_vcf_region_goes_through_the_index(tmp_path):
    """The record outside the region cannot be parsed, so a read of the whole file would fail."""
    path = vcf(tmp_path / "g.vcf", "1 5 GT 0/0 0/1 1/1", "2 9 GT 1/1 0/1 0/0")
    path.write_text(path.read_text() + "3\t4\tbroken\n")
    columns = {"seq_col": 0, "start_col": 1, "end_col": 1}
    path = pytest.importorskip("pysam").tabix_index(str(path), **columns)
    assert gs.genetics.read_genotypes(path, region="2:9-9").dosage.T.tolist() == [[2, 1, 0]]
    with pytest.raises(FileFormatError):
        gs.genetics.read_genotypes(path)
