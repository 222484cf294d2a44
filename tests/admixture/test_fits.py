import io
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, optimize

from genestats import admixture
from genestats.admixture import results
from genestats.admixture.pieces import draw, draw_pedigrees
from genestats.admixture.pulses import estimators, two_pulses
from genestats.core import EstimationError, InputError

TWO = {"A": 0.2, "B": 0.8}


@pytest.fixture(scope="module")
def real(reference):
    folder = reference / "admixture"
    expected = json.loads((folder / "expected.json").read_text())
    return lambda name: (admixture.read_tracts(next(folder.glob(f"{name}*.gz"))), expected[name])


def point(tracts, **options):
    return admixture.fit(tracts, n_bootstrap=0, **options).estimate


def test_agrees_with_tracts_on_african_americans(real):
    tracts, known = real("asw")
    fit = point(tracts, min_length_cm=100 * known["bin_edges_morgans"][2])
    assert fit["t"] == pytest.approx(known["tracts_one_pulse"]["t"], rel=0.01)
    assert fit["fraction_EUR"] == pytest.approx(known["tracts_one_pulse"]["m"], abs=0.002)
    assert point(tracts, method="switches")["t"] == pytest.approx(known["t_switch_count"], rel=3e-3)


def test_agrees_with_tracts_on_three_ancestries(real):
    tracts, known = real("pur")
    shortest = 100 * known["bin_edges_morgans"][2]
    fit = admixture.fit_two_pulses(
        tracts, source="1", new_source=True, min_length_cm=shortest, n_bootstrap=0
    )
    peer = known["tracts_three_way"]
    assert list(fit.estimate[["t", "t2"]]) == pytest.approx([peer["t"], peer["t2"]], rel=0.05)


@pytest.mark.parametrize("name", ["sim_t9", "sim_t29"])
def test_recovers_simulated_pulses(real, name):
    tracts, known = real(name)
    for shortest in (0, 11.12):
        fit = point(tracts, min_length_cm=shortest)
        assert list(fit[:2]) == pytest.approx(list(known["truth"].values()), rel=0.05)


@pytest.mark.parametrize(("name", "rejected"), [("sim_two_pulse", True), ("sim_t9", False)])
def test_only_two_pulses_reject_one(real, name, rejected, ax):
    fit = admixture.fit_two_pulses(real(name)[0], n_bootstrap=39)
    assert ("one_pulse_rejected" in fit.findings) == rejected
    assert len(fit.plot(ax).lines) == 8
    if rejected:
        assert fit.source == "A"
        assert list(fit.estimate[["t", "t2"]]) == pytest.approx([19, 4], abs=0.95)


@pytest.mark.parametrize(
    ("a", "called", "switches", "m", "t"),
    [
        (3.003475, 10.986334, 14, 0.27338282269590564, 3.037827904363996),
        (7.939204, 10.953726, 28, 0.724794832370282, 6.050599033172035),
    ],
)
def test_lengths_reproduce_the_released_answers(a, called, switches, m, t):
    n = switches // 2
    lengths = np.resize([a / (n + 1), (called - a) / n], switches + 1)
    end = np.cumsum(lengths + 0.01)
    table = pd.DataFrame({"chrom": 1, "start_morgan": end - lengths, "end_morgan": end})
    table["ancestry"] = np.resize(["A", "B"], len(table))
    tracts = admixture.read_tracts(table, genetic_map=pd.DataFrame({"chrom": [1], "morgans": 11.6}))
    assert list(point(tracts, method="switches")[:2]) == pytest.approx([t, m], rel=1e-12)


def test_the_likelihood_is_the_chains_own_across_gaps():
    genome = {"1": 250, "2": 120}
    tracts = admixture.simulate(3, t=7, fractions={"A": 0.2, "B": 0.3, "C": 0.5}, lengths_cm=genome)
    frame = tracts.frame.drop(index=tracts.frame.index[2::4])
    copies = frame.assign(k=frame["ancestry"].cat.codes).groupby(
        ["sample", "haplotype", "chrom"], observed=True
    )
    copies = [list(rows.itertuples()) for _, rows in copies]

    def twin(x):
        t, shares = np.exp(x[0]), estimators.softmax_with_base(x[1:])
        q, total = t * (shares - np.eye(3)) / 100, 0
        for rows in copies:
            total += np.log(shares[rows[0].k]) + sum(
                q[r.k, r.k] * (r.end_cm - r.start_cm) for r in rows
            )
            for one, other in pairwise(rows):
                gap = other.start_cm - one.end_cm
                total += np.log((linalg.expm(q * gap) if gap > 1e-6 else q)[one.k, other.k])
        return -total

    x = optimize.minimize(twin, [2, 0, 0]).x
    expected = [np.exp(x[0]), *estimators.softmax_with_base(x[1:])]
    assert list(point(replace(tracts, frame=frame))) == pytest.approx(expected, rel=3e-3)


def test_two_pulses_give_the_lengths_of_their_hidden_chain():
    model = two_pulses._Model(estimators.LongTracts(2), 0, np.ones(2, bool))
    x = np.array([3.0, -1.0, -2.0, 1.0])
    (t,), founding, (t2,), (m2,) = model.terms(x)
    now = np.r_[(1 - m2) * founding, m2]
    q = t2 * (now - np.eye(3))
    q[:2, :2] += (t - t2) * (founding - np.eye(2))
    inside = q[np.ix_([0, 2], [0, 2])]
    weight, rate = model.components(x)[2:]
    for length in (0, 0.05, 1):
        unbroken = now[[0, 2]] @ linalg.expm(inside * length).sum(axis=1)
        assert weight @ np.exp(-rate * length) == pytest.approx(unbroken)


def test_expected_counts_match_the_simulator():
    pieces = draw(np.random.default_rng(0), np.full(4000, 1.5), 4, np.array([0.3, 0.7]))
    edges, seen = results.length_histogram(pieces, 0, 2)
    expected = results.expected_histogram(
        edges, pieces.extents, np.array([0.3, 0.7]), np.array([2.8, 1.2])
    )
    assert ((seen - expected) ** 2 / expected).mean() < 1.5


def test_pedigrees_have_the_ancestry_correlation_of_a_binary_tree():
    pieces = draw_pedigrees(
        np.random.default_rng(0), np.array([0.5]), 40_000, 3, np.array([0.5, 0.5])
    )
    same = pieces.ancestry[pieces.first] == pieces.ancestry[pieces.last]
    assert 2 * same.mean() - 1 == pytest.approx(((1 + np.exp(-1)) / 2) ** 3, abs=0.015)
    assert pieces.switch.sum() / 20_000 == pytest.approx(1.5, rel=0.03)


def test_absorbed_short_tracts_are_corrected_for():
    frame = admixture.simulate(100, t=12, fractions=TWO).frame
    short = frame["end_cm"] - frame["start_cm"] < 3
    copies = [frame[key] for key in ("sample", "haplotype", "chrom")]
    seen = frame["ancestry"].mask(short).groupby(copies, observed=True).ffill()
    tracts = admixture.read_tracts(frame.assign(ancestry=seen))
    assert point(tracts, min_length_cm=3)["t"] < 11
    fit = point(tracts, method="absorbed", min_length_cm=3)
    assert list(fit[:2]) == pytest.approx([12, 0.2], rel=0.03)


@settings(max_examples=6)
@given(st.integers(0, 1000), st.sampled_from([0, 5]))
def test_labels_and_row_order_do_not_matter(seed, shortest):
    tracts = admixture.simulate(2, t=6, fractions=TWO, rng=seed)
    other = tracts.frame.sample(frac=1, random_state=0)
    other["ancestry"] = other["ancestry"].map({"A": "Z", "B": "B"})
    one, two = (point(x, min_length_cm=shortest) for x in (tracts, admixture.read_tracts(other)))
    assert list(one) == pytest.approx(list(two[["t", "fraction_Z", "fraction_B"]]), rel=1e-4)


@pytest.mark.parametrize(
    ("people", "chromosomes", "kind"), [(12, 4, "people"), (1, 12, "chromosomes"), (1, 4, "model")]
)
def test_the_bootstrap_spread_is_that_of_a_count(people, chromosomes, kind, ax):
    genome = dict.fromkeys(map(str, range(chromosomes)), 300)
    fit = admixture.fit(
        admixture.simulate(people, t=10, fractions={"A": 0.5, "B": 0.5}, lengths_cm=genome)
    )
    assert fit.groups["bootstrap"].item() == kind
    assert fit.se["t"] == pytest.approx(10 / np.sqrt(fit.groups["switches"].item()), rel=0.4)
    assert "t + 1 generations" in repr(fit)
    assert fit.plot(ax).get_yscale() == "log"


def test_a_haplotype_of_one_ancestry_spoils_no_other():
    frame = admixture.simulate(2, t=6, fractions=TWO).frame
    frame.loc[(frame["sample"] == "S1") & (frame["haplotype"] == "1"), "ancestry"] = "B"
    tracts = admixture.read_tracts(frame)
    fit = admixture.fit(tracts, by="haplotype", n_bootstrap=50)
    assert fit.groups["status"].tolist() == ["one_ancestry", "ok", "ok", "ok"]
    assert fit.estimate.xs("t", level="term").isna().tolist() == [True, False, False, False]
    assert fit.estimate["S1", "1", "fraction_B"] == 1
    assert "one_ancestry" in fit.findings
    assert "one_ancestry" in admixture.fit(tracts, n_bootstrap=0).findings
    with ThreadPoolExecutor(2) as pool:
        again = admixture.fit(tracts, by="haplotype", n_bootstrap=50, executor=pool)
    pd.testing.assert_frame_equal(again.to_frame(), fit.to_frame())
    with pytest.raises(EstimationError, match="no admixture"):
        admixture.fit(admixture.read_tracts(frame.assign(ancestry="B")))


def test_sex_bias_solves_for_the_founders():
    tracts = admixture.simulate(
        300, t=8, fractions={"A": 0.5, "B": 0.5}, x_fractions={"A": 0.6, "B": 0.4}
    )
    fit = admixture.sex_bias(tracts, "A")
    autosomes, x = fit.estimate[:2]
    assert list(fit.estimate[2:4]) == pytest.approx([3 * x - 2 * autosomes, 4 * autosomes - 3 * x])
    assert fit.conf_int().loc["female", "lower"] < 0.8 < fit.conf_int().loc["female", "upper"]
    assert "sex_chromosomes" in admixture.fit(tracts, n_bootstrap=0).findings
    with pytest.raises(InputError, match="named X"):
        admixture.sex_bias(admixture.simulate(2, t=8, fractions=TWO), "A")


def test_sex_bias_follows_the_x_through_recent_generations():
    female, male = 0.9, 0.1
    for _ in range(3):
        female, male = (female + male) / 2, female
    rows = [
        (person, chrom, *tract)
        for person in "abcdef"
        for chrom, share in (("1", 0.5), ("X", male))
        for tract in ((0, 100 * share, "A"), (100 * share, 100, "B"))
    ]
    men = admixture.read_tracts(
        pd.DataFrame(rows, columns=["sample", "chrom", "start_cm", "end_cm", "ancestry"])
    )
    assert list(admixture.sex_bias(men, "A", t=2).estimate[2:4]) == pytest.approx([0.9, 0.1])


def test_the_commands(cli, tmp_path):
    tracts = admixture.simulate(6, t=8, fractions=TWO, x_fractions=TWO)
    admixture.invert_labels(tracts, "2").frame.to_csv(tmp_path / "t.csv", index=False)
    run = cli("admixture", "fit", tmp_path / "t.csv", "--painting", tmp_path / "p.png")
    assert "Chromosome 2 disagrees" in run.err
    assert (tmp_path / "p.png").exists()
    run = cli("admixture", "fit", tmp_path / "t.csv", "--repair", "labels")
    assert list(pd.read_table(io.StringIO(run.out))["estimate"]) == pytest.approx(
        list(point(tracts))
    )
    assert (
        "m2\t" in cli("admixture", "fit", tmp_path / "t.csv", "--pulses", 2, "--n-bootstrap", 5).out
    )
    assert "female\t" in cli("admixture", "sex-bias", tmp_path / "t.csv", "--ancestry", "A").out
    assert cli("admixture", "fit", tmp_path / "t.csv", "--source", "A").status == 2
