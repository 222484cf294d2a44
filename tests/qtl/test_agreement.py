"""Agreement with R/qtl2 0.38 on five real crosses."""

import json
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from genestats import qtl

CONTROLS = {
    "grav2": "grav2.yaml",
    "iron": "iron.yaml",
    "arabmagic": "arabmagic_tair9.json",
    "doex": "DOex.json",
    "cc": "cc.json",
}
WITH_TRAITS = pytest.mark.parametrize("real", list(CONTROLS)[:-1], indirect=True)
EVERY_CROSS = pytest.mark.parametrize("real", list(CONTROLS), indirect=True)


class Real:
    def __init__(self, folder):
        self.name, self.folder = folder.name, folder / "expected"
        self.expected = json.loads((self.folder / "expected.json").read_text())
        self.cross = qtl.read_cross(folder / CONTROLS[self.name])
        self.probs = qtl.founder_probs(
            self.cross,
            error_rate=self.expected["error_prob"],
            map_function=self.expected["map_function"],
            step_cm=self.expected["pseudomarker_step"] or None,
        )
        self.loco, self.overall = (qtl.kinship(self.probs, loco=loco) for loco in (True, False))
        self.traits = self.expected.get("phenotypes", {})
        self.covariates = self.cross.is_male if self.cross.is_male.any() else None

    def table(self, name):
        return pd.read_csv(self.folder / f"{name}.tsv.gz", sep="\t", dtype={"id": str, "chr": str})

    @cached_property
    def scans(self):
        traits = self.cross.phenotypes[list(self.traits)]
        return {
            name: qtl.scan(self.probs, traits, covariates=self.covariates, kinship=kinship)
            for name, kinship in {"hk": None, "lmm": self.overall, "loco": self.loco}.items()
        }


@pytest.fixture(scope="module")
def loaded():
    return {}


@pytest.fixture
def real(request, reference, loaded):
    if request.param not in loaded:
        loaded[request.param] = Real(reference / "qtl" / request.param)
    return loaded[request.param]


def assert_probabilities(table, probs, values):
    for (who, chrom), block in table.groupby(["id", "chr"]):
        expected = block.iloc[:, 3:].dropna(axis=1)
        if set(expected) == set(probs.states(chrom)):
            expected = expected[probs.states(chrom)]
        assert_allclose(values(chrom)[probs.ids.get_loc(who)].T, expected, rtol=0, atol=1e-9)


@EVERY_CROSS
def test_probabilities(real):
    probs, positions = real.probs, real.table("positions")
    assert list(probs.positions.index) == list(positions["marker"])
    assert_allclose(probs.positions["position_cm"], positions["pos"])
    assert_probabilities(real.table("genoprob"), probs, probs.__getitem__)
    for chrom, means in real.expected["state_means"].items():
        assert_allclose(probs[chrom].mean(axis=(0, 2)), list(means.values()), atol=1e-9)
    if real.name == "doex":
        assert_probabilities(real.table("alleleprob"), probs, probs.founder_shares)
    if real.name == "cc":
        selfed = qtl.founder_probs(replace(real.cross.select(chromosomes=19), design="riself8"))
        assert_probabilities(real.table("genoprob_as_riself8_chr19"), selfed, selfed.__getitem__)


@EVERY_CROSS
def test_kinship(real):
    expected = real.expected["kinship"]
    overall = {key: expected[f"overall_{key}"] for key in ("sum", "trace")}
    pairs = [(real.overall, overall | {"excerpt": expected["overall"]})]
    for matrix, peer in pairs + [(real.loco[c], peer) for c, peer in expected["loco"].items()]:
        ids = expected["ids"][: len(peer["excerpt"])]
        assert_allclose(matrix.loc[ids, ids], peer["excerpt"], atol=1e-9)
        assert_allclose([matrix.sum().sum(), np.trace(matrix)], [peer["sum"], peer["trace"]], 1e-9)


@WITH_TRAITS
def test_lod_scores(real):
    table = real.table("lod")
    for column in table.columns[3:]:
        method, trait = column.split(":")
        tolerance = 1e-7 if method == "hk" else 2e-5
        assert_allclose(real.scans[method].lod[trait], table[column], rtol=0, atol=tolerance)
    for trait, peer in real.traits.items():
        assert real.scans["loco"].n[trait] == peer["n"]
        ours = real.scans["loco"].heritability[trait]
        assert_allclose(ours[list(peer["loco_hsq"])], list(peer["loco_hsq"].values()), atol=2e-6)


@WITH_TRAITS
@pytest.mark.parametrize("method", ["reml", "ml"])
def test_heritability(real, method):
    traits = real.cross.phenotypes[list(real.traits)]
    fit = qtl.heritability(traits, real.overall, covariates=real.covariates, method=method)
    for trait, values in real.traits.items():
        peer, n = values[f"herit_{method}"], values["n"]
        assert fit.estimate[trait] == pytest.approx(peer["hsq"], abs=2e-6)
        assert np.sqrt(fit.variance[trait]) == pytest.approx(peer["resid_sd"], rel=1e-5)
        bare = fit.loglik[trait] + n / 2 * (np.log(2 * np.pi / n) + 1)
        assert bare / np.log(10) == pytest.approx(peer["log10lik"], abs=1e-5)


@WITH_TRAITS
@pytest.mark.parametrize(
    "key", ["loco_drop1.5", "loco_bayes0.95", "loco_peakdrop2_drop1.5", "hk_drop1.5"]
)
def test_peaks(real, key):
    peaks = qtl.find_peaks(
        real.scans[key.split("_")[0]],
        threshold={"doex": 4, "arabmagic": 8}.get(real.name, 3),
        peak_drop=2 if "peakdrop" in key else None,
    )
    kind = "bayes" if "bayes" in key else "drop"
    for trait, values in real.traits.items():
        ours, peer = peaks[peaks["trait"] == trait], pd.DataFrame(values[f"peaks_{key}"])
        assert list(ours["chrom"]) == list(peer.get("chr", []))
        if len(peer):
            columns = ["position_cm", "lod", f"{kind}_lower_cm", f"{kind}_upper_cm"]
            assert_allclose(ours[columns], peer[["pos", "lod", "ci_lo", "ci_hi"]], atol=2e-5)


@WITH_TRAITS
@pytest.mark.parametrize("key", ["coef_hk", "coef_loco", "coef_loco_zerosum", "blup", "blup_loco"])
def test_effects(real, key):
    for trait, values in real.traits.items():
        peer = values["top"][key]
        fit = qtl.founder_effects(
            real.probs,
            real.cross.phenotypes[trait],
            values["top"]["marker"],
            covariates=real.covariates,
            kinship=real.loco if "loco" in key else None,
            method="blup" if "blup" in key else "gls",
            centre="intercept" in peer["names"],
        )
        k, others = len(fit.estimate), {"intercept": "Intercept", "male": "is_male"}
        ours = [*fit.estimate, *(fit.covariates[others[name]] for name in peer["names"][k:])]
        assert_allclose(ours, peer["estimate"], atol=1e-4)
        if "se" in peer:
            assert_allclose(fit.se, peer["se"][:k], rtol=1e-5)


@pytest.mark.parametrize("real", ["grav2"], indirect=True)
def test_permutation_quantiles(real):
    peer = real.expected["perm_hk_autosomes"]
    permutations = qtl.permute(real.probs, real.cross.phenotypes[peer["phenotype"]])
    ours = permutations.max_lod.iloc[:, 0].quantile([0.5, 0.8, 0.9, 0.95])
    assert_allclose(ours, list(peer["quantiles"].values()), atol=0.2)
