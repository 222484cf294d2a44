"""Cooler files: stored weights, resolutions, storage modes, streaming and damage."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from genestats import hic
from genestats.core import FileFormatError, GenestatsError, GenestatsWarning, InputError
from genestats.hic.data import pixels as pixel_blocks
from tests.hic import twins

cooler, h5py = pytest.importorskip("cooler"), pytest.importorskip("h5py")

TRUTH = hic.simulate(90, loops=[(30, 50, 8)], bias_sd=0.3)
MATRIX = TRUTH.matrix().toarray()
WEIGHTS = twins.balance(MATRIX, 2)


def write(path, matrix=MATRIX, width=10_000, chrom="chr1", square=False, **columns):
    bins = cooler.binnify(pd.Series({chrom: len(matrix) * width}), width).assign(**columns)
    i, j = np.nonzero(matrix if square else np.triu(matrix))
    pixels = pd.DataFrame({"bin1_id": i, "bin2_id": j, "count": matrix[i, j]})
    dtypes = {"count": float} if (matrix % 1).any() else None
    cooler.create_cooler(
        str(path),
        bins,
        pixels,
        symmetric_upper=not square,
        triucheck=False,
        dtypes=dtypes,
        mode="a",
    )
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    stored = {"weight": WEIGHTS, "VC": 1 / WEIGHTS, "KR": WEIGHTS, "stale": WEIGHTS[::-1]}
    return write(tmp_path_factory.mktemp("cool") / "map.cool", **stored)


@pytest.mark.parametrize("name", ["auto", "weight", "VC", "KR"])
def test_stored_weights_multiply_or_divide_as_they_must(name, path):
    result = hic.expected_cis(hic.read_contacts(path), weights=name)
    assert_allclose(result.weights, WEIGHTS)
    assert ("weights_inverted" in result.findings) == (name == "KR")


def test_weights_that_do_not_fit_the_map_are_doubted(path):
    with pytest.warns(GenestatsWarning, match="do not even out"):
        hic.expected_cis(hic.read_contacts(path), weights="stale")


@pytest.mark.parametrize("matrix", [MATRIX * 0.1, MATRIX + 2**24 + 1], ids=["fractions", "large"])
def test_values_are_never_cast_with_loss(matrix, tmp_path):
    contacts = hic.read_contacts(write(tmp_path / "map.cool", matrix))
    assert_array_equal(contacts.matrix().toarray(), matrix)


def test_resolutions(tmp_path, path):
    several = tmp_path / "map.mcool"
    for width in (5000, 10_000):
        write(f"{several}::resolutions/{width}", width=width)
    assert hic.read_contacts(several, resolution=5000).resolution == 5000
    assert hic.read_contacts(f"{several}::/resolutions/10000").resolution == 10_000
    for source, resolution, message in [
        (several, None, "holds several maps; its resolutions are '5000', '10000'"),
        (several, 2000, "no map at 2,000 bp"),
        (path, 5000, "no map at 5,000 bp; its resolutions are '10000'"),
        (f"{several}::resolutions/7", None, "its maps are '/resolutions/5000'"),
    ]:
        with pytest.raises(InputError, match=message):
            hic.read_contacts(source, resolution=resolution)


def test_both_triangles(tmp_path):
    contacts = hic.read_contacts(write(tmp_path / "square.cool", square=True))
    assert_array_equal(contacts.matrix().toarray(), MATRIX)
    with pytest.raises(InputError, match="both triangles, and they differ"):
        hic.read_contacts(write(tmp_path / "odd.cool", MATRIX + np.eye(90, k=7), square=True))


def test_replicates_must_share_bins_but_not_their_spelling(tmp_path, path):
    files = {"wt_1": path, "wt_2": write(tmp_path / "plain.cool", chrom="1")}
    contacts = hic.read_contacts(files, bins=TRUTH.bins.assign(chrom="1")[::-1])
    assert_array_equal(contacts.select("wt").matrix().toarray(), 2 * MATRIX)
    assert_array_equal(contacts.bins["gc"], TRUTH.bins["gc"])
    coarse = write(tmp_path / "coarse.cool", width=20_000)
    with pytest.raises(InputError, match="different bins: 'map' has 90 bins from chr1:0-10,000"):
        hic.read_contacts([path, coarse])
    with pytest.raises(InputError, match="annotate the map's own bins"):
        hic.read_contacts(coarse, bins=TRUTH.bins)


def test_a_streamed_map_gives_the_same_answers(path, monkeypatch):
    def answers(memory_gb):
        contacts = hic.read_contacts({"a_1": path, "a_2": path}, memory_gb=memory_gb)
        assert contacts.streamed == (memory_gb < 1)
        contacts = contacts.masked(hic.Mask.of(90, blocks=[(5, 20, 60, 62)]))
        pixels = [(30, 50), (12, 40), (60, 75)]
        return np.r_[
            hic.balance(contacts, tolerance=1e4).weights,
            hic.expected_cis(contacts, weights=WEIGHTS).table["smoothed"],
            hic.pileup(contacts, pixels, weights=WEIGHTS).mean.to_numpy().ravel(),
            hic.enrichment(contacts, pixels, background="donut", weights=WEIGHTS).estimate,
            hic.call_loops(contacts, weights=WEIGHTS).loops["qvalue"],
        ]

    in_one_block = answers(1)
    monkeypatch.setattr(pixel_blocks, "BLOCK_PIXELS", 1200)
    held = answers(1)
    assert_array_equal(answers(1e-6), held)
    assert_allclose(held, in_one_block)


def test_damaged_files_raise_only_our_errors(path, tmp_path):
    data, rng, damaged = path.read_bytes(), np.random.default_rng(0), tmp_path / "damaged.cool"
    for content in (data[: len(data) // 2], b"", b"chr1\t0\t5\n"):
        damaged.write_bytes(content)
        with pytest.raises(FileFormatError, match="damaged.cool"):
            hic.read_contacts(damaged)
    with h5py.File(path) as file:
        chunks = [file["pixels"][name].id.get_chunk_info(0) for name in ("bin2_id", "count")]
    for chunk in chunks * 8:
        changed = bytearray(data)
        changed[chunk.byte_offset + rng.integers(chunk.size)] ^= 0x55
        damaged.write_bytes(changed)
        with contextlib.suppress(GenestatsError):
            assert_array_equal(hic.read_contacts(damaged).matrix().toarray(), MATRIX)
    (tmp_path / "damaged.hic").write_bytes(b"HIC\0" + bytes(20))
    with pytest.raises(FileFormatError, match="damaged.hic"):
        hic.read_contacts(tmp_path / "damaged.hic")
