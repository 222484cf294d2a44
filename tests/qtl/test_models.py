"""Binary traits, interactions, weights, the X, variants and maps, against qtl2/expected.R."""

import gzip
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from genestats import qtl
from genestats.core import GenestatsWarning, InputError

EXPECTED = json.loads(
    gzip.decompress((Path(__file__).parent / "qtl2/expected.json.gz").read_bytes())
)


@pytest.fixture
def iron(reference):
    cross = qtl.read_cross(reference / "qtl/iron/iron.yaml")
    probs, y = qtl.founder_probs(cross), cross.phenotypes["liver"]
    weights = pd.Series(1 + np.arange(1, len(y) + 1) % 3, y.index)
    return SimpleNamespace(cross=cross, probs=probs, y=y, male=cross.is_male, weights=weights)


def arguments(iron, name):
    options = {"covariates": iron.male, "family": "binomial" if "binary" in name else "gaussian"}
    options |= {"interactive": iron.male} if "interactive" in name else {}
    options |= {"weights": iron.weights} if "weights" in name else {}
    options |= {"kinship": qtl.kinship(iron.probs, loco=True)} if "kinship" in name else {}
    return (iron.y > iron.y.median()) if "binary" in name else iron.y, options


@pytest.mark.parametrize(
    "name",
    [
        "binary",
        "binary weights",
        "binary interactive",
        "interactive",
        "interactive kinship",
        "weights",
        "weights kinship",
    ],
)
def test_scans(iron, name):
    y, options = arguments(iron, name)
    assert_allclose(qtl.scan(iron.probs, y, **options).lod.iloc[:, 0], EXPECTED[name], atol=2e-5)


@pytest.mark.parametrize("name", ["binary", "weights", "weights kinship"])
def test_effects(iron, name):
    y, options = arguments(iron, name)
    fit = qtl.founder_effects(iron.probs, y, "D16Mit30", centre=False, **options)
    assert_allclose(np.r_[fit.estimate, fit.se], EXPECTED[f"effects {name}"], rtol=2e-4)


def test_interaction_effects(iron):
    fit = qtl.founder_effects(iron.probs, iron.y, "D16Mit30", interactive=iron.male)
    slopes = fit.interactions["estimate"].to_numpy()
    assert_allclose(slopes[1:] - slopes[0], EXPECTED["effects interactive"], rtol=1e-6)


@pytest.mark.parametrize("with_sex", [False, True])
def test_the_sexes_difference_is_no_effect_of_the_x(iron, with_sex):
    options = {"covariates": iron.male.rename("male (X)") if with_sex else None}
    marker, moved = iron.probs.positions.index[-1], iron.y + 500 * iron.male
    before, after = (qtl.founder_effects(iron.probs, y, marker, **options) for y in (iron.y, moved))
    assert_allclose(after.estimate, before.estimate, atol=1e-8)
    assert (after.covariates - before.covariates)["male (X)"] == pytest.approx(500)
    old = qtl.founder_effects(iron.probs, moved, marker, within_sex=False, **options)
    assert old.estimate["SY"] > 200


def test_thresholds_of_the_x_and_of_a_binary_trait(iron):
    chance = qtl.permute(
        iron.probs, iron.y, covariates=iron.male, separate_x=True, n_permutations=2000
    )
    limits = chance.thresholds().iloc[0]
    assert_allclose(limits, EXPECTED["thresholds"], atol=0.25)
    assert chance.pvalue(limits["X"] + 1e-9, on_x=True) == pytest.approx(0.05, abs=0.003)
    binary = qtl.permute(
        iron.probs, iron.y > iron.y.median(), family="binomial", n_permutations=400
    )
    assert_allclose(binary.threshold(), EXPECTED["threshold binary"], atol=0.35)


def test_several_qtl(iron):
    fit = qtl.fit_qtl(iron.probs, iron.y, ["D2Mit17", "D8Mit294", "D16Mit30"], covariates=iron.male)
    assert_allclose(fit.loci["lod"], EXPECTED["drop one"], rtol=1e-7)
    left = (1 - fit.variance_explained) * 10 ** (2 * fit.loci["lod"] / fit.n)
    assert_allclose(fit.loci["variance_explained"], left - (1 - fit.variance_explained))
    assert (fit.loci["df"] == 2).all() and fit.effects.notna().all(axis=None)


def test_error_lod(iron):
    assert_allclose(
        qtl.error_lod(iron.cross).lod[:20].T.to_numpy().ravel(), EXPECTED["error lod"], atol=1e-6
    )


@pytest.mark.parametrize("name", ["iron", "grav2"])
def test_genetic_map(reference, name):
    found = qtl.estimate_map(qtl.read_cross(reference / f"qtl/{name}/{name}.yaml"))
    gaps = found.markers.groupby("chrom")["position_cm"].diff().dropna()
    assert_allclose(gaps, EXPECTED[f"map {name}"], atol=0.01)
    assert found.chromosomes["converged"].all()


@pytest.mark.parametrize("design", ["riself16", "do", "genail3"])
def test_the_map_of_other_designs_is_recovered(design):
    cross = qtl.simulate(design, n=200, n_markers=40, n_chromosomes=1, length_cm=30).cross
    found = qtl.estimate_map(cross).chromosomes.iloc[0]
    assert found["length_cm"] == pytest.approx(30, rel=0.3) and 0 < found["lod"] < 20


@pytest.mark.parametrize("model", ["additive", "genotype"])
def test_variants_from_a_table_and_a_vcf(reference, model, tmp_path):
    cross = qtl.read_cross(reference / "qtl/doex/DOex.json")
    probs, number = qtl.founder_probs(cross), np.arange(120)
    table = pd.DataFrame({"chr": np.repeat(["2", "X"], 60), "pos": 70.25 + number % 60 / 2})
    table["sdp"] = 1 + (number + 1) * 37 % 254
    options = {
        "covariates": cross.is_male,
        "kinship": qtl.kinship(probs, loco=True),
        "model": model,
    }
    found = qtl.scan_snps(probs, cross.phenotypes, table, **options)
    assert_allclose(found.lod.iloc[:, 0], EXPECTED[f"snps {model}"], atol=2e-5)
    lines = [
        "##fileformat=VCFv4.2",
        "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT h g f e d c b a",
    ]
    for chrom, place, sdp in table.to_numpy():
        calls = " ".join(f"{bit}/{bit}" for bit in f"{sdp:08b}")
        lines.append(f"chr{chrom} {place * 1e6:.0f} . A G . . . GT {calls}")
    (tmp_path / "f.vcf").write_text("\n".join(lines).replace(" ", "\t") + "\n")
    again = qtl.scan_snps(
        probs,
        cross.phenotypes,
        tmp_path / "f.vcf",
        founders=list("abcdefgh"),
        region="2",
        **options,
    )
    assert_allclose(again.lod, found.lod[:60])


def test_peaks_in_megabases(iron):
    result = qtl.scan(iron.probs, iron.y)
    peak = qtl.find_peaks(result).set_index("chrom").loc["16"]
    assert peak["position_mb"] == iron.cross.markers.at[peak["marker_id"], "position_bp"] / 1e6
    assert qtl.locate_peak(result, 16, unit="Mb").conf_int() == (peak["lower_mb"], peak["upper_mb"])
    assert qtl.locate_peak(result, 16).conf_int() == (peak["lower_cm"], peak["upper_cm"])


def test_traits_that_are_not_normal_warn(iron):
    with pytest.warns(GenestatsWarning, match="family='binomial'"):
        qtl.scan(iron.probs, iron.y > 100)
    with pytest.warns(GenestatsWarning, match="rank_normal"):
        qtl.scan(iron.probs, iron.y**4)
    ranked = [qtl.scan(iron.probs, y, transform="rank_normal") for y in (iron.y, iron.y**4)]
    assert ranked[0].lod.equals(ranked[1].lod) and "skewed_trait" not in ranked[1].findings
    with pytest.raises(InputError, match="0 or 1"):
        qtl.scan(iron.probs, iron.y, family="binomial")


def test_the_command_gives_effects_and_pictures(reference, cli, tmp_path):
    files = {"--effects": "e.tsv", "--plot": "l.png", "--effects-plot": "e.png", "-o": "p.tsv"}
    flags = [item for flag, name in files.items() for item in (flag, tmp_path / name)]
    control = reference / "qtl/iron/iron.yaml"
    assert (
        cli(
            "qtl",
            "scan",
            control,
            "--covariate",
            "sex",
            "--unit",
            "Mb",
            "--n-permutations",
            200,
            *flags,
        ).status
        == 0
    )
    peaks, effects = (pd.read_csv(tmp_path / name, sep="\t") for name in ("p.tsv", "e.tsv"))
    assert set(effects["marker_id"]) == set(peaks["marker_id"]) and "lower_mb" in peaks
    assert (tmp_path / "e.png").exists()
