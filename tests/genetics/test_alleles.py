import numpy as np
import pandas as pd
import pytest

from genestats.genetics import align_variants
from genestats.genetics.matching import builds_differ


def table(alleles, frequency):
    effect, _, other = alleles.partition("/")
    columns = {"effect_allele": [effect, "A"], "other_allele": [other or None, "G"]}
    return pd.DataFrame({"variant_id": ["v", "w"], "effect_allele_frequency": frequency} | columns)


@pytest.mark.parametrize(
    ("first", "second", "frequencies", "rule", "expected"),
    [
        ("A/G", "a/g", (0.2, 0.2), "infer", "same"),
        ("A/G", "G/A", (0.2, 0.8), "infer", "swapped"),
        ("A/G", "T/C", (0.2, 0.2), "infer", "other_strand"),
        ("A/G", "A/C", (0.2, 0.2), "infer", "allele_mismatch"),
        ("A/G", "G", (0.2, 0.8), "infer", "swapped"),
        ("A", "G/A", (0.2, 0.8), "infer", "swapped"),
        ("A", "G", (0.2, 0.8), "infer", "allele_mismatch"),
        ("A/T", "A/T", (0.2, 0.8), "infer", "other_strand_swapped"),
        ("A/T", "T/A", (0.2, 0.2), "infer", "other_strand"),
        ("A/T", "T/A", (0.42, 0.58), "infer", "swapped"),
        ("C/G", "C/G", (0.2, 0.45), "infer", "ambiguous"),
        ("C/G", "C/G", (0.2, np.nan), "infer", "ambiguous"),
        ("C/G", "G/C", (np.nan, np.nan), "same_strand", "swapped"),
        ("C/G", "C/G", (0.2, 0.2), "drop", "palindromic"),
        ("TCA/T", "T/TCA", (0.2, 0.8), "infer", "swapped"),
        ("TCA/T", "D/I", (0.2, 0.8), "infer", "swapped"),
        ("I/D", "AT/-", (0.2, 0.2), "infer", "same"),
        ("I/D", "A/G", (0.2, 0.2), "infer", "indel_code"),
    ],
)
def test_orientation(first, second, frequencies, rule, expected):
    tables = {"a": table(first, frequencies[0]), "b": table(second, frequencies[1])}
    aligned = align_variants(tables, palindromic=rule)
    assert aligned.table.loc["v", "b"] == expected
    if "v" in aligned.variants.index:
        assert aligned.signs["b"][0] == (-1 if expected.endswith("swapped") else 1)
    else:
        assert aligned.findings.get(f"variants_{expected}").evidence["variants"] == ["v"]


def test_builds_are_compared_by_meaning():
    assert not builds_differ({"a": "hg19", "b": "GRCh37.p13", "c": None, "d": "b37"})
    assert builds_differ({"a": "hg19", "b": "hg38"}) == "a is on hg19, b is on hg38"
