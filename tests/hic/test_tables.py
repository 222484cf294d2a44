"""Bin, contact and pixel tables, as people write them."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genestats import hic
from genestats.core import GenestatsError, InputError

TRUTH = hic.simulate(12, replicates={"ko": 2, "wt": 2}, depth=8)
BINS = TRUTH.bins
NAMES = list(TRUTH.conditions.index)
ROWS, COLUMNS = np.triu_indices(12, 1)
WIDE = pd.DataFrame(
    {"bin_i": ROWS, "bin_j": COLUMNS, "dist_bin": COLUMNS - ROWS}
    | {name: TRUTH.select(name).matrix().toarray()[ROWS, COLUMNS].astype(int) for name in NAMES}
)
LONG = WIDE.melt(["bin_i", "bin_j", "dist_bin"], var_name="replicate", value_name="count")
SWAPPED = LONG.rename(columns={"bin_i": "bin_j", "bin_j": "bin_i"})
ONE = LONG.query("replicate == 'wt_1'")[["bin_i", "bin_j", "count"]]
PLACED = hic.read_pixels(LONG, TRUTH).join(LONG[["replicate", "count"]])


def assert_same(contacts):
    assert contacts.conditions.value_counts().to_dict() == {"ko": 2, "wt": 2}
    for name in ("ko", "wt"):
        ours, truth = (each.select(name).matrix().toarray() for each in (contacts, TRUTH))
        assert (ours == truth - np.diag(np.diag(truth))).all()


LAYOUTS = {
    "wide": WIDE,
    "prefixed": WIDE.rename(columns=lambda c: f"n_{c[:2]}_rep{c[-1]}" if c in NAMES else c),
    "with totals": WIDE.assign(total=WIDE[NAMES].sum(axis=1), quality=3.5),
    "long": LONG,
    "sparse": LONG.query("count > 0"),
    "numbered": LONG.assign(group=LONG["replicate"].str[:2], replicate=LONG["replicate"].str[-1]),
    "by content": LONG.rename(columns={"replicate": "source", "count": "ligations"}),
    "half wide": pd.concat(
        WIDE.iloc[:, :2].assign(arm=arm, rep1=WIDE[f"{arm}_1"], rep2=WIDE[f"{arm}_2"])
        for arm in ("ko", "wt")
    ),
    "with library sizes": LONG.assign(
        library_size=LONG.groupby("replicate")["count"].transform("sum")
    ),
    "lower triangle": SWAPPED,
    "both triangles": pd.concat([LONG, SWAPPED]),
    "coordinates": PLACED.replace({"chrom1": {"chr1": "1"}, "chrom2": {"chr1": "1"}}),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    contacts = hic.read_contacts(LAYOUTS[layout], bins=BINS)
    assert_same(contacts)
    assert ("both_triangles" in contacts.findings) == (layout == "both triangles")
    assert ("chromosome_names" in contacts.findings) == (layout == "coordinates")


@settings(max_examples=5)
@given(st.integers(0, 999), st.integers(0, 500))
def test_row_order_and_bin_numbering_do_not_matter(seed, first):
    table = LONG.assign(bin_i=LONG["bin_i"] + first, bin_j=LONG["bin_j"] + first)
    bins = BINS.assign(bin_id=BINS.index + first).sample(frac=1, random_state=seed)
    contacts = hic.read_contacts(table.sample(frac=1, random_state=seed), bins=bins)
    assert_same(contacts)
    assert hic.read_pixels([(first + 2, first + 5)], contacts)["start2"][0] == 50_000


def test_coordinates_need_no_bin_table():
    assert_same(hic.read_contacts(PLACED))


def test_files_without_headers(tmp_path):
    BINS.iloc[:, :3].assign(id=BINS.index + 1).to_csv(
        tmp_path / "b.bed", sep="\t", header=False, index=False
    )
    for name, rows in LONG.groupby("replicate"):
        rows = rows[["bin_i", "bin_j", "count"]] + [1, 1, 0]
        rows.to_csv(tmp_path / f"{name}.matrix", sep="\t", header=False, index=False)
    contacts = hic.read_contacts(sorted(tmp_path.glob("*.matrix")), bins=tmp_path / "b.bed")
    assert_same(contacts)
    (tmp_path / "p.bedpe").write_text(
        "My loops\n# mine\n" + "1\t52000\t58000\t1\t0\t30000\tfirst\t.\t+\t-\n" * 3
    )
    row = hic.read_pixels(tmp_path / "p.bedpe", contacts).iloc[0]
    assert row[["start1", "start2", "name"]].tolist() == [10_000, 50_000, "first"]


def test_units_of_the_bin_table_are_reconciled():
    bins = BINS.assign(start=BINS["start"] + 1, gc=BINS["gc"] * 100)
    contacts = hic.read_contacts(LONG, bins=bins)
    pd.testing.assert_frame_equal(contacts.bins[BINS.columns], BINS)
    assert {"one_based", "percentages"} <= set(contacts.findings.codes)


def test_a_skipped_bin_keeps_distances_and_an_unlisted_pixel_is_not_a_zero():
    table = LONG.query("bin_i != 4 and bin_j != 4 and count > 0")
    contacts = hic.read_contacts(table, bins=BINS.reset_index(names="bin_id").drop(4))
    assert np.flatnonzero(contacts.mask.bins).tolist() == [4]
    assert contacts.matrix()[2, 7] == TRUTH.matrix()[2, 7]
    contacts = hic.read_contacts(LONG.drop(1), bins=BINS)
    assert contacts.mask.covers([0, 0], [2, 3]).tolist() == [True, False]


def test_conditions_can_be_given():
    given = dict(zip(NAMES, "abab", strict=True))
    assert hic.read_contacts(WIDE, bins=BINS, conditions=given).conditions.to_dict() == given


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pd.concat([LONG, SWAPPED.assign(count=1)]), {}, "both triangles, and they differ"),
        (LONG.drop(columns="replicate"), {}, "twice.*replicate=NAME"),
        (
            LONG.assign(bin_j=LONG["bin_j"] + 1),
            {},
            "data row 11: the pixel 0 12 is not on the bins",
        ),
        (LONG.assign(count=-1), {}, "negative"),
        (WIDE.assign(wt_2=np.nan), {}, "'wt_2', data row 1: the count is missing"),
        (
            WIDE.assign(wt_1=WIDE["wt_1"].where(ROWS > 0)),
            {},
            "'wt_1', data row 1: the count is missing",
        ),
        (LONG, {"resolution": 5000}, "no resolution of 5,000 bp; its bins are of 10,000 bp"),
        (LONG, {"bins": None}, "does not say where its bins lie"),
        (LONG, {"bins": BINS.assign(end=BINS["end"] + 5)}, "overlaps"),
        (LONG, {"conditions": {"wt_1": "a"}}, "must name each"),
        (LONG, {"columns": {"colour": "count"}}, "A column's role"),
        (LONG.drop(columns="bin_j"), {}, "needs the columns bin1 and bin2"),
        (
            {"a": PLACED, "b": PLACED.assign(end1=PLACED["end1"] + 10_000)},
            {"bins": None},
            "share their bins",
        ),
        ([ONE, ONE + 12], {}, "not on the bins"),
    ],
)
def test_bad_tables_get_their_own_message(table, options, message):
    with pytest.raises(InputError, match=message):
        hic.read_contacts(table, **{"bins": BINS} | options)


def test_damaged_tables_raise_only_our_errors(tmp_path):
    rng, n_read = np.random.default_rng(0), 0
    tables = {"bins": BINS, "wide": WIDE[:14], "placed": PLACED[:14], "pixels": PLACED.iloc[:3, :6]}
    junk = ["", "NA", "-1", "1e30", "inf", "x", "0.5", '"', "\t", "\n", "chr2", "0"]
    for turn in range(20):
        for name, table in tables.items():
            cells = table.to_csv(sep="\t", index=False).replace("\n", "\t\n\t").split("\t")
            for at in rng.integers(len(cells), size=2 * (name == [*tables][turn % 4])):
                cells[at] = rng.choice(junk)
            (tmp_path / name).write_text("\t".join(cells).replace("\t\n\t", "\n"))
        with contextlib.suppress(GenestatsError):
            source, bins = ("placed", None) if turn % 4 == 2 else ("wide", tmp_path / "bins")
            hic.read_pixels(tmp_path / "pixels", hic.read_contacts(tmp_path / source, bins=bins))
            n_read += 1
    assert 0 < n_read < 20
