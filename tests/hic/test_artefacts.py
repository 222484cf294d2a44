"""Low mappability, stripes and blocks."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from genestats import hic
from genestats.core import InputError
from genestats.hic.artefacts import kernels
from tests.hic import twins

GROUPS = {"wt": 2, "ko": 2}


def found(mask):
    return mask.blocks.to_numpy()[:, :5].tolist()


@pytest.mark.parametrize("seed", range(4))
def test_the_scan_finds_the_best_rectangle(seed):
    upper = np.triu(np.random.default_rng(seed).normal(-0.3, 1, (9, 9)), 1)
    totals, edges = np.zeros(9), np.zeros((9, 4), np.int64)
    table = kernels.summed_area(upper + upper.T)
    kernels.best_rectangles(table, np.arange(1, 10), 0.0, totals, edges)
    assert totals.max() == pytest.approx(twins.best_rectangle(upper + upper.T))


@pytest.mark.parametrize(
    ("block", "fold", "condition"),
    [
        ((0, 49, 25, 25), {"ko": 2.5}, "ko"),
        ((10, 10, 15, 34), {"wt": 2.5}, "wt"),
        ((5, 16, 28, 40), {"ko": 3}, "ko"),
        ((10, 12, 20, 39), 5, "all"),
    ],
)
def test_blocks_are_found_with_their_condition(block, fold, condition):
    contacts = hic.simulate(50, replicates=GROUPS, blocks=[(*block, fold)], bias_sd=0.2)
    mask = hic.find_stripes(contacts)
    assert found(mask) == [[*block, condition]]
    size = fold if condition == "all" else fold[condition]
    assert mask.blocks["fold"][0] == pytest.approx(size, rel=0.2)
    assert "stripe" in contacts.masked(mask).findings


def test_a_block_is_found_once_across_windows_and_on_an_executor():
    contacts = hic.simulate(160, blocks=[(70, 73, 85, 100, 6)])
    with ThreadPoolExecutor(2) as pool:
        mask = hic.find_stripes(contacts, window=80, executor=pool)
    assert found(mask) == [[70, 73, 85, 100, "all"]]


def test_clean_maps_and_loops_are_left_alone():
    peak = [(19, 21, 39, 41, {"ko": 3})]
    for seed in range(5):
        contacts = hic.simulate(60, replicates=GROUPS, blocks=peak, bias_sd=0.1, rng=seed)
        mask = hic.find_artefacts(contacts)
        assert mask.findings.codes == ["no_low_mappability", "no_stripes"]


def test_real_domains_are_left_alone_and_a_rearrangement_among_them_is_found(reference):
    pytest.importorskip("cooler")
    real = hic.read_contacts(reference / "hic" / "rao2014_chr11_10kb.cool")
    assert hic.find_stripes(real).blocks.empty
    rng, counts = np.random.default_rng(0), real.matrix("chr11:77,390,000-78,600,000").toarray()
    half = rng.binomial(counts.astype(int), 0.5)
    other = counts - half
    other[30:32, 45:75] += rng.poisson(counts[30:32, 45:75] * 0.75)
    mask = hic.find_stripes(twins.contacts_of({"wt": half, "ko": other}))
    assert found(mask) == [[30, 31, 45, 74, "ko"]]


@pytest.mark.parametrize("low", [[5], [10, 11], [0, 7, 20]])
def test_the_contacts_place_the_mappability_threshold(low, ax):
    simulated = hic.simulate(24, replicates=GROUPS, low_mappability=low)
    counts = {name: simulated.select(name).matrix().toarray() for name in ("wt", "ko")}
    evenly = 0.6 + simulated.bins["mappability"].rank() / 60
    contacts = twins.contacts_of(counts, gc=simulated.bins["gc"], mappability=evenly)
    mask = hic.find_low_mappability(contacts)
    assert np.flatnonzero(mask.bins).tolist() == low
    assert len(contacts.masked(mask).plot_mappability(ax).collections[1].get_offsets()) == len(low)


def test_a_gap_or_a_threshold_serves_where_the_contacts_show_nothing():
    mappability = np.r_[0.1, 0.12, 0.11, np.nan, np.linspace(0.9, 1, 56)]
    contacts = twins.contacts_of(hic.simulate(60).matrix().toarray(), mappability=mappability)
    mask = hic.find_low_mappability(contacts)
    assert np.flatnonzero(mask.bins).tolist() == [0, 1, 2, 3]
    assert "a gap" in mask.findings.get("low_mappability").message
    assert hic.find_low_mappability(contacts, threshold=0.115).bins.sum() == 3
    with pytest.raises(InputError, match="no mappability"):
        hic.find_low_mappability(twins.contacts_of(twins.random_matrix(20, 0)))


def test_the_heat_map_draws_the_mask(ax):
    contacts = hic.simulate(30).masked(hic.Mask.of(30, bins=[3], blocks=[(10, 11, 20, 24)]))
    assert contacts.plot(ax, pixels=[(5, 15)]).images[1].get_array().count() == 29 + 10


def test_masks_check_their_bins():
    with pytest.raises(InputError, match="row numbers"):
        hic.Mask.of(10, bins=[10])
    with pytest.raises(InputError, match="first to a last"):
        hic.Mask.of(10, blocks=[(4, 2, 5, 6)])
    with pytest.raises(InputError, match="same map"):
        hic.simulate(20).masked(hic.Mask.of(10))
