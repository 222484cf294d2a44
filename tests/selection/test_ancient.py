"""Ancient DNA: genotype likelihoods, EIGENSTRAT, uncertain dates, rare alleles, h and age."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import genestats as gs
from genestats import selection

MODEL = {"population_size": 30, "ploidy": 2}


def test_likelihoods_of_single_reads_and_of_certain_calls_are_those_counts(tmp_path):
    header = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c d".replace(" ", "\t")
    rows = [
        "1 5 one A G . . . GL 0,-0.30103,-99 -99,-0.30103,0 . -99,-0.30103,0",
        "1 9 two A G . . . GT:PL 0/0:0,999,999 0/1:999,0,999 ./.:0,0,0 1:999,0",
    ]
    path = tmp_path / "a.vcf"
    path.write_text("\n".join(["##fileformat=VCFv4.2", header, *rows, ""]).replace(" ", "\t"))
    dates = pd.DataFrame({"sample": list("dcba"), "generation": [9, 0, 4, 6]})
    data = selection.read_vcf(path, dates, calls="likelihoods")
    counts, totals = [[0, 0], [1, 1], [0, 0], [1, 1]], [[0, 0], [1, 2], [1, 2], [1, 1]]
    plain = selection.TimeSeries(counts=counts, totals=totals, generations=[0, 4, 6, 9])
    for error in 0, (0.2, 0.05):
        found, expected = (
            selection.loglik(each, s=[0, 0.3], error_rate=error, **MODEL) for each in (data, plain)
        )
        assert_allclose(found, expected, atol=1e-5)
    flipped = selection.polarise(data, {"one": "G", "two": "G"})
    assert_allclose(flipped.likelihoods, data.likelihoods[..., ::-1])


@pytest.mark.parametrize("layout", ["text", "GENO", "TGENO"])
def test_eigenstrat_with_an_annotation_table(tmp_path, layout):
    calls = np.array([[2, 0, 3, 1, 2], [0, 0, 2, 2, 3]])
    (tmp_path / "v1.2.ind").write_text("".join(f"  I{k} {'MF'[k % 2]} G\n" for k in range(5)))
    (tmp_path / "v1.2.snp").write_text("  rs1 2 0.01 700 G A\n  rs2 23 0.02 900 C T\n")
    content = b"20912\n00229\n"
    if layout != "text":
        bits = np.unpackbits(
            (calls if layout == "GENO" else calls.T).astype(np.uint8)[..., None], 2
        )
        rows = [np.packbits(row[:, 6:]).tobytes() for row in bits]
        content = b"".join(r.ljust(48, b"\0") for r in [f"{layout} 5 2 0 0".encode(), *rows])
    (tmp_path / "v1.2.geno").write_bytes(content)
    anno = {
        "Genetic ID (suffixes: .SG, shotgun)": [f"I{k}" for k in range(5)],
        "Year data from this individual was first published": 2015,
        "Date mean in BP in years before 1950 CE [OxCal mu]": [5000, 4000, 3000, 2000, 1000],
        "Date standard deviation in BP [OxCal sigma]": [50, 100, 25, 0, 0],
    }
    pd.DataFrame(anno).to_csv(tmp_path / "v.anno", sep="\t", index=False)
    arguments = tmp_path / "v1.2", tmp_path / "v.anno"
    data = selection.read_eigenstrat(*arguments, years_per_generation=25)
    assert data.counts.T.tolist() == [[0, 2, 0, 1, 0], [1, 2, 0, 0, 0]]
    assert data.totals.T.tolist() == [[2, 2, 0, 2, 2], [1, 2, 1, 2, 0]]
    assert data.generation_sd.tolist() == [2, 4, 1, 0, 0] and data.generations[-1] == 160
    assert data.variants["effect_allele"].tolist() == ["A", "T"]
    (tmp_path / "v1.2.geno").write_bytes(content[:-6])
    with pytest.raises(gs.core.FileFormatError, match="cut short"):
        selection.read_eigenstrat(*arguments, years_per_generation=25)


def test_uncertain_dates_widen_the_interval_as_they_would_a_slope():
    model = {"population_size": 1e6, "ploidy": 1}
    data = selection.TimeSeries(counts=[2000, 8000], totals=10_000, generations=[0, 100])
    exact, rough = (selection.fit(d, **model) for d in (data, replace(data, generation_sd=10)))
    spans = 100 + np.array([1, -1]) * 1.96 * np.hypot(10, 10)
    assert_allclose(rough.conf_int(), exact.estimate * 100 / spans, rtol=0.01)
    assert rough.pvalue == exact.pvalue and "uncertain_dates" in rough.findings


def test_intervals_of_rare_alleles_cover():
    model = {"population_size": 10_000, "ploidy": 2}
    design = {"generations": range(0, 201, 20), "totals": 50, "initial": 0.01}
    data = selection.simulate(s=0, n_loci=600, **design, **model)
    now, before = (selection.scan(data, rare_start=on, **model).to_frame() for on in (True, False))
    assert (now["lower"] * now["upper"] <= 0).mean() > 0.93 > 0.9 > (before["upper"] >= 0).mean()
    assert ((now["pvalue"] < 0.05) == (now["lower"] * now["upper"] > 0)).mean() > 0.99
    assert now["estimate"].equals(before["estimate"])


@pytest.mark.parametrize("h", [0.1, 0.9])
def test_dominance_is_the_maximum_of_the_likelihood(h):
    model = {"population_size": 5000, "ploidy": 2}
    design = {"generations": range(0, 121, 10), "totals": 300, "initial": 0.1}
    data = selection.simulate(s=0.12, dominance=h, **design, **model)
    found = selection.fit(data, **model).dominance()
    lower, upper = found.conf_int()
    assert lower < h < upper and found.pvalue < 0.01
    top, edge = (selection.fit(data, dominance=x, **model).loglik for x in (found.estimate, lower))
    assert top - edge == pytest.approx(1.92, abs=0.1)


def test_the_age_of_an_allele_is_the_posterior_of_the_full_chain():
    counts, times = {0: 0, 10: 3, 20: 14, 30: 19}, np.arange(0, 31, 10)
    fit = selection.fit(list(counts.values()), 20, times, population_size=60, ploidy=1)
    p, mass = np.arange(61) / 60, np.zeros(400)
    for s in np.linspace(-0.2, 1, 61):
        step = stats.binom.pmf(np.arange(61), 60, (p * (1 + s) / (1 + s * p))[:, None].clip(0, 1))
        state = np.ones(61)
        for age in range(400):
            if 30 - age in counts:
                state = state * stats.binom.pmf(counts[30 - age], 20, p)
            mass[age] += state[1] * (age >= 20)
            state = step @ state
    found = fit.age()
    assert_allclose(found.posterior[:60], mass[:60] / mass.sum(), atol=1e-3)
    assert found.conf_int().lower >= 20
