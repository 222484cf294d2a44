"""Scans of many traits, mix-ups and mediation; and the BXD panel's layout."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from genestats import qtl


def study(design, n=120, n_traits=12, noise=1.0):
    simulated, rng = (
        qtl.simulate(design, n=n, n_markers=120, n_chromosomes=4, with_x=True),
        np.random.default_rng(1),
    )
    loci = rng.choice(simulated.cross.markers.index, n_traits)
    k = len(simulated.cross.founders)
    traits = pd.concat(
        [simulated.genetic_value(at, rng.normal(size=k)) for at in loci], axis=1, ignore_index=True
    )
    return (
        qtl.founder_probs(simulated.cross),
        traits + noise * rng.normal(size=traits.shape),
        loci,
        rng,
    )


@pytest.mark.parametrize("design", ["f2", "risib8", "do"])
@pytest.mark.parametrize("related", ["none", "overall", "loco"])
@pytest.mark.parametrize("extras", [False, True])
def test_many_traits_with_gaps_give_what_each_gives_alone(design, related, extras):
    probs, traits, _, rng = study(design)
    traits = traits.mask(rng.random(traits.shape) < np.linspace(0, 0.3, 12))
    options = {"covariates": pd.DataFrame({"age": rng.normal(size=120)}, probs.ids)}
    options["kinship"] = None if related == "none" else qtl.kinship(probs, loco=related == "loco")
    options |= (
        {"interactive": options["covariates"], "weights": rng.uniform(1, 3, 120)} if extras else {}
    )
    together = qtl.scan(probs, traits, **options)
    alone = [qtl.scan(probs, traits[[name]], **options) for name in traits]
    assert_allclose(together.lod, np.hstack([one.lod for one in alone]), atol=2e-5)
    assert_allclose(
        together.heritability, np.hstack([one.heritability for one in alone]), atol=1e-5
    )
    pd.testing.assert_frame_equal(
        qtl.scan_peaks(probs, traits, **options).peaks, qtl.find_peaks(together)
    )


def test_mixups_are_found_and_undone_and_clean_data_left_alone():
    probs, traits, _, rng = study("do", 150, 200, 0.4)
    traits += np.outer(rng.normal(size=150), rng.normal(0, 0.5, 200))  # a hidden batch
    assert not qtl.find_mixups(probs, traits).found
    wrong = traits.rename(index={"id3": "id9", "id9": "id3"})
    wrong.loc["id20"] = traits.loc["id21"] + rng.normal(0, 0.2, 200)
    found = qtl.find_mixups(probs, wrong)
    assert found.samples["other_id"][found.flagged].to_dict() == {
        "id3": "id9",
        "id9": "id3",
        "id20": "id21",
    }
    mended = qtl.relabel_samples(wrong, found)
    assert "id20" not in mended.index and mended.loc["id3"].equals(traits.loc["id3"])


def test_mediation_tells_a_mediator_from_a_bystander():
    probs, traits, loci, rng = study("risib8", 200)
    shares = probs.at(loci[0]).to_numpy()
    traits[0] = shares @ np.arange(8) / 2 + rng.normal(size=200)
    traits[1] = shares @ np.arange(8) / 2 + rng.normal(size=200)
    traits.iloc[:5, 0] = np.nan
    y = traits[0].fillna(0) + rng.normal(size=200)
    table = qtl.mediate(probs, y, traits, loci[0]).mediators
    assert table.index[:2].tolist() == [0, 1] and table.index[table["qvalue"] < 0.05].tolist() == [
        0
    ]
    given = qtl.scan(probs, y, covariates=traits[[0]]).lod.loc[loci[0]].item()
    assert table.at[0, "lod_given"] == pytest.approx(given)


def test_the_layout_of_the_bxd_panel(tmp_path):
    (tmp_path / "g.csv").write_text(
        "# BXD\nmarker,BXD1,BXD2,BXD24a\nm1,B,H,D\nm2,B,H,D\nm3,D,B,U\n"
    )
    (tmp_path / "m.csv").write_text("marker,chr,pos\nm1,1,0\nm2,1,20\nm3,X,5\n")
    (tmp_path / "i.csv").write_text("id,cross_direction\nBXD1,BxD\nBXD2,BxD\nBXD24a,BxD\n")
    control = {
        "crosstype": "risib",
        "geno": "g.csv",
        "gmap": "m.csv",
        "alleles": ["B", "D"],
        "x_chr": "X",
    }
    control |= {
        "genotypes": {"B": 1, "D": 2},
        "geno_transposed": True,
        "cross_info": {"file": "i.csv", "BxD": 0},
    }
    (tmp_path / "bxd.json").write_text(json.dumps(control))
    cross = qtl.read_cross(tmp_path / "bxd.json", codes={"U": "missing"})
    assert cross.genotypes.to_numpy().tolist() == [[0, 0, 2], [1, 1, 0], [2, 2, -1]]
    assert not any(finding.doubtful for finding in cross.findings)
    assert qtl.founder_probs(cross).at("m1").loc["BXD2"].tolist() == pytest.approx([0.5, 0.5])
