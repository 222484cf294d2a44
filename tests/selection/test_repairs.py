from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from genestats import selection
from genestats.core import GenestatsWarning, InputError
from genestats.selection import polarise, split_error_rate


@pytest.fixture
def data():
    variants = pd.DataFrame(
        {
            "variant_id": ["ct", "ag", "ac"],
            "effect_allele": ["T", "g", "A"],
            "other_allele": ["C", "A", "C"],
            "outgroup_allele": ["t", "A", "A"],
        }
    )
    counts = [[36, 5, 1], [20, 9, 2]]
    return selection.TimeSeries(
        counts=counts, totals=40, generations=[0, 6], variants=variants, error_rate=[0.16, 0.005]
    )


def test_polarising_flips_only_ancestral_counts_and_only_once(data):
    derived = polarise(data)
    assert derived.counts.tolist() == [[4, 5, 39], [20, 9, 38]]
    assert derived.variants["effect_allele"].tolist() == ["C", "G", "C"]
    assert derived.findings.get("polarised").evidence == {"n": 2}
    assert data.counts[0, 0] == 36
    assert np.array_equal(polarise(derived).counts, derived.counts)


def test_damage_follows_deamination_in_either_order_of_the_steps(data):
    first = split_error_rate(polarise(data), instrument_error=0.01)
    second = polarise(split_error_rate(data, instrument_error=0.01))
    for rates in (first.error_rate, second.error_rate):
        assert rates.focal_to_other.tolist() == [[0.31, 0.31, 0.16], [0.005] * 3]
        assert rates.other_to_focal.tolist() == [[0.01, 0.01, 0.16], [0.005] * 3]
    assert first.frequencies().iloc[0, 0] == pytest.approx((0.1 - 0.01) / 0.68)
    with pytest.raises(InputError, match="already differ"):
        split_error_rate(first, instrument_error=0.01)


def test_excess_error_at_a_transversion_is_doubtful(data):
    with pytest.warns(GenestatsWarning, match="stays symmetric"):
        split_error_rate(data.select("ac"), instrument_error=0.01)


@pytest.mark.parametrize(
    ("outgroup", "message"),
    [
        (["G", "A", "A"], "'ct' is 'G', which matches neither T nor C"),
        ({"ct": "C", "ac": "A"}, "'ag' is unknown"),
        (["C", "A"], "one for each of 3 loci"),
    ],
)
def test_an_unusable_outgroup_is_named(data, outgroup, message):
    with pytest.raises(InputError, match=message):
        polarise(data, outgroup)


def test_chunks_give_one_finding_and_may_vanish(data):
    data = replace(data, variants=data.variants.assign(outgroup_allele=["T", "N", "G"]))
    (kept,) = polarise((data.select(name) for name in data.variants.index), unmatched="drop")
    assert list(kept.variants.index) == ["ct"]
    assert kept.findings.get("outgroup_unmatched").evidence == {"n": 2}
    with pytest.raises(InputError, match="No locus has an outgroup"):
        polarise(data.select("ag"), unmatched="drop")
