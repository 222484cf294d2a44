"""Harmonisation, batches and the command line."""

import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import genestats as gs
from genestats import genetics, mr
from genestats.core import InputError
from genestats.genetics import SummaryStats
from tests.mr.twins import swap_alleles

DATA = mr.simulate(ld=30, rng=1)
LD = DATA.ld_matrix()
X1, X2, Y = (
    DATA.sumstats(name).table.drop(columns="pleiotropic") for name in ("x1", "x2", "outcome")
)


def harmonise(x1=X1, x2=X2, y=Y, ld=LD, **options):
    return mr.harmonise(exposures={"x1": x1, "x2": x2}, outcome=y, ld=ld, **options)


@settings(max_examples=5)
@given(seed=st.integers(0, 1000))
def test_any_source_may_be_recoded_and_shuffled(seed):
    rng = np.random.default_rng(seed)
    tables = [swap_alleles(t, rng.random(30) < 0.5).iloc[rng.permutation(30)] for t in (X1, X2, Y)]
    swapped = rng.random(30) < 0.5
    signs = np.where(swapped, -1, 1)
    ld = genetics.LDMatrix(
        r=LD.r * np.outer(signs, signs), variants=swap_alleles(LD.variants, swapped)
    )
    data = harmonise(*tables, ld.select(rng.permutation(DATA.variants.index)))
    assert_allclose(mr.ivw(data).to_frame(), mr.ivw(DATA).to_frame())
    assert data.variants.index.equals(DATA.variants.index)


def test_a_palindromic_variant_is_settled_across_all_sources():
    def palindromic(table, frequency):
        table = table.copy()
        table.loc[0, ["effect_allele", "other_allele", "effect_allele_frequency"]] = (
            "A",
            "T",
            frequency,
        )
        return table

    ld = replace(LD, variants=palindromic(LD.variants, 0.2))
    sources = palindromic(X1, 0.2), palindromic(X2, 0.5), palindromic(Y, 0.8), ld
    data = harmonise(*sources)
    assert data.status.loc["rs1"].tolist() == [
        "ambiguous",
        "same",
        "ambiguous",
        "other_strand_swapped",
        "same",
    ]
    assert len(data) == 29 and "rs1" in data.findings.get("variants_ambiguous").message
    assert len(harmonise(*sources, palindromic="same_strand")) == 30


def test_statuses_and_extra_columns():
    data = harmonise(x2=X2[1:], y=Y.assign(info=0.9, beta=Y["beta"].where(Y.index != 5)))
    assert data.status.loc[["rs1", "rs6", "rs7"], "status"].tolist() == [
        "absent",
        "no_estimate",
        "ok",
    ]
    assert (data.variants["info_outcome"] == 0.9).all()


def test_a_table_of_several_traits_goes_in_as_it_is():
    both = SummaryStats(table=pd.concat([X2.assign(trait="x2"), X1.assign(trait="x1")]))
    assert_allclose(harmonise(both, both).beta_x, DATA.beta_x)
    assert mr.harmonise(both.for_trait("x2"), Y, LD).exposures == ("x2",)
    with pytest.raises(InputError, match=r"2 traits .*for_trait"):
        mr.harmonise(both, Y)


def test_matching_by_position():
    renamed = Y.assign(variant_id="1:" + Y["position_bp"].astype(str))
    with pytest.raises(InputError, match="share no variants.*'1:1000000'.*on='position'"):
        harmonise(y=renamed)
    assert_allclose(harmonise(y=renamed, on="position").beta_y, DATA.beta_y)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x2": pd.concat([X2, X2[3:4]])}, "Variant ids in x2 repeat: 'rs4'"),
        ({"y": Y.assign(se=Y["se"].where(Y.index != 2, 0))}, "0.0 in row 'rs3', column 'outcome'"),
        ({"x2": X2.assign(se=-X2["se"])}, "column 'x2'.*above zero"),
        ({"y": Y.drop(columns=["effect_allele", "other_allele"])}, "outcome has no effect alleles"),
        ({"ld": LD.r}, "does not say which alleles"),
        ({"ld": LD.to_frame()}, "does not say which allele"),
        ({"ld": replace(LD, r=np.abs(LD.r))}, "r squared"),
    ],
)
def test_bad_sources(changes, message):
    with pytest.raises(InputError, match=message):
        harmonise(**changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"y": Y.assign(position_bp=Y["position_bp"] + 64_000)},
        {"x1": SummaryStats(table=X1, build="hg19"), "y": SummaryStats(table=Y, build="GRCh38")},
    ],
)
def test_two_builds_match_by_id_and_alleles(changes):
    data = harmonise(**changes)
    assert_allclose(data.beta_y, DATA.beta_y)
    assert "builds_differ" in data.findings


def test_two_builds_do_not_match_by_position():
    sources = {"x1": SummaryStats(table=X1, build="hg19"), "y": SummaryStats(table=Y, build="hg38")}
    with pytest.raises(InputError, match="builds differ"):
        harmonise(**sources, on="position")


def test_doubts_are_reported():
    assert not any(finding.doubtful for finding in harmonise().findings)
    assert "pvalue_mismatch" in harmonise(y=Y.assign(se=Y["se"] ** 2)).findings
    assert "uneven_sample_size" in harmonise(y=Y.assign(n=np.linspace(5e4, 1e5, 30))).findings
    wrong = Y.assign(effect_allele_frequency=1 - Y["effect_allele_frequency"])
    assert harmonise(y=wrong).findings.get("frequency_mismatch").doubtful


OUTCOMES = {
    "plain": Y,
    "recoded": swap_alleles(Y, Y.index % 2 == 0)[::-1],
    "partial": Y[::2],
    "broken": Y.assign(se=0.0),
    "elsewhere": Y.assign(variant_id=Y["variant_id"] + "x"),
}
REGIONS = {
    "both": mr.Region({"x1": X1, "x2": X2}, LD),
    "null": mr.Region({"x1": X1.assign(se=9.0, pvalue=0.9, neg_log10_pvalue=0.05)}, LD),
}


def test_a_scan_is_the_single_fits_and_confines_failures(monkeypatch):
    calls, factorise = [], mr.data.factorise
    monkeypatch.setattr(mr.data, "factorise", lambda *a: calls.append(1) or factorise(*a))
    table = mr.scan(REGIONS, OUTCOMES).table.set_index(["region", "outcome"]).sort_index()
    assert len(calls) == 2  # one for each set of instruments
    for name in ("plain", "recoded", "partial"):
        fit = mr.ivw(mr.select_instruments(harmonise(y=OUTCOMES[name]))).to_frame()
        assert_allclose(table.loc[("both", name), fit.columns], fit)
    assert set(table.loc["null", "status"]) == {"not_identified"}
    assert "above zero" in table.loc[("both", "broken"), "message"].iloc[0]
    assert "share no variants" in table.loc[("both", "elsewhere"), "message"].iloc[0]
    assert table["qvalue"].notna().sum() == 6


def test_a_scan_on_an_executor_and_resumed(tmp_path):
    outcomes = SummaryStats(table=pd.concat([t.assign(trait=name) for name, t in OUTCOMES.items()]))
    options = {"method": "max_likelihood", "chunk_size": 2}
    plain = mr.scan(REGIONS, OUTCOMES, **options).table
    with ThreadPoolExecutor(2) as pool:
        for executor in (pool, None):
            table = mr.scan(
                REGIONS, outcomes, executor=executor, checkpoint=tmp_path / "parts", **options
            ).table
            pd.testing.assert_frame_equal(table, plain, check_dtype=False)
    with pytest.raises(InputError):
        mr.scan(REGIONS, outcomes, checkpoint=tmp_path / "parts", r2=0.5, **options)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in {"x1": X1, "x2": X2, "y": OUTCOMES["recoded"]}.items():
        gs.io.write_table(table, f"{name}.tsv.gz")
    LD.write("ld.npz")
    return [
        "mr",
        "fit",
        "--exposure",
        "x1.tsv.gz",
        "--exposure",
        "x2=x2.tsv.gz",
        "--outcome",
        "y.tsv.gz",
    ]


def printed(run):
    assert run.status == 0, run.err
    return pd.read_csv(io.StringIO(run.out), sep="\t")


def test_the_command(cli, files, tmp_path):
    extras = [
        "--status",
        "s.tsv",
        "--confidence-sets",
        "c.tsv",
        "--plot",
        "p.png",
        "--picture",
        "region",
    ]
    table = printed(
        cli(*files, "--ld", "ld.npz", "--sd", "x1=2", "--sd", "x2=1", "--method", "pc-gmm", *extras)
    )
    assert_allclose(
        table["estimate"], mr.pc_gmm(mr.rescale(mr.select_instruments(DATA), [2, 1])).estimate
    )
    assert [len(pd.read_csv(name, sep="\t")) for name in ("s.tsv", "c.tsv")] == [30, 2]
    assert (tmp_path / "p.png").stat().st_size > 5000
    run = cli(*files, "--ld", "x1.tsv.gz")
    assert run.status == 2 and run.err.startswith("error: ") and not run.out


def test_the_command_repairs_on_request(cli, files):
    worst = X1["neg_log10_pvalue"].idxmax() + 1
    gs.io.write_table(X1.assign(beta=X1["beta"].where(X1.index != worst, -X1["beta"])), "x1.tsv.gz")
    gs.io.write_table(Y.assign(se=Y["se"] ** 2), "y.tsv.gz")
    run = cli(*files, "--ld", "ld.npz", "--repair", "--threshold", "1", "--method", "ivw")
    assert f"'rs{worst + 1}'" in run.err and "square root of se" in run.err
    assert_allclose(printed(run)["estimate"], mr.ivw(DATA.drop([f"rs{worst + 1}"])).estimate)


def test_the_scan_command(cli, files, tmp_path):
    rows = [f"a,{x},{x}.tsv.gz,1:1000000-1040000,ld.npz" for x in ("x1", "x2")]
    (tmp_path / "plan.csv").write_text("\n".join(["region,exposure,file,span,ld", *rows]))
    table = printed(cli("mr", "scan", "plan.csv", "--outcome", "y.tsv.gz"))
    assert_allclose(table["estimate"], mr.ivw(mr.select_instruments(harmonise(X1[:21]))).estimate)


def test_the_solver_takes_wide_measurements_and_any_allele_names(tmp_path):
    folder = gs.solvers.simulate("cis-mvmr", tmp_path, seed=2) / "data_files"
    answer = gs.solve("cis-mvmr", folder).answer
    path = folder / "protein_measurements.tsv.gz"
    rows = pd.read_csv(path, sep="\t").drop_duplicates()
    protein, *_, sample = rows.columns
    wide = rows.pivot(
        index=[sample, "batch", "control_cv"], columns=protein, values="log10_concentration"
    )
    wide.add_prefix("log10_").reset_index().to_csv(path, sep="\t", index=False)
    path = folder / "variant_metadata.tsv.gz"
    variants = pd.read_csv(path, sep="\t")
    variants.columns = ["name", "where", "major", "minor", *variants.columns[4:]]
    variants.to_csv(path, sep="\t", index=False)
    assert gs.solve("cis-mvmr", folder).answer == pytest.approx(answer)
