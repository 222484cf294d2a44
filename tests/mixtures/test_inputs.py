"""Slow twins, invariances, planted defects, and files as people have them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import nnls

from genestats import GenestatsError, GenestatsWarning, mixtures
from genestats.core import InputError
from genestats.mixtures.engine import nonnegative
from genestats.mixtures.signatures.catalogues import CHANNELS

STUDY = mixtures.simulate()
KNOWN = pd.DataFrame(
    np.random.default_rng(0).dirichlet(np.full(96, 0.4), 8), list("abcdefgh"), CHANNELS
)
COUNTS = pd.DataFrame(
    np.random.default_rng(1).multinomial(2000, [0.7, 0.3] @ KNOWN[:2], 3), columns=CHANNELS
)


@given(st.integers(0, 1000))
def test_the_engine_is_nonnegative_least_squares(seed):
    rng = np.random.default_rng(seed)
    a, y, x = rng.normal(size=(30, 12)), rng.normal(size=30), rng.random(12)
    nonnegative(a.T @ a, a.T @ y, x)
    assert_allclose(x, nnls(a, y)[0], atol=1e-9)


def test_units_order_and_layout_change_nothing(tmp_path):
    plain = mixtures.deconvolve(STUDY.mixed, STUDY.reference)
    assert not any(finding.doubtful for finding in plain.findings)
    assert_allclose(plain.estimate, STUDY.shares, atol=0.08)
    (1000 * STUDY.mixed).T[::-1].to_csv(tmp_path / "mixed.csv", index_label="gene")
    assert_allclose(
        mixtures.deconvolve(tmp_path / "mixed.csv", STUDY.reference).estimate,
        plain.estimate,
        atol=1e-6,
    )
    content = pd.Series([2, 1, 1, 1], STUDY.reference.index)
    cells = mixtures.deconvolve(STUDY.mixed, STUDY.reference, rna_content=content[::-1]).estimate
    assert_allclose(
        cells["type0"] / cells["type1"], plain.estimate["type0"] / plain.estimate["type1"] / 2
    )


def test_defects_of_a_deconvolution():
    mixed, reference = STUDY.mixed, STUDY.reference
    for pair, message in [
        ((mixed, reference[1:]), "lacks a component"),
        ((np.log2(mixed + 1), np.log2(reference + 1)), "look like logs"),
        (
            (mixed, pd.concat([reference, (reference[:1] + 1).set_axis(["twin"])])),
            "nearly mixtures",
        ),
    ]:
        with pytest.warns(GenestatsWarning) as caught:
            mixtures.deconvolve(*pair)
        assert any(message in str(each.message) for each in caught)
    with pytest.raises(InputError, match="share 0 features"):
        mixtures.deconvolve(mixed.add_prefix("x"), reference)


@pytest.mark.parametrize(
    "spelling",
    ["{0}{2}{6}>{0}{4}{6}", "{0}{2}{6}>{4}", "{2}>{4}:{0}{2}{6}", "{2}{4} {0}.{6}", "{0}{2}{6}{4}"],
)
def test_channels_in_another_order_and_spelling(spelling):
    other = COUNTS.rename(columns=lambda name: spelling.format(*name)).T.sort_index()
    found = mixtures.fit_signatures(other, KNOWN)
    assert_allclose(found.estimate, mixtures.fit_signatures(COUNTS, KNOWN).estimate)
    assert (found.estimate.to_numpy() > 0).sum(axis=0).tolist() == [3, 3, 0, 0, 0, 0, 0, 0]


def test_a_handful_of_mutations_gives_wide_limits():
    with pytest.warns(GenestatsWarning, match="under 100"):
        found = mixtures.fit_signatures(
            pd.DataFrame([1 * (np.arange(96) % 20 == 0)], columns=CHANNELS), KNOWN
        )
    limits = found.conf_int()
    assert (limits["upper"] - limits["lower"]).min() > 2.5
    many = mixtures.fit_signatures(COUNTS, KNOWN)
    assert many.test_presence("b").max() < 1e-20 < 0.001 < many.test_presence("c").min()


def test_a_catalogue_from_a_vcf(tmp_path):
    fasta, vcf = tmp_path / "genome.fa", tmp_path / "t1.vcf"
    fasta.write_text(">chr1 a test\nAACGT\nttgAC\n")
    head = "##fileformat=VCFv4.2\n##source=test\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n"
    calls = [
        (3, "C", "T", "PASS"),
        (8, "G", "T", "."),
        (9, "A", "G", "PASS"),
        (5, "T", "A", "weak"),
        (2, "AC", "A", "."),
    ]
    vcf.write_text(head + "".join(f"1\t{p}\t.\t{r}\t{a}\t.\t{f}\t.\n" for p, r, a, f in calls))
    counts = mixtures.catalogue(vcf, fasta).counts.loc["t1"]
    assert counts[counts > 0].to_dict() == {"A[C>T]G": 1, "T[C>A]A": 1, "G[T>C]C": 1}
    assert mixtures.count_trinucleotides(fasta)[["ACG", "TTT", "GTT", "GTC"]].tolist() == [
        2,
        1,
        2,
        1,
    ]
    fasta.write_text(">1\nTTAACGTTTGAC\n")
    with pytest.raises(InputError, match="same genome build"):
        mixtures.catalogue(vcf, fasta)


def test_formalin_damage(tmp_path):
    (tmp_path / "g.fa").write_text(">1\n" + "ACA" * 100)
    calls = pd.DataFrame({"chrom": "1", "pos": np.arange(2, 300, 3), "ref": "C", "alt": "T"})
    with pytest.warns(GenestatsWarning, match="formalin"):
        mixtures.catalogue(calls, tmp_path / "g.fa")


def test_copy_number_and_reference_bias_are_not_regulation():
    rng, copies = np.random.default_rng(0), np.tile([1, 3], 300)
    odds = 1.1 * (0.6 * copies + 0.4) * np.where(np.arange(600) < 4, 8, 1)
    ref = rng.binomial(200, odds / (1 + odds))
    sites = pd.DataFrame(
        {
            "gene": np.arange(600) // 2,
            "refCount": ref,
            "altCount": 200 - ref,
            "ref_copies": copies,
            "alt_copies": 1,
        }
    )
    found = mixtures.allelic_expression(sites, purity=0.6)
    assert found.reference_fraction == pytest.approx(1.1 / 2.1, abs=0.005)
    assert found.genes.query("qvalue < 0.01").index.tolist() == ["0", "1"]


def test_a_matrix_with_notes_or_its_labels_last(tmp_path):
    path, table = tmp_path / "mixed.csv", STUDY.mixed.T
    right = mixtures.deconvolve(STUDY.mixed, STUDY.reference).estimate
    table.assign(gene=table.index, note="checked").to_csv(path, index=False)
    found = mixtures.deconvolve(path, STUDY.reference)
    assert_allclose(found.estimate, right, atol=1e-9)
    assert found.findings.get("text_columns").evidence["columns"] == ["note"]
    table.assign(sample1=["#DIV/0!", *table["sample1"][1:]]).to_csv(path)
    with pytest.raises(GenestatsError, match="'sample1', data row 1"):
        mixtures.deconvolve(path, STUDY.reference)
