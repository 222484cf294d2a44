"""Balancing, expected, local backgrounds and pile-ups, against dense twins."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from genestats import hic
from genestats.core import EstimationError, GenestatsWarning, InputError, SizeLimitError
from tests.hic import twins

MATRIX = twins.random_matrix(50, 0)
WEIGHTS = np.where(np.isin(np.arange(50), [4, 33]), np.nan, np.linspace(0.5, 2, 50))
MASK = hic.Mask.of(50, bins=[20], blocks=[(8, 9, 12, 35)])
HIDDEN = MASK.covers(*np.ogrid[:50, :50])


@settings(max_examples=8)
@given(st.integers(0, 99), st.integers(0, 3))
def test_weights_make_rows_sum_to_one(seed, ignore_diags):
    matrix = twins.random_matrix(30, seed)
    options = {"mad_max": 0, "tolerance": 1e-16, "ignore_diags": ignore_diags}
    weights = hic.balance(twins.contacts_of(matrix), **options).weights
    assert_allclose(weights, twins.balance(matrix, ignore_diags), rtol=1e-7)


def test_cis_only_balances_each_chromosome_alone():
    contacts = twins.contacts_of(MATRIX, [30, 20])
    weights = hic.balance(contacts, cis_only=True, mad_max=0, tolerance=1e-16).weights
    alone = [twins.balance(MATRIX[own, own], 2) for own in (slice(30), slice(30, 50))]
    assert_allclose(weights, np.concatenate(alone), rtol=1e-7)


def test_fractional_values_balance_and_are_not_rounded():
    scaled = hic.balance(twins.contacts_of(MATRIX / 100), tolerance=1e-18).weights
    assert_allclose(scaled, 10 * hic.balance(twins.contacts_of(MATRIX), tolerance=1e-14).weights)


def test_a_masked_block_does_not_distort_the_weights_of_its_rows():
    clean = hic.balance(hic.simulate(120, dispersion=0)).weights
    spoilt = hic.simulate(120, dispersion=0, blocks=[(40, 41, 43, 70, 5)])
    masked = hic.balance(spoilt.masked(hic.Mask.of(120, blocks=[(40, 41, 43, 70)]))).weights
    assert_allclose(masked[40:42], clean[40:42], rtol=0.12)
    assert (hic.balance(spoilt).weights[40:42] < 0.5 * clean[40:42]).all()


def test_balancing_says_when_it_fails(ax):
    with pytest.warns(GenestatsWarning, match="did not converge"):
        result = hic.balance(twins.contacts_of(MATRIX), max_iterations=2)
    assert result.status == "not_converged"
    assert len(result.plot(ax).lines[0].get_ydata()) == len(result.to_frame()) == 50
    with pytest.raises(EstimationError, match="No bin has enough"):
        hic.balance(twins.contacts_of(MATRIX), min_nnz=100)


def test_expected_averages_unmasked_pixels_with_their_zeros():
    contacts = twins.contacts_of(MATRIX, [30, 20]).masked(MASK)
    values = twins.balanced(MATRIX, WEIGHTS, HIDDEN)
    cis = hic.expected_cis(contacts, weights=WEIGHTS).table
    assert_allclose(
        cis["mean"], np.r_[twins.decay(values[:30, :30]), twins.decay(values[30:, 30:])]
    )
    trans = hic.expected_trans(contacts, weights=WEIGHTS).table.iloc[0]
    assert (values[:30, 30:] == 0).any()
    assert trans["n_valid"] == np.isfinite(values[:30, 30:]).sum()
    assert trans["mean"] == pytest.approx(np.nanmean(values[:30, 30:]))
    pixel = hic.enrichment(contacts, [(2, 40)], weights=WEIGHTS, dispersion=0)
    assert pixel.expected.iat[0, 0] == pytest.approx(trans["mean"] / WEIGHTS[2] / WEIGHTS[40])


@pytest.mark.parametrize("weights", [None, "balance"])
@pytest.mark.parametrize("smoothing", ["interior", "cooltools"])
def test_regions_are_pooled_only_on_request(weights, smoothing, ax):
    arms = ["1:0-255,000", ("chr1", 255_000, 500_000, "q")]
    options = {"weights": weights, "regions": arms, "smoothing": smoothing}
    result = hic.expected_cis(twins.contacts_of(MATRIX), **options)
    assert result.table.groupby("region").size().to_dict() == {"1:0-255,000": 25, "q": 25}
    rows = result.table.query("distance == 5")
    assert rows["smoothed"].nunique() == 2
    assert result.pooled()["mean"][5] == pytest.approx(rows["sum"].sum() / rows["n_valid"].sum())
    assert len(result.plot(ax).lines) == 4


def test_the_first_diagonals_are_not_pulled_down():
    distance = np.abs(np.subtract.outer(range(60), range(60)))
    contacts = twins.contacts_of(1000 / np.maximum(distance, 1))
    ours, theirs = (
        hic.expected_cis(contacts, weights=None, smoothing=kind).table["smoothed"]
        for kind in ("interior", "cooltools")
    )
    assert np.isnan(ours[1])
    assert ours[2] == pytest.approx(500)
    assert theirs[2] < 475


@pytest.mark.parametrize("kernel", ["donut", "vertical", "horizontal", "lowleft"])
def test_local_backgrounds(kernel):
    pixels = [(1, 9), (10, 18), (22, 31), (30, 48), (24, 29)]
    contacts = twins.contacts_of(MATRIX).masked(MASK)
    result = hic.enrichment(contacts, pixels, background=kernel, weights=WEIGHTS, radii=(1, 4))
    values = twins.balanced(MATRIX, WEIGHTS, HIDDEN)
    for (i, j), ours in zip(pixels, result.expected["only"], strict=True):
        plain = twins.decay(values)[j - i] / WEIGHTS[i] / WEIGHTS[j]
        assert ours == pytest.approx(plain * twins.local_factor(values, i, j, kernel, 1, 4))


def test_a_pileup_is_the_mean_of_its_windows(ax):
    pixels = [(10, 22), (18, 30), (35, 6), (25, 40), (1, 20)]
    contacts = twins.contacts_of(MATRIX).masked(MASK)
    pile = hic.pileup(contacts, pixels, flank_bp=30_000, background="distance", weights=WEIGHTS)
    values = twins.balanced(MATRIX, WEIGHTS, HIDDEN)
    ratios = values / twins.decay(values)[np.abs(np.subtract.outer(range(50), range(50)))]
    stack = [ratios[i - 3 : i + 4, j - 3 : j + 4] for i, j in map(sorted, pixels[:4])]
    assert_allclose(pile.mean, np.nanmean(stack, axis=0))
    assert pile.findings.get("windows_outside").evidence == {"n": 1}
    assert pile.conf_int().lower < pile.estimate < pile.conf_int().upper
    assert pile.plot(ax).images[0].get_array().shape == (7, 7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regions": "chr9"}, "no chromosome 'chr9'"),
        ({"regions": "chr1:900,000-950,000"}, "holds no bin"),
        ({"regions": ["chr1", "chr1:0-50,000"]}, "overlap"),
        ({"regions": [("chr1", "a", 5)]}, "A region is"),
        ({"weights": "KR"}, "no stored weights named 'KR'"),
        ({"weights": np.ones(3)}, "each of 50 bins"),
        ({"weights": -WEIGHTS}, "negative"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        hic.expected_cis(twins.contacts_of(MATRIX), **options)


def test_dense_steps_have_limits():
    with pytest.raises(SizeLimitError, match="smaller region"):
        hic.simulate(6000, max_distance=2).plot()
    with pytest.raises(SizeLimitError, match="flank"):
        hic.pileup(twins.contacts_of(MATRIX), [(1, 9)], flank_bp=10**9)
