import numpy as np
import pandas as pd
import pytest

import genestats as gs
from genestats import admixture
from genestats.core import InputError

COLUMNS = ["haplotype", "start_cm", "end_cm", "ancestry", "posterior"]


def mirrored(quality):
    rows = [("1", 0, 50, "A", 0.9), ("1", 50, 53, "B", quality), ("1", 53, 100, "A", 0.9)]
    rows += [("2", 0, 50, "B", 0.9), ("2", 50, 53, "A", quality), ("2", 53, 80, "B", 0.9)]
    rows += [("2", 80, 82, "A", 0.9), ("2", 82, 100, "B", 0.9)]
    return admixture.read_tracts(pd.DataFrame(rows, columns=COLUMNS).assign(chrom=1))


def person(rng, shares=(0.1, 0.9)):
    parents = [
        admixture.simulate(1, t=6, fractions={"A": m, "B": 1 - m}, rng=rng).frame for m in shares
    ]
    frames = [frame[frame["haplotype"] == h] for frame, h in zip(parents, "12", strict=True)]
    return admixture.read_tracts(pd.concat(frames))


def test_mirrored_tracts_go_and_a_real_short_one_stays(ax):
    tracts = mirrored(0.6)
    suspects = admixture.find_mirrored_tracts(tracts)
    repaired = admixture.relabel_tracts(tracts, suspects)
    assert repaired.frame["end_cm"].tolist() == [100, 80, 82, 100]
    assert repaired.findings.codes[-2:] == ["mirrored_tracts", "tracts_relabelled"]
    assert len(suspects.plot(ax).patches) == 10
    assert admixture.find_mirrored_tracts(mirrored(0.9)).table.empty
    with pytest.raises(InputError, match="other tracts"):
        admixture.relabel_tracts(repaired, suspects)


def test_clean_tracts_are_left_alone():
    tracts = admixture.simulate(20, t=30, fractions={"A": 0.5, "B": 0.5})
    for find in (
        admixture.find_mirrored_tracts,
        admixture.find_phase_switches,
        admixture.find_inverted_labels,
    ):
        assert not find(tracts).findings


def test_phase_switches_are_undone():
    clean = person(np.random.default_rng(0), (0.02, 0.98))
    rows, n = [], 0
    for _, chromosome in clean.frame.groupby("chrom", observed=True):
        hosts = chromosome[(chromosome["start_cm"] < 39) & (chromosome["end_cm"] > 41)]
        switched = hosts["ancestry"].nunique() == 2
        left = chromosome[chromosome["start_cm"] < 40].assign(
            end_cm=lambda x: x["end_cm"].clip(upper=40)
        )
        right = chromosome[chromosome["end_cm"] > 40].assign(
            start_cm=lambda x: x["start_cm"].clip(lower=40)
        )
        if switched:
            right["haplotype"] = right["haplotype"].map({"1": "2", "2": "1"}).astype(str)
        rows, n = [*rows, left, right], n + switched
    tracts = admixture.read_tracts(pd.concat(rows))
    suspects = admixture.find_phase_switches(tracts)
    assert len(suspects.table) == n > 10
    pd.testing.assert_frame_equal(admixture.rephase(tracts, suspects).frame, clean.frame)


def test_two_repairs_that_the_data_cannot_tell_apart_are_both_answered(ax):
    clean = person(np.random.default_rng(1))
    check = admixture.find_inverted_labels(admixture.invert_labels(clean, "chr3"))
    assert (check.chrom, check.ancestries) == ("3", ("A", "B"))
    assert check.answers.index.tolist() == [
        "none",
        "invert labels on 3",
        "exchange haplotypes on 3",
    ]
    truth = admixture.fit(clean, by="haplotype", n_bootstrap=0).estimate
    assert list(check.answers.loc["invert labels on 3"]) == pytest.approx(list(truth))
    assert "cannot tell" in check.findings.get("rival_repairs").message
    assert len(check.plot(ax).patches) == 44


def test_the_inverted_pair_is_found_among_three_ancestries():
    tracts = admixture.simulate(10, t=8, fractions={"A": 0.1, "B": 0.2, "C": 0.7})
    check = admixture.find_inverted_labels(admixture.invert_labels(tracts, "5", ancestries="AC"))
    assert (check.chrom, check.ancestries) == ("5", ("A", "C"))
    assert "rival_repairs" not in check.findings


def test_each_exchange_is_its_own_inverse():
    tracts = person(np.random.default_rng(2))
    for repair in (admixture.invert_labels, admixture.exchange_haplotypes):
        assert not repair(tracts, "1").frame.equals(tracts.frame)
        pd.testing.assert_frame_equal(repair(repair(tracts, "1"), "1").frame, tracts.frame)


@pytest.mark.parametrize("number", [1, 2, 3])
def test_the_solver_reproduces_the_examples_exactly(data_dir, number):
    folder = data_dir / "cases" / gs.solvers.cases()["admixture-pulse"] / f"example-{number}"
    verdict = gs.solvers.grade(gs.solve("admixture-pulse", folder), folder / "eval_config.json")
    assert list(verdict.fields["answer"]) == pytest.approx(list(verdict.fields["truth"]), rel=1e-6)
