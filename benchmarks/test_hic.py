from functools import cache

import numpy as np
import pytest

from genestats import hic

pytestmark = pytest.mark.parametrize(
    "n_bins", [1000, pytest.param(10_000, marks=pytest.mark.large)]
)


@cache
def data(n_bins):
    contacts = hic.simulate(n_bins, replicates={"wt": 2, "ko": 2}, max_distance=250, bias_sd=0.2)
    rng = np.random.default_rng(0)
    first = rng.integers(20, n_bins - 220, n_bins)
    return contacts, np.c_[first, first + rng.integers(20, 200, n_bins)], hic.balance(contacts)


def test_read(measure, n_bins, tmp_path):
    pytest.importorskip("cooler")
    from benchmarks.peers.hic import write_map

    write_map(tmp_path / "map.cool", {"chr1": n_bins}, np.random.default_rng(0))
    assert len(measure(hic.read_contacts, tmp_path / "map.cool").bins) == n_bins


def test_balance(measure, n_bins):
    assert measure(hic.balance, data(n_bins)[0]).status == "ok"


def test_expected(measure, n_bins):
    contacts, _, weights = data(n_bins)
    assert len(measure(hic.expected_cis, contacts, weights=weights).table) == n_bins


def test_pileup(measure, n_bins):
    contacts, pixels, weights = data(n_bins)
    assert abs(measure(hic.pileup, contacts, pixels, weights=weights).estimate) < 0.1


@pytest.mark.parametrize("background", ["donut", "model"])
def test_enrichment(measure, n_bins, background):
    contacts, pixels, weights = data(n_bins)

    def compare():
        result = hic.enrichment(contacts, pixels, background=background, weights=weights)
        return result.compare().to_frame()

    assert (measure(compare)["pvalue"] < 0.05).mean() < 0.1


def test_loops(measure, n_bins):
    contacts, _, weights = data(n_bins)
    assert measure(hic.call_loops, contacts, weights=weights).loops.empty


def test_stripes(measure, n_bins):
    region = ("chr1", 0, n_bins * 4000)
    assert measure(hic.find_stripes, data(n_bins)[0], regions=region).blocks.empty
