import json
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from genestats.carrier import pedigree_risk, read_pedigree
from genestats.core import GenestatsError, InputError, SizeLimitError
from tests.carrier.twins import enumerate_doses

PED = "F dad 0 0 1 1 0\nF mum 0 0 2 1 0\nF ann dad mum 2 2 0\nF bob dad mum 1 1 negative\n"


def family(*rows):
    names = ["person", "father", "mother", "sex", "phenotype", "test"]
    return read_pedigree(pd.DataFrame([[*row.split(), "0"][:6] for row in rows], columns=names))


@pytest.fixture(scope="module")
def expected(reference):
    return json.loads((reference / "carrier" / "expected.json").read_text())["pedigree"]


@pytest.fixture
def ped(tmp_path):
    (tmp_path / "family.ped").write_text(PED)
    return tmp_path / "family.ped"


@pytest.mark.parametrize("seed", range(12))
def test_matches_enumeration(seed):
    """Parents are drawn from everyone so far, so most of these have loops."""
    rng = np.random.default_rng(100 + seed)
    x_linked, tested = seed % 2, seed % 3 > 0
    sexes, rows = [1, 2, 1, *rng.integers(1, 3, 3 if tested else 5)], []
    for at, sex in enumerate(sexes):
        parents = [rng.choice(np.flatnonzero(np.equal(sexes[:at], s))) for s in (1, 2) if at > 2]
        father, mother = [f"p{parent}" for parent in parents] or "00"
        test = rng.choice(["0", "negative" if at < 3 else "positive"]) if tested else "0"
        rows.append(f"p{at} {father} {mother} {sex} {rng.integers(3)} {test}")
    pedigree = family(*rng.permutation(rows))
    fit = pedigree_risk(
        pedigree,
        carrier_frequency=0.18,
        inheritance=("recessive", "x-linked")[x_linked],
        detection_rate=0.7 if tested else 1,
        mutation_rate=0.01,
        penetrance=0.8,
    )
    doses, likelihood = enumerate_doses(
        pedigree.people, x_linked, 0.1, 0.7 if tested else 1, 0.01, 0.8
    )
    assert np.c_[fit.estimate, fit.affected] == pytest.approx(doses[:, 1:], abs=1e-12)
    assert fit.loglik == pytest.approx(np.log(likelihood))
    table = fit.bayes_table("p1")
    assert list(table.loc["joint"] / table.loc["joint"].sum()) == pytest.approx(
        list(table.loc["posterior"])
    )


def test_the_daughter_of_an_obligate_carrier(expected):
    for row in expected["x_linked_obligate_carrier_mother"]:
        sons = [f"son{n} husband her 1 1" for n in range(row["unaffected_sons"])]
        people = ["gran 0 0 2 1 carrier", "grandad 0 0 1 1", "her grandad gran 2 1", *sons]
        fit = pedigree_risk(family(*people), carrier_frequency=1e-3, inheritance="x-linked")
        table = fit.bayes_table("her")["carrier"]
        assert table["posterior"] == pytest.approx(float(Fraction(row["posterior"])))
        assert list(table[:-2]) == pytest.approx([0.5] * (1 + len(sons)))


def test_an_isolated_case_of_duchenne(expected):
    for row in expected["duchenne_isolated_case"]["rows"]:
        people = ["gran 0 0 2 1", "grandad 0 0 1 1", "her grandad gran 2 1", "case dad her 1 2"]
        people += [f"son{n} dad her 1 1" for n in range(row["unaffected_sons"])]
        people += [f"brother{n} grandad gran 1 1" for n in range(row["unaffected_brothers"])]
        fit = pedigree_risk(
            family(*people), carrier_frequency=4e-8, mutation_rate=1e-8, inheritance="x-linked"
        )
        assert fit.estimate["her"] == pytest.approx(row["value"], rel=1e-6)


def test_a_negative_sibling_with_an_interval(ped, ax):
    fit = pedigree_risk(read_pedigree(ped), carrier_frequency=0.04, detection_rate=0.9)
    assert fit.estimate["bob"] == pytest.approx(1 / 6)
    fit = pedigree_risk(read_pedigree(ped), carrier_frequency=0.04, detection_rate=(90, 100))
    missed = np.array([1 - 0.9474, 1 - 0.8299])  # Jeffreys' interval
    assert fit.risk("bob").conf_int() == pytest.approx(2 * missed / (1 + 2 * missed), rel=0.06)
    assert list(fit.conf_int().loc["bob"]) == pytest.approx(fit.risk("bob").conf_int())
    assert len(fit.plot(ax).get_yticklabels()) == 4


def test_a_negative_child_of_positive_parents_is_clear(ped):
    tests = {"dad": "positive", "mum": "positive"}
    fit = pedigree_risk(read_pedigree(ped), carrier_frequency=0.04, detection_rate=0.9, tests=tests)
    assert fit.estimate["bob"] == 0


def test_a_child_of_first_cousins():
    people = ["a g h 1 0", "b g h 2 0", "c a x 1 0", "d y b 2 0", "child c d 0 0"]
    fit = pedigree_risk(family(*people), carrier_frequency=2 * 0.01 * 0.99)
    assert fit.risk("child", affected=True).estimate == pytest.approx(0.01 / 16 + 1e-4 * 15 / 16)
    assert fit.findings.get("parents_added").evidence["people"] == ["g", "h", "x", "y"]


def test_a_huge_sibship_does_not_underflow():
    people = [f"child{n} dad mum 1 {1 + n % 2}" for n in range(1000)]
    fit = pedigree_risk(family(*people, "dad 0 0 1 1", "mum 0 0 2 1"), carrier_frequency=0.04)
    assert fit.estimate["child0"] == pytest.approx(2 / 3)


def test_too_many_loops_are_refused():
    people = [f"c{i}_{j} m{i} f{j} 1 0" for i in range(20) for j in range(20)]
    with pytest.raises(SizeLimitError, match="loops"):
        pedigree_risk(family(*people), carrier_frequency=0.04)


@pytest.mark.parametrize(
    ("people", "message"),
    [
        (["a b m 1 1", "b a m 1 1"], "their own ancestor"),
        (["a 0 0 2 1", "b a m 1 1"], "'a', the father of 'b', is female"),
        (["a 0 0 1 1", "a 0 0 1 2"], "people repeat"),
        (["al 0 0 1 1", "b Al m 1 1"], "spell the name one way"),
        (["a 0 0 1 7"], "phenotype of 'a' is '7'"),
        (["a 0 0 0 1"], "needs the sex of 'a'"),
        (["dad 0 0 1 1", "girl dad mum 2 2"], "'girl' cannot be affected"),
    ],
)
def test_impossible_pedigrees(people, message):
    with pytest.raises(InputError, match=message):
        pedigree_risk(family(*people), carrier_frequency=0.01, inheritance="x-linked")


def test_headers_genotypes_and_several_families(ped):
    plain = read_pedigree(ped).people
    ped.write_text("#FID IID PAT MAT SEX PHENO1 TEST\n".replace(" ", "\t") + PED.replace(" ", "\t"))
    pd.testing.assert_frame_equal(read_pedigree(ped).people, plain)
    ped.write_text("1 1 0 0 1 -9 A A\n1 2 0 0 2 1 A C\n1 3 1 2 1 2 C C\n2 1 0 0 1 1 A A\n")
    assert read_pedigree(ped).people.loc["1:3", "father"] == "1:1"


def test_damaged_files_raise_only_our_errors(ped):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(120):
        cells = PED.replace("\n", " \n ").split(" ")
        for at in rng.integers(len(cells), size=2):
            cells[at] = rng.choice([*cells, "", "NA", "#", '"', "sex"])
        ped.write_text(" ".join(cells))
        try:
            pedigree_risk(read_pedigree(ped), carrier_frequency=0.04)
        except GenestatsError:
            refused += 1
    assert 0 < refused < 120


def test_the_command(cli, ped):
    options = ["carrier", "pedigree", ped, "--carrier-frequency", "4%", "--detection-rate", "0.9"]
    assert "1 in 6\t" in cli(*options).out
    assert "conditional: bob negative" in cli(*options, "--person", "bob").out
