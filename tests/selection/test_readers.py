import contextlib
import gzip
import io

import numpy as np
import pandas as pd
import pytest

from genestats import selection
from genestats.core import GenestatsError, GenestatsWarning, InputError
from genestats.selection import read_counts, read_sync, read_vcf

LONG = """locus,chr,pos,REF,ALT,generation,alt_reads,ref_reads,seq_error
007,2,10,C,T,20,9,1,0.02
7,2,30,G,A,0,4,6,0.01
007,2,10,C,T,0,2,8,0.01
7,2,30,G,A,10,NA,NA,NA
7,2,30,G,A,20,3,9,0.03
"""
WIDE = """snp\tk_F0_a\tn_F0_a\tk_F9_a\tn_F9_a\tk_F0_b\tn_F0_b
x\t1\t9\t5\t8\t2\t7
y\t0\t3\t1\t4\t6\t6
"""
SYNC = """#chr\tpos\tref\tp1\tp2
2L\t5\tA\t8:2:0:0:0:0\t3:7:0:0:1:0
2L\t6\tC\t0:0:9:0:0:0\t0:0:9:0:0:0
2L\t7\tg\t0:0:9:1:0:0\t.:.:.:.:.:.
X\t9\tN\t1:5:0:4:0:0\t1:5:0:3:0:0
"""
HEADER = """##fileformat=VCFv4.2
##contig=<ID=1>
##INFO=<ID=AA,Number=1,Type=String,Description="Ancestral">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="Depths">
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\tc\td
"""
SITES = """1\t5\trs1\tC\tT\t.\t.\tAA=t|||\tGT:AD\t0/1:3,4\t1:0,2\t./.:.\t1|1:1,9
1\t6\t.\tC\tT,G\t.\t.\t.\tGT:AD\t0/1:1,1,0\t1:0,1,0\t0/2:1,0,1\t1/1:0,1,0
1\t7\t.\tG\tA\t.\t.\t.\tGT:AD\t0/0:5,0\t0:1,0\t1/1:0,3\t0/0:2,0
"""
DATES = pd.DataFrame({"sample_id": list("cbaz"), "years_bp": [1000, 3000, 3010, 50]})


@pytest.fixture
def saved(tmp_path):
    def save(text, name="counts.txt"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.fixture
def vcf(saved):
    pytest.importorskip("cyvcf2")
    return saved(HEADER + SITES, "calls.vcf")


def test_a_long_table(saved):
    data = read_counts(saved(LONG))
    assert data.variants.loc["007"].tolist() == ["2", 10, "T", "C"]
    assert data.generations.tolist() == [0, 10, 20]
    assert data.counts.tolist() == [[2, 4], [0, 0], [9, 3]]
    assert data.totals.tolist() == [[10, 10], [0, 0], [10, 12]]
    assert data.error_rate.focal_to_other[2].tolist() == [0.02, 0.03]
    pd.testing.assert_frame_equal(read_counts(data.to_frame()).to_frame(), data.to_frame())


def test_a_wide_table_with_replicates(saved):
    data = read_counts(saved(WIDE))
    assert (data.generations.tolist(), data.replicates.tolist()) == ([0, 0, 9], list("aba"))
    assert (data.counts[:, 0].tolist(), data.totals[:, 1].tolist()) == ([1, 2, 5], [3, 6, 4])


@pytest.mark.parametrize("text", [LONG, WIDE])
def test_a_file_read_in_pieces_gives_the_same(text, saved, tmp_path, monkeypatch):
    whole = read_counts(saved(text)).to_frame()
    (tmp_path / "big.gz").write_bytes(gzip.compress(text.encode()))
    monkeypatch.setattr("genestats.io.text.BLOCK_BYTES", text.index("\n") + 5)
    pd.testing.assert_frame_equal(read_counts(tmp_path / "big.gz").to_frame(), whole)


def test_rows_of_one_date_are_separate_samples():
    frame = pd.DataFrame({"generation": [0, 5, 0], "k": [1, 2, 3], "n": 9, "error": [0, 0, 0.1]})
    with pytest.warns(GenestatsWarning, match="separate samples"):
        data = read_counts(frame)
    assert data.counts.ravel().tolist() == [1, 3, 2]
    assert data.error_rate[0].ravel().tolist() == [0, 0.1, 0]


@pytest.mark.parametrize("dates", [{"years_bp": [3000, 2000]}, {"year": [-1050, -50]}])
def test_dates_become_generations(dates):
    data = read_counts(pd.DataFrame({**dates, "k": [1, 5], "n": 9}), years_per_generation=25)
    assert (data.generations.tolist(), data.counts.ravel().tolist()) == ([0, 40], [1, 5])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"generation": [0, 5], "n": [9, 4]}, "data row 2: the count 5 is above its total, 4"),
        ({"generation": [0, 5], "year": [-100, -300]}, "Time runs the wrong way"),
        ({"generation": [0, 5], "years_bp": [100, 300]}, "Time runs the wrong way"),
        ({"generations_ago": [0, 5]}, "counts back from the present"),
        ({"year": [-300, -100]}, "gives years, not generations"),
        ({"generation": [700, 900], "year": [700, 900]}, "same years as generations"),
        ({"when": [0, 5]}, "no column for 'generation'"),
        ({"generation": [0, 5], "error_rate": [0.1, None]}, "error_rate is missing"),
        ({"generation": [0, 5], "focal_to_other": 0.1}, "or else both"),
        ({"generation": [0, 5], "alt": ["A", "T"]}, "more than one effect_allele"),
        ({"k_0": 1, "k_5": 2, "n_0": 9, "n_7": 9}, "'k_5', 'n_7' needs its count or total"),
        ({"k_0": 1, "k_5": 2, "n_0": 9, "n_5": 9, "snp": "x"}, "repeats the locus 'x'"),
    ],
)
def test_a_bad_table_is_explained(columns, message):
    with pytest.raises(InputError, match=message):
        read_counts(pd.DataFrame({"k": [1, 5], "n": 9} | columns))


def test_a_sync_file(saved):
    data = read_sync(saved(SYNC), [0, 10], pool_chromosomes=100)
    alleles = data.variants["other_allele"] + data.variants["effect_allele"]
    assert alleles.to_dict() == {"2L:5": "AT", "2L:7": "GC", "X:9": "TG"}
    assert (data.counts.tolist(), data.totals.tolist()) == (
        [[2, 9, 4], [7, 0, 3]],
        [[10, 10, 9], [10, 0, 8]],
    )
    assert data.findings.codes == ["monomorphic", "third_allele"]
    chunks = list(selection.stream_sync(saved(SYNC), [0, 10], chunk_size=1))
    assert np.array_equal(np.hstack([chunk.counts for chunk in chunks]), data.counts)
    with pytest.raises(InputError, match="line 2 has 2 pools, but 3 generations"):
        read_sync(saved(SYNC), [0, 10, 20])
    with pytest.raises(InputError, match="line 5 is not"):
        read_sync(saved(SYNC[:-6]), [0, 10])


@pytest.mark.parametrize(
    ("calls", "counts", "totals"),
    [
        ("auto", [[2, 0], [0, 2]], [[3, 3], [0, 2]]),
        ("pseudo_haploid", [[1, 0], [0, 1]], [[1, 2], [0, 1]]),
        ("reads", [[6, 0], [0, 3]], [[9, 6], [0, 3]]),
    ],
)
def test_a_vcf(vcf, calls, counts, totals):
    data = read_vcf(vcf, DATES, calls=calls, years_per_generation=25)
    assert (data.generations.tolist(), data.counts.tolist(), data.totals.tolist()) == (
        [0, 80],
        counts,
        totals,
    )
    assert list(data.variants.index) == ["rs1", "1:7:G:A"]
    assert data.variants["outgroup_allele"].iloc[0] == "T"
    assert {"multiallelic", "undated_samples", "absent_samples"} <= set(data.findings.codes)
    assert ("heterozygous_calls" in data.findings) == (calls == "pseudo_haploid")


def test_pseudo_haploid_samples_are_found_among_diploid_ones(vcf):
    rows = [f"1\t{i + 1}\t.\tC\tT\t.\t.\t.\tGT\t1/1\t0/0\t0/1\t0/1\n" for i in range(30)]
    vcf.write_text(HEADER + "".join(rows))
    data = read_vcf(vcf, pd.DataFrame({"sample": list("abcd"), "generation": [0, 0, 9, 9]}))
    assert data.totals[:, 0].tolist() == [2, 4]
    assert data.findings.get("pseudo_haploid").evidence == {"n": 2}


def test_a_vcf_must_be_a_local_file_with_dated_samples(vcf, saved, tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        selection.stream_vcf(tmp_path / "absent.vcf", DATES)
    with pytest.raises(InputError, match="not a VCF"):
        selection.stream_vcf(saved(SYNC), DATES)
    with pytest.raises(InputError, match="how the names are spelled"):
        selection.stream_vcf(vcf, DATES.assign(sample_id=list("wxyz")), years_per_generation=25)


@pytest.mark.parametrize("text", [LONG, WIDE, SYNC, SITES], ids=["long", "wide", "sync", "vcf"])
def test_damaged_files_raise_only_our_errors(text, saved):
    read, prefix = {SYNC: lambda path: read_sync(path, [0, 9])}.get(text, read_counts), ""
    if text is SITES:
        pytest.importorskip("cyvcf2")
        read, prefix = lambda path: read_vcf(path, DATES, years_per_generation=25), HEADER
    rng, n_read = np.random.default_rng(0), 0
    for _ in range(40):
        at, junk = rng.integers(len(text)), rng.choice([*'\n\t,:."-09xé', "", "1e30", "9" * 25])
        with contextlib.suppress(GenestatsError):
            n_read += (
                read(saved(prefix + text[:at] + junk + text[at + rng.integers(3) :])).n_loci > 0
            )
    assert 0 < n_read < 40


def scan_command(cli, *arguments):
    run = cli("selection", "scan", *arguments, "--ploidy", 2)
    assert run.status == 0, run.err
    return pd.read_csv(
        io.StringIO(run.out), sep="\t", dtype={"variant_id": str}, index_col=0
    ), run.err


def test_the_command_scans_a_table(cli, saved, tmp_path):
    schedule = saved("gen_start,gen_end,N\n1,9,50\n10,20,90\n", "sizes.csv")
    files = ["--plot", tmp_path / "scan.png", "--sumstats", tmp_path / "stats.tsv"]
    table, notes = scan_command(
        cli, saved(LONG), "--population-size", schedule, "--instrument-error", 0.01, *files
    )
    data = selection.split_error_rate(read_counts(saved(LONG)), instrument_error=0.01)
    wanted = selection.scan(data, population_size={0: 50, 10: 90}, ploidy=2)
    assert table["estimate"].to_dict() == pytest.approx(wanted.estimate.to_dict())
    assert "1, 1+hs, 1+s" in notes
    assert (tmp_path / "scan.png").stat().st_size > 1000
    assert "beta" in (tmp_path / "stats.tsv").read_text()


def test_the_command_scans_pools(cli, saved):
    options = ["--generations", "0,10", "--pool-chromosomes", "30,40", "--error-rate", 0.01]
    table, _ = scan_command(cli, saved(SYNC, "a.sync"), "--population-size", 50, *options)
    model = {"population_size": 50, "ploidy": 2, "pool_chromosomes": [30, 40], "error_rate": 0.01}
    wanted = selection.fit([2, 7], 10, [0, 10], **model)
    assert table.loc["2L:5", "estimate"] == pytest.approx(wanted.estimate, abs=1e-3)


def test_the_command_polarises_a_vcf(cli, vcf, saved):
    dates = ["--samples", saved(DATES.to_csv(index=False)), "--years-per-generation", 100]
    table, notes = scan_command(cli, vcf, "--population-size", 50, "--polarise", *dates)
    assert table["effect_allele"].to_dict() == {"rs1": "C"}
    assert "Left out '1:7:G:A'" in notes


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.sync", [], "give them with --generations"),
        ("a.sync", ["--generations", "0,x"], "numbers only"),
        ("a.vcf", [], "give them with --samples"),
        ("a.tsv", ["--calls", "reads"], "--calls does not apply to a table"),
    ],
)
def test_the_command_explains_bad_options(cli, saved, name, options, message):
    run = cli(
        "selection", "scan", saved(SYNC, name), "--population-size", 50, "--ploidy", 2, *options
    )
    assert (run.status, run.out) == (2, "")
    assert message in run.err
