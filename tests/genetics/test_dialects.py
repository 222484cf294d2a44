import contextlib
import gzip
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats as distributions

from genestats.core import ColumnError, FileFormatError, GenestatsError, InputError
from genestats.genetics import SummaryStats, read_sumstats
from genestats.genetics.sumstats.checks import find_pvalue_mismatch, repair_pvalue_mismatch

REGENIE = """CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA SE CHISQ LOG10P
1 100 rs1 A G 0.2 900 ADD 0.5 0.01 2500 544.7
1 100 rs1 A G 0.2 900 DOM 0.1 0.01 100 22.8
2 150 rs2 C T 0.4 900 ADD -0.1 0.1 1 0.4985
23 200 rs3 TC T 0.1 900 ADD 0.2 0.1 4 1.342
23 900 . A C 0.1 900 ADD NA NA NA NA
"""


@pytest.fixture
def read(tmp_path):
    def run(text, **options):
        (tmp_path / "stats.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_sumstats(tmp_path / "stats.txt", **options)

    return run


@pytest.fixture(params=["whole", "streamed"])
def either_way(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr("genestats.io.text.BLOCK_BYTES", 150)


@pytest.mark.parametrize(
    ("name", "variant", "position", "alleles", "frequency", "beta", "pvalue", "scale"),
    [
        ("bolt_lmm.tsv", "rs4912139", 20000475, "G C", 0.325411, 0.00147184, 0.45, ""),
        ("decode.tsv", "chr1:23597:G:A", 23597, "G A", None, 0.0766, 0.872655, ""),
        ("finngen_r9.tsv", "rs2691328", 13668, "A G", 0.00586193, -0.379548, 0.831495, "log odds"),
        (
            "gwas_catalog_legacy_harmonised.tsv",
            "rs3020676",
            87333,
            "C G",
            0.2493,
            -0.07032,
            None,
            "",
        ),
        ("gwas_ssf_example.tsv", "1_869388_A_G", 869388, "A G", 0.997221, -0.016619, 0.1, ""),
        (
            "gwas_ssf_harmonised.tsv",
            "rs3128126",
            1026830,
            "G A",
            0.4573,
            0.0337379,
            0.000646772,
            "",
        ),
        (
            "metal_samplesize.tsv",
            "rs217377",
            None,
            "T C",
            None,
            1.121 / 6806**0.5,
            0.2625,
            "correlation",
        ),
        ("metal_stderr.tsv", "rs217377", None, "T C", None, 0.0122, 0.3841, ""),
        (
            "plink2_glm_logistic.tsv",
            "1:69897:T:C",
            69897,
            "T C",
            None,
            np.log(1.58002),
            0.0188466,
            "log odds",
        ),
        ("regenie_firth.txt", "1", 1, "1 2", 0.214575, 0.0775674, 10**-0.133163, ""),
        ("saige_legacy.txt", "rs4", 4, "C A", 0.01, -0.0705596, 0.926548, "log odds"),
        ("saige_v1.tsv", "rs4", 4, "A C", 0.99, 0.0665671, 0.933054, "log odds"),
        (
            "ukb_ppp.txt",
            "1:17641:G:A:imp:v1",
            17641,
            "A G",
            0.000845899,
            0.319378,
            10**-1.86381,
            "",
        ),
    ],
)
def test_published_files(
    reference, name, variant, position, alleles, frequency, beta, pvalue, scale
):
    stats = read_sumstats(reference / "mr" / "dialects" / name)
    row = stats.by_variant().loc[variant]
    assert f"{row['effect_allele']} {row['other_allele']}" == alleles
    assert (row.get("position_bp"), stats.scale) == (position, scale)
    assert row.get("effect_allele_frequency", -1) == pytest.approx(frequency or -1, rel=1e-3)
    assert (row["beta"], row["pvalue"]) == pytest.approx((beta, pvalue or row["pvalue"]), rel=1e-5)
    assert (find_pvalue_mismatch(stats).cause is None) == (name != "gwas_ssf_example.tsv")
    assert (stats.build == "GRCh38") == name.startswith(("ukb", "decode", "gwas_catalog"))


def test_a_dialect_is_recognised_whole(read):
    table = read(REGENIE).table
    assert table["variant_id"].tolist() == ["rs1", "rs2", "rs3", "X:900:A:C"]
    assert table.loc[0, ["effect_allele", "neg_log10_pvalue", "CHISQ"]].tolist() == [
        "G",
        544.7,
        2500,
    ]
    lookalike = "SNP Allele1 Allele2 BETA SE\nrs1 a g 0.1 0.05\n"
    with pytest.raises(ColumnError, match="programs disagree on which of 'Allele1', 'Allele2'"):
        read(lookalike)
    chosen = {"effect_allele": "Allele2", "other_allele": "Allele1"}
    assert read(lookalike, columns=chosen).table["effect_allele"].item() == "G"
    with pytest.raises(ColumnError, match="not in the dialect 'saige'"):
        read(REGENIE, dialect="saige")


def test_tiny_pvalues_and_missing_standard_errors(read):
    table = read("snp,ea,oa,maf,beta,p\nrs1,A,-,0.1,0.5,1e-400\nrs2,A,G,0.1,-0.196,0.05\n").table
    assert table["neg_log10_pvalue"][0] == 400 and table["other_allele"][0] == "-"
    assert table["se"][1] == pytest.approx(0.1, rel=1e-4)
    assert "effect_allele_frequency" not in table
    assert read("snp,beta,se,p\nrs1,5,0.1,0\n").table["neg_log10_pvalue"].item() == pytest.approx(
        544.66, abs=0.01
    )


def test_the_build_comes_from_the_metadata_file(read, tmp_path):
    (tmp_path / "stats.txt-meta.yaml").write_text("gwas_id: x\ngenome_assembly: GRCh37\n")
    assert read(REGENIE).build == "GRCh37"


@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
def test_regions_and_variants(read, either_way, separator):
    text = REGENIE.replace(" ", separator).replace("\n", "\r\n")
    data = gzip.compress(
        ("##a comment\r\n" + (text.replace("0.", "0,") if separator == ";" else text)).encode()
    )
    assert read(data, region="chrX:200-899").table["variant_id"].tolist() == ["rs3"]
    assert read(data, variants=["rs2", "rs9"]).table["beta"].tolist() == [-0.1]
    with pytest.raises(InputError, match="no variants in 7"):
        read(data, region="7")
    with pytest.raises(FileFormatError, match="truncated"):
        read(data[:-20], region="1")
    with pytest.raises(ColumnError, match="no chromosomes and positions"):
        read("snp beta se\nrs1 1 1\n", region="1")


def test_gwas_vcf(read, either_way):
    text = (
        "##fileformat=VCFv4.2\n##contig=<ID=1,assembly=HG19/GRCh37>\n"
        + "##note=<a, b>\n" * 300
        + "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tieu-a-2\n"
        "1\t100\trs1\tA\tG\t.\tPASS\tAF=0.2\tES:SE:LP:AF:SS:ID\t0.5:0.01:544.7:0.2:900:rs1\n"
        "1\t200\trs2\tC\tT\t.\tPASS\t.\tES:SE:LP:ID\t-0.1:0.1:0.4985:rs2\n"
    )
    stats = read(text)
    assert (stats.build, stats.traits) == ("GRCh37", ["ieu-a-2"])
    assert stats.table.loc[0, ["effect_allele", "beta", "n"]].tolist() == ["G", 0.5, 900]
    assert read(text, region="1:150-250").table["beta"].tolist() == [-0.1]


@pytest.mark.parametrize("name", ["s.tsv.gz", "s.csv", "s.parquet", "s.xlsx"])
def test_what_was_written_reads_back(tmp_path, name):
    pytest.importorskip({"s.parquet": "pyarrow", "s.xlsx": "openpyxl"}.get(name, "gzip"))
    columns = {"trait": ["007", "=A1"], "variant_id": ["1", "NA"], "chrom": ["23", "X"]}
    columns |= {"position_bp": [5, 6], "beta": [1 / 3, np.nan], "se": 1e-3, "status": ["ok", "odd"]}
    stats = SummaryStats(table=pd.DataFrame(columns), scale="log rate", build="GRCg7b")
    stats.write(tmp_path / name)
    back = read_sumstats(tmp_path / name)
    assert (back.scale, back.build) == ("log rate", "GRCg7b")
    pd.testing.assert_frame_equal(back.table, stats.table, check_dtype=False)
    replace(stats, table=stats.table[:0]).write(tmp_path / "empty.tsv")
    assert len(read_sumstats(tmp_path / "empty.tsv")) == 0


def test_a_newer_version_is_refused(read):
    text = "variant_id,beta,se,scale,build,genestats_sumstats\nrs1,1,1,,,{}\n"
    assert read(text.format(1)).build is None
    with pytest.raises(FileFormatError, match=r"version 2 .* upgrade genestats"):
        read(text.format(2))


def test_damaged_files_raise_only_our_errors(read, either_way):
    rng = np.random.default_rng(0)
    pieces = [b"", b" ", b"\n", b'"', b"NA", b"-", b"inf", b"\xff", b"1e999", b"\0", b"\t", b"#"]
    for trial in range(60):
        data = REGENIE.encode()
        for start in rng.integers(len(data), size=2):
            data = (
                data[:start] + pieces[rng.integers(len(pieces))] + data[start + rng.integers(9) :]
            )
        with contextlib.suppress(GenestatsError):
            assert len(read(data, region=[None, "23"][trial % 2])) > 0


def honest(n=300, df=np.inf):
    rng = np.random.default_rng(0)
    beta, se = rng.normal(0, 0.15, n), rng.uniform(0.01, 0.03, n)
    pvalue = 2 * distributions.t.sf(np.abs(beta / se), df)
    return pd.DataFrame(
        {"variant_id": np.arange(n).astype(str), "beta": beta, "se": se, "pvalue": pvalue}
    )


@pytest.mark.parametrize(
    "table", [honest(), honest().round({"beta": 2, "se": 2}), honest(df=30).assign(n=40)]
)
def test_honest_pvalues_are_left_alone(table):
    stats = SummaryStats(table=table)
    assert repair_pvalue_mismatch(stats, find_pvalue_mismatch(stats)) is stats


@pytest.mark.parametrize(
    ("cause", "change"),
    [
        ("variance", {"se": honest()["se"] ** 2}),
        ("odds_ratio", {"beta": np.exp(honest()["beta"])}),
        ("unknown", {"beta": honest()["beta"].where(np.arange(300) != 299, 9)}),
    ],
)
def test_mismatches_are_explained_and_repaired(cause, change):
    stats = SummaryStats(table=honest().assign(**change))
    mismatch = find_pvalue_mismatch(stats)
    repaired = repair_pvalue_mismatch(stats, mismatch).table[["beta", "se"]]
    assert mismatch.cause == cause
    assert_allclose(repaired, honest()[["beta", "se"]][: 299 if cause == "unknown" else 300])
