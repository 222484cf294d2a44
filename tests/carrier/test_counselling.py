"""Worked examples of genetic counselling, each with its arithmetic."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import genestats as gs
from genestats import carrier

RARE = {"carrier_frequency": 1e-7}
LETHAL = {"inheritance": "x-linked", "reproductive_fitness": 0, **RARE}
DUCHENNE = ["gf 0 0 1 0", "gm 0 0 2 0", "mum gf gm 2 0", "aunt gf gm 2 0", "son dad mum 1 2"]


def near(value):
    return approx(value, rel=2e-4)


def family(*rows):
    names = ["person", "father", "mother", "sex", "phenotype", "test", "age"]
    frame = pd.DataFrame([row.split() for row in rows])
    return carrier.read_pedigree(frame.set_axis(names[: frame.shape[1]], axis=1))


def test_an_isolated_duchenne_case():
    risk = carrier.pedigree_risk(family(*DUCHENNE), **LETHAL).estimate
    assert risk[["mum", "gm", "aunt"]].tolist() == near([2 / 3, 1 / 3, 1 / 6])
    brothers = [f"b{k} dad mum 1 1" for k in range(3)]
    assert carrier.pedigree_risk(family(*DUCHENNE, *brothers), **LETHAL).estimate["mum"] == near(
        0.2
    )


@pytest.mark.parametrize(("f", "k"), [(0.7, 1), (0, 5), (0.3, 3)])
def test_haldanes_share_of_new_mutations(f, k):
    options = LETHAL | {"reproductive_fitness": f, "male_mutation_ratio": k}
    risk = carrier.pedigree_risk(family(*DUCHENNE), **options).estimate["mum"]
    assert 1 - risk == near((1 - f) / (2 + k))


def test_a_zero_mutation_rate_warns_only_where_it_decides():
    options = {"inheritance": "x-linked", "carrier_frequency": 1e-4}
    with pytest.warns(gs.GenestatsWarning, match="reproductive_fitness"):
        assert "no_new_mutations" in carrier.pedigree_risk(family(*DUCHENNE), **options).findings
    obligate = family(*DUCHENNE, "uncle gf gm 1 2")
    assert "no_new_mutations" not in carrier.pedigree_risk(obligate, **options).findings


def test_germline_mosaicism_gives_a_non_carrier_a_recurrence_risk():
    people = family(*DUCHENNE, "next dad mum 1 0")
    mosaic = {"mosaic_share": 0.3, "mosaic_transmission": 0.2, **LETHAL}
    assert carrier.pedigree_risk(people, **mosaic).estimate["mum"] == near(2 / 3)
    for test, found in ("non-carrier", 1), ("negative", 1 - 1e-9):
        fit = carrier.pedigree_risk(people, tests={"mum": test}, detection_rate=found, **mosaic)
        assert fit.affected["next"] == near(0.3 * 0.2)


def test_other_tests_multiply_the_odds():
    ratios = {"mum": {"creatine kinase": 1 / 3, "marker": 0.9 / 0.1}}
    fit = carrier.pedigree_risk(family(*DUCHENNE), likelihood_ratios=ratios, **LETHAL)
    assert fit.estimate["mum"] == near(6 / 7)
    row = fit.bayes_table("mum").loc["conditional: mum (creatine kinase)"]
    assert row["carrier"] / row["non-carrier"] == near(1 / 3)
    fetus = family("dad 0 0 1 0 carrier", "mum 0 0 2 0 carrier", "kid dad mum 1 0 0")
    bowel = {"kid": (0.00035, 0.00089, 0.11)}
    risk = carrier.pedigree_risk(fetus, likelihood_ratios=bowel, **RARE).affected["kid"]
    assert risk == near(0.11 / (0.11 + 2 * 0.00089 + 0.00035))


def test_dominant_inheritance_with_reduced_penetrance_age_and_phenocopies():
    people = family("dad 0 0 1 2 0 45", "mum 0 0 2 0 0 70", "kid dad mum 2 1 0 50")

    def risk(**options):
        return carrier.pedigree_risk(people, inheritance="dominant", **RARE, **options).estimate

    assert risk(penetrance=0.8)["kid"] == near(1 / 6)
    assert risk(penetrance={20: 0, 40: 0.3, 60: 0.9})["kid"] == near(0.4 / 1.4)
    assert risk(penetrance=0.8, phenocopy_rate=8e-8)["dad"] == near(0.6 / 1.6)
    by_sex = pd.DataFrame({"male": [0.1, 0.2], "female": [0.5, 0.9]}, [50, 80])
    assert risk(penetrance=by_sex)["kid"] == near(1 / 3)
    with pytest.raises(gs.core.InputError, match="age of 'son'"):
        carrier.pedigree_risk(family(*DUCHENNE), penetrance={50: 0.5}, **RARE)


def test_each_founder_has_their_own_ancestry():
    people = family("dad 0 0 1 0 negative", "mum 0 0 2 0 negative", "kid dad mum 2 0 0")
    priors, found = {"a": 0.0004, "b": 0.0001}, {"a": 0.9, "b": 0.5}
    ancestry = {"dad": "a", "mum": {"a": 0.25, "b": 0.75}}
    fit = carrier.pedigree_risk(
        people, carrier_frequency=priors, detection_rate=found, ancestry=ancestry
    )
    assert fit.estimate[["dad", "mum"]].tolist() == approx([4e-5, 1e-5 + 3.75e-5], rel=1e-3)


def test_cosegregation_doubles_with_each_informative_meiosis():
    children = [f"c{k} dad mum 2 {'2 carrier' if k < 4 else '1 non-carrier'}" for k in range(6)]
    people = family("dad 0 0 1 2 carrier", "mum 0 0 2 1 0", *children)
    found = carrier.cosegregation(people, "dad", penetrance=1, phenocopy_rate=0)
    assert found.likelihood_ratio == near(2**6) and found.n_relatives == 6
    found = carrier.cosegregation(people, "dad", penetrance=0.6, phenocopy_rate=0.1, **RARE)
    assert found.likelihood_ratio == near((2 * 0.6 / 0.7) ** 4 * (2 * 0.9 / 1.3) ** 2)
    assert gs.acmg.evidence_code(found.likelihood_ratio) == "PP1_Moderate"


def test_penetrance_from_families_chosen_for_many_cases():
    rng, rows, probands, seen = np.random.default_rng(0), [], [], []
    while len(probands) < 150:
        carries = rng.random(6) < 0.5
        if (ill := carries & (rng.random(6) < 0.4)).sum() >= 2:
            n = len(probands)
            probands.append(f"c{n}_{ill.argmax()}")
            rows += [
                f"c{n}_{k} d{n} m{n} 2 {1 + ill[k]} {'carrier' if carries[k] else 'non-carrier'}"
                for k in range(6)
            ]
            seen += list(ill[carries])
    lower, upper = carrier.estimate_penetrance(family(*rows), probands).conf_int()
    assert lower < 0.4 < upper < np.mean(seen)
    assert (
        carrier.estimate_penetrance(family(*rows), probands, ascertainment="proband").estimate > 0.5
    )


def test_carrier_frequency_from_gnomads_browser_feeds_a_panel():
    table = {
        "ClinVar Germline Classification": ["Pathogenic", "Benign", "Likely pathogenic", None],
        "Allele Count": [102, 900, 10, 7],
        "Allele Number": [10_000, 10_000, 2000, 10_000],
        "Homozygote Count": [1, 9, 0, 0],
        "Allele Count East Asian": [0, 1, 0, 0],
        "Allele Number East Asian": 600,
    }
    found = carrier.carrier_frequency(pd.DataFrame(table))
    assert found.estimate.tolist() == near([100 / 5000 + 10 / 1000, 0])
    assert found.conf_int()["upper"].iloc[1] == approx(2.51 / 300, rel=0.01)
    panel = carrier.panel_risk(found.panel(0.9))
    risk = panel.couple("all", "all", mother_carries="all", father_tested=False)
    assert risk.estimate == approx(0.03 / 4, rel=0.01)


def test_the_command_draws_the_family(cli, tmp_path):
    (tmp_path / "a.ped").write_text("".join(f"f {row}\n" for row in DUCHENNE))
    options = ["--x-linked", "--carrier-frequency", "1e-6", "--reproductive-fitness", "0"]
    options += ["--likelihood-ratio", "mum=0.5", "--drawing", tmp_path / "a.svg"]
    cli("carrier", "pedigree", tmp_path / "a.ped", *options, "-o", tmp_path / "a.tsv")
    assert pd.read_csv(tmp_path / "a.tsv", sep="\t", index_col=0).at["mum", "estimate"] == near(0.5)
    assert (tmp_path / "a.svg").stat().st_size > 1000
