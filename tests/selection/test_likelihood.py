import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genestats import selection
from genestats.core import GenestatsWarning, InputError, SizeLimitError
from genestats.selection import Miscalls, loglik
from genestats.selection.hmm import transitions
from tests.selection import twins

K, N, G = np.array([3, 0, 9, 7, 15]), np.array([20, 0, 25, 10, 20]), np.array([0, 2, 7, 7, 12])
HAPLOID = {"population_size": 40, "ploidy": 1}
SIZES = np.repeat([30, 80, 12], [4, 5, 4])
RATES = np.array([0.3, 0.1, 0.2, 0.05, 0.15])
EPOCHS = pd.DataFrame({"start": [9, 1, 4], "end": [20, 3, 8], "Ne": [12, 30, 80]})


@pytest.mark.parametrize(
    ("ours", "twin"),
    [
        ({}, {}),
        ({"ploidy": 2, "dominance": 1.3}, {"ploidy": 2, "sizes": 80, "h": 1.3}),
        ({"ploidy": 2, "heterozygote_s": 0.05}, {"ploidy": 2, "sizes": 80, "h": 0.25}),
        ({"population_size": SIZES}, {"sizes": SIZES}),
        ({"population_size": {0: 30, 4: 80, 9: 12}}, {"sizes": SIZES}),
        ({"population_size": EPOCHS}, {"sizes": SIZES}),
        ({"mutation_rate": (0.02, 0.005)}, {"mutation": (0.02, 0.005)}),
        ({"error_rate": RATES}, {"lost": RATES, "gained": RATES}),
        ({"error_rate": Miscalls(RATES, 0.01)}, {"lost": RATES, "gained": 0.01}),
        ({"pool_chromosomes": 8, "error_rate": (0.1, 0)}, {"pool": 8, "lost": 0.1}),
        ({"initial": 0.123}, {"start": 0.123}),
        ({"initial": "new_mutation"}, {"start": 1 / 40}),
        ({"start_generation": -3}, {"generations": G + 3}),
    ],
)
def test_equals_the_obvious_chain(ours, twin):
    wanted = twins.chain(K, N, **{"generations": G, "s": 0.2, "sizes": 40, "ploidy": 1} | twin)[0]
    assert loglik(K, N, G, s=0.2, **HAPLOID | ours) == pytest.approx(wanted, abs=1e-10)


def test_one_sample_of_a_uniform_frequency_is_uniform():
    values = loglik([np.arange(11)], 10, [0], s=0.3, population_size=1e6, ploidy=2)
    assert values == pytest.approx(np.full(11, -np.log(11)), abs=1e-6)


def test_uniform_counts_gives_the_ends_full_weight():
    value = loglik([0], [500], [0], s=0, population_size=9, ploidy=1, initial="uniform_counts")
    assert value == pytest.approx(np.log(1 / 10))


@pytest.mark.parametrize("size", [200, 50_000])
def test_a_new_mutation_survives_as_a_branching_process_says(size):
    extinct = 0.0
    for _ in range(6):
        extinct = np.exp(1.1 * (extinct - 1))
    model = {"population_size": size, "ploidy": 1, "initial": "new_mutation"}
    value = loglik([0, 0], [0, 100 * size], [0, 6], s=0.1, **model)
    assert np.exp(value) == pytest.approx(extinct, abs=2 / size)


@pytest.mark.parametrize("size", [50, 50_000])
def test_loss_is_absorbing_unless_there_is_mutation_or_error(size):
    data, model = ([0, 1], 10, [0, 30]), {"population_size": size, "ploidy": 1, "initial": 0.0}
    assert loglik(*data, s=0.5, **model) == -np.inf
    assert np.isfinite(loglik(*data, s=0.5, mutation_rate=1e-12, **model))
    assert np.isfinite(loglik(*data, s=0.5, error_rate=0.001, **model))


@pytest.mark.parametrize(
    ("truth", "model"),
    [
        ({"initial": 0.002, "totals": 2000}, {}),
        ({"initial": 0.998, "totals": 30}, {"mutation_rate": 1e-4}),
        ({"initial": 0.4, "totals": 20_000}, {"population_size": {0: 750, 9: 20, 12: 600}}),
        ({"initial": 0.01, "totals": 100, "s": 0.8}, {"dominance": 0}),
    ],
)
def test_the_lattice_is_close_to_the_full_chain(truth, model):
    model, truth = {"population_size": 750, "ploidy": 2} | model, {"s": 0.05} | truth
    data = selection.simulate(generations=[0, 1, 5, 25], n_loci=20, **truth, **model)
    grid = truth["s"] + np.array([-0.1, 0])
    exact = loglik(data, s=grid, method="exact", **model)
    thinned = loglik(data, s=grid, **model)
    assert 0 < np.abs(thinned - exact)[exact > exact.max(axis=0) - 5].max() < 1e-3


@pytest.mark.parametrize("size", [60, 30_000])
def test_a_batch_joins_matrices_and_agrees_with_single_loci(size, monkeypatch):
    model, rng = {"population_size": size, "ploidy": 1}, np.random.default_rng(0)
    totals, errors = rng.integers(1, 60, (3, 300)), rng.uniform(0, 0.1, (3, 300))
    totals[:, 7] *= 50
    data = selection.simulate(
        s=0, generations=[0, 21, 42], totals=totals, error_rate=errors, n_loci=300, **model
    )
    batch = loglik(data, s=[0, 0.1], **model)
    monkeypatch.setattr(transitions, "_CACHED_VALUES", 0)
    for locus in (0, 7, 299):
        assert loglik(data.select(locus), s=[0, 0.1], **model)[:, 0] == pytest.approx(
            batch[:, locus]
        )


@given(st.integers(0, 10**6), st.floats(-0.3, 0.5), st.sampled_from([15, 4000]))
def test_flipping_the_allele_or_shuffling_samples_changes_nothing(seed, s, size):
    rng = np.random.default_rng(seed)
    k, h = rng.binomial(N, 0.4), rng.random()
    model = {"population_size": size, "ploidy": 2}
    value = loglik(k, N, G, s=s, dominance=h, error_rate=(0.1, 0.01), **model)
    order = np.r_[2, rng.permutation([0, 1, 3]), 4]
    flipped = (N - k)[order], N[order], G[order] + 500
    other = loglik(*flipped, s=-s / (1 + s), dominance=1 - h, error_rate=(0.01, 0.1), **model)
    assert other == pytest.approx(value, abs=1e-5)


def test_empty_samples_add_nothing_but_the_first_sets_the_start():
    model = {"s": 0.1, "population_size": 5000, "ploidy": 1}
    plain = loglik([3, 9], 20, [10, 30], **model)
    assert loglik([3, np.nan, 9, 0], [20, 20, 20, 0], [10, 17, 30, 40], **model) == plain
    earlier = loglik([0, 3, 9], [0, 20, 20], [0, 10, 30], **model)
    assert earlier == loglik([3, 9], 20, [10, 30], start_generation=0, **model) != plain


def test_replicates_multiply():
    both = selection.TimeSeries(
        counts=[3, 9, 5, 4], totals=20, generations=[0, 9, 0, 12], replicates=list("aabb")
    )
    apart = loglik([3, 9], 20, [0, 9], s=0.1, **HAPLOID) + loglik(
        [5, 4], 20, [0, 12], s=0.1, **HAPLOID
    )
    assert loglik(both, s=0.1, **HAPLOID) == pytest.approx([apart])


def test_frames_are_matched_by_label_and_left_unchanged():
    counts = pd.DataFrame({"a": [1, 5], "b": [30, 2]})
    totals = pd.DataFrame({"b": [40, 40], "a": [10, 10]})
    errors = pd.DataFrame({"b": [0.2, 0.2], "a": [0, 0]})
    values = loglik(counts, totals, [0, 5], s=[0, 0.1, 0.2], error_rate=errors, **HAPLOID)
    assert values.shape == (3, 2)
    assert values[1, 0] == pytest.approx(loglik([1, 5], 10, [0, 5], s=0.1, **HAPLOID))
    assert list(totals) == ["b", "a"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"counts": [3, 21, 9]}, "21 at position 1.*above its total"),
        ({"counts": [0.1, 0.5, 0.9]}, "whole numbers"),
        ({"counts": np.ones((5, 3))}, "transpose"),
        ({"generations": [20, 10, 0]}, "Time runs the wrong way"),
        ({"generations": [-4500, -3500, -2500]}, "look like calendar years"),
        ({"generations": [1939, 1940, 1946]}, "start_generation=1939"),
        ({"generations": [0, 200_000, 400_000]}, "If these are years"),
        ({"generations": [0, 3.6, 7.1]}, "whole numbers; round them"),
        ({"start_generation": 5}, "after the first sample"),
        ({"population_size": EPOCHS.drop(index=2)}, "hole: no size for generations 4 to 8"),
        ({"population_size": EPOCHS.assign(end=[15, 3, 8])}, "generations 16 to 20"),
        ({"population_size": EPOCHS.assign(end=[20, 4, 8])}, "generation 4 two sizes"),
        ({"population_size": EPOCHS.assign(end=[20, 0, 8])}, "wrong way in the size schedule"),
        ({"population_size": EPOCHS, "generations": [300, 600, 900]}, "If either is in years"),
        ({"population_size": [100, 200, 300]}, "need 21"),
        ({"population_size": {}}, "no rows"),
        ({"population_size": 0}, "at least one individual"),
        ({"error_rate": 0.5}, "unidentifiable"),
        ({"error_rate": (0.8, 0.3)}, "0.8 and 0.3"),
        ({"error_rate": [0.1, 0.1]}, "one for each of the 3 samples"),
        ({"ploidy": 4}, "ploidy"),
        ({"dominance": 1}, "no meaning for haploids"),
        ({"heterozygote_s": 0.1}, "needs ploidy=2"),
        ({"s": -1}, "must be above zero"),
        ({"initial": "beta"}, "uniform"),
        ({"mutation_rate": [1e-8] * 3}, "one rate"),
        ({"totals": None}, "or one TimeSeries"),
    ],
)
def test_bad_input_names_its_cause(change, message):
    call = {"counts": [3, 5, 9], "totals": 20, "generations": [0, 10, 20], "s": 0, **HAPLOID}
    with pytest.raises(InputError, match=message):
        loglik(**call | change)


def test_elapsed_years_are_noticed_from_the_lack_of_drift():
    with pytest.warns(GenestatsWarning, match="If the times are years"):
        loglik([9, 11, 10], 20, [0, 280, 560], s=0, **HAPLOID)


@pytest.mark.parametrize(("size", "method"), [(30_000, "exact"), (1e10, "auto")])
def test_size_limits(size, method):
    with pytest.raises(SizeLimitError, match="chromosomes"):
        loglik(K, N, G, s=0, population_size=size, ploidy=1, method=method)
