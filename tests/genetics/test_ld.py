import contextlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from genestats import genetics
from genestats.core import FileFormatError, GenestatsError, InputError, SizeLimitError
from genestats.genetics.ld import data as ld_matrix
from genestats.genetics.ld.read import read_ld
from tests.mr.twins import load

IDS = [f"rs{n}" for n in range(1, 13)]
VARIANTS = pd.DataFrame(
    {"variant_id": IDS, "chrom": "1", "position_bp": np.arange(12) * 10 + 5}
).assign(effect_allele="A", other_allele="G")
R = (-0.8) ** np.abs(np.subtract.outer(range(12), range(12)))
LD = genetics.LDMatrix(r=R, variants=VARIANTS, build="GRCh38")
FRAME = pd.DataFrame(R, IDS, IDS)
LABELLED = FRAME.rename(index="{}_A_G".format, columns="{}_A_G".format)


@pytest.mark.parametrize(
    ("name", "write", "variants"),
    [
        ("a.ld", lambda p: np.savetxt(p, R), VARIANTS),
        ("a.ld.gz", lambda p: np.savetxt(p, R, delimiter="\t"), VARIANTS),
        (
            "a.csv",
            lambda p: FRAME.to_csv(p, sep=";", decimal=",", header=False, index=False),
            VARIANTS,
        ),
        ("a.tsv", lambda p: FRAME[::-1].to_csv(p, sep="\t"), VARIANTS[::-1]),
        ("a.csv", lambda p: FRAME.to_csv(p, index=False), VARIANTS[::-1]),
        ("a.txt", lambda p: LABELLED.to_csv(p, sep=" ", index_label=False), None),
        ("a.npz", lambda p: np.savez(p, R=R, labels=IDS), VARIANTS[::-1]),
        ("a.npz", lambda p: np.savez(p, corr=R, snp=IDS, a1=["A"] * 12), None),
        ("a.npz", LD.write, None),
    ],
)
def test_forms_of_a_matrix(tmp_path, name, write, variants):
    write(tmp_path / name)
    ld = read_ld(tmp_path / name, variants).select(IDS)
    assert_allclose(ld.r, R)
    assert set(ld.variants["effect_allele"]) == {"A"}


def test_a_bim_and_a_region(tmp_path):
    VARIANTS.assign(cm=0).iloc[:, [1, 0, 5, 2, 3, 4]].to_csv(
        tmp_path / "a.bim", sep="\t", header=False, index=False
    )
    ld = read_ld(pd.DataFrame(R), tmp_path / "a.bim", region="chr1:15-35")
    assert ld.variants["variant_id"].tolist() == IDS[1:4]
    assert_allclose(ld.r, R[1:4, 1:4])


def test_the_stored_form_has_a_version(tmp_path):
    LD.write(tmp_path / "a.npz")
    back = read_ld(tmp_path / "a.npz")
    assert back.build == "GRCh38"
    pd.testing.assert_frame_equal(back.variants, LD.variants, check_dtype=False)
    np.savez(tmp_path / "a.npz", r=R, genestats_ld=2)
    with pytest.raises(FileFormatError, match="upgrade genestats"):
        read_ld(tmp_path / "a.npz")


def test_a_panel():
    dosage = np.random.default_rng(0).binomial(2, 0.3, (50, 12)).astype(float)
    dosage[:, 3], dosage[0, 0] = 1, np.nan
    ld = read_ld(genetics.Genotypes(dosage=dosage, samples=pd.RangeIndex(50), variants=VARIANTS))
    dosage[0, 0] = np.nanmean(dosage[:, 0])
    assert_allclose(ld.r, np.corrcoef(np.delete(dosage, 3, axis=1).T), atol=1e-12)
    assert ld.findings.codes == ["constant_variants", "missing_dosages"]
    assert ld.variants["effect_allele_frequency"][0] == pytest.approx(dosage[:, 0].mean() / 2)


def test_bad_matrices(tmp_path, monkeypatch):
    assert "ld_unsigned" in read_ld(LABELLED**2).findings
    assert read_ld(LABELLED.abs(), signed=True).findings.codes == ["ld_signed"]
    with pytest.raises(InputError, match="does not say which allele"):
        read_ld(FRAME)
    with pytest.raises(InputError, match="12 unlabelled rows"):
        read_ld(pd.DataFrame(R), VARIANTS[1:])
    with pytest.raises(InputError, match="nan for 'rs1' and 'rs2'"):
        read_ld(LABELLED.where(LABELLED != -0.8))
    (tmp_path / "plink.ld").write_text(
        "CHR_A BP_A SNP_A CHR_B BP_B SNP_B R2\n1 5 rs1 1 15 rs2 0.6\n"
    )
    with pytest.raises(InputError, match="r squared"):
        read_ld(tmp_path / "plink.ld")
    monkeypatch.setattr(ld_matrix, "MAX_VARIANTS", 10)
    with pytest.raises(SizeLimitError, match="smaller region"):
        read_ld(LABELLED)


@pytest.mark.parametrize("labelled", [True, False])
def test_damaged_files_raise_only_our_errors(tmp_path, labelled):
    rng, path = np.random.default_rng(0), tmp_path / "a.txt"
    clean = LABELLED.iloc[:4, :4].round(2).to_csv(header=labelled, index=labelled).encode()
    pieces = [b"", b",", b"\n", b'"', b"nan", b"-", b"inf", b"\xff", b"x", b"\0", b" "]
    for _ in range(60):
        start = rng.integers(len(clean))
        path.write_bytes(
            clean[:start] + pieces[rng.integers(len(pieces))] + clean[start + rng.integers(12) :]
        )
        with contextlib.suppress(GenestatsError):
            assert np.abs(read_ld(path, None if labelled else VARIANTS[:4]).r).max() <= 1.001


def test_repair():
    broken = R.copy()
    broken[0, 1] = broken[1, 0] = 0.8
    mended = genetics.repair_ld(replace(LD, r=broken), shrinkage=0.1)
    assert np.linalg.eigvalsh(mended.r)[0] == pytest.approx(0.1)
    assert mended.findings.get("ld_not_semidefinite").evidence["n"] == 1
    assert not genetics.repair_ld(LD).findings


def test_mismatch_agrees_with_susier(reference):
    table, ld, peer, _ = load(reference, "ld_mismatch")
    expected = pd.read_csv(reference / "mr/ld_mismatch/expected_per_variant.tsv.gz", sep="\t")
    z = table.set_index("variant")["z"].copy()
    found = genetics.find_ld_mismatch(z, ld, n=10_000)
    assert found.mismatch == pytest.approx(peer["s_as_given"], abs=1e-7)
    ours = found.table[["z", "expected", "variance", "residual"]]
    assert_allclose(ours, expected[["z", "condmean", "condvar", "z_std_diff"]], atol=1e-5)
    assert_allclose(found.table["log_likelihood_ratio"], expected["logLR"], atol=0.07)
    assert found.flagged.tolist() == [z.index[157]]
    assert z.index[157] in found.findings.get("ld_mismatch").message
    z.iloc[157] *= -1
    corrected = genetics.find_ld_mismatch(z, ld, n=10_000)
    assert corrected.mismatch == pytest.approx(peer["s_corrected"], abs=1e-7)
    assert not corrected.findings


def test_mismatch_is_the_conditional_normal(ax):
    z = 9 * R[5] + np.linalg.cholesky(R) @ np.random.default_rng(0).standard_normal(12)
    z[6] *= -1
    found = genetics.find_ld_mismatch(VARIANTS.assign(beta=z, se=1.0)[::-1], LD)
    covariance = (1 - found.mismatch) * R + found.mismatch * np.eye(12)
    assert found.table["expected"].iloc[0] == pytest.approx(
        covariance[0, 1:] @ np.linalg.solve(covariance[1:, 1:], z[1:])
    )
    assert found.flagged.tolist() == [text.get_text() for text in found.plot(ax).texts] == ["rs7"]


def test_a_strong_signal_is_no_mismatch_but_other_ld_is():
    r = (-0.9) ** np.abs(np.subtract.outer(range(60), range(60)))
    noise = np.random.default_rng(0).standard_normal(60)
    z = 40 * r[20] + np.linalg.cholesky(r) @ noise
    assert not genetics.find_ld_mismatch(z, r).findings
    assert "ld_poor_fit" in genetics.find_ld_mismatch(noise, r).findings
    z[21] *= -1
    assert genetics.find_ld_mismatch(z, r).flagged.tolist() == [21]


def test_clumping_and_pruning():
    stats = VARIANTS.assign(beta=[7, 8, 9, 7, 6, 6, 1, 1, 1, 10, 10, 1], se=1.0)
    for table in (stats, stats[::-1]):
        assert genetics.clump(table, LD, r2=0.2).table["variant_id"].tolist() == ["rs10", "rs3"]
    assert genetics.prune(LD.select(IDS[::-1]), r2=0.2).variants["variant_id"].tolist() == IDS[::4]
