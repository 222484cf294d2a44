"""What every public function does with its arguments, and what every result can do.

The tests vary one argument of each call in `examples.py` at a time. A new public function fails
`test_every_public_function_has_an_example` until it has a call there.
"""

import contextlib
import json
import pickle
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from genestats.core import Estimate, GenestatsError, InputError, Result
from tests.api.digest import differences, digest
from tests.api.examples import EXAMPLES, arguments_of, run

pytestmark = pytest.mark.parametrize("name", EXAMPLES)
# The rows of these arguments number the output, or the random draws, so their order shows.
ORDER_SHOWS = {
    "acmg.score_verification truth": [
        ".se",
        ".bootstrap_mean",
        ".to_frame().se",
        ".to_frame().boot",
    ],
    "genetics.read_ld source": [".variants"],
}


def is_table(value):
    return isinstance(value, pd.Series | pd.DataFrame)


def is_labelled(value):
    return is_table(value) and not isinstance(value.index, pd.RangeIndex)


@cache
def answer(name, studies):
    return digest(run(name, arguments_of(name, studies)))


def variations(name, studies, applies):
    """Yield each argument that `applies`, with a function that runs the call with another value."""
    arguments = arguments_of(name, studies)
    for key, value in arguments.items():
        if applies(value):
            yield key, value, lambda other, key=key: run(name, arguments | {key: other})


def test_shuffling_a_labelled_argument_changes_nothing(name, studies):
    for key, value, call in variations(name, studies, is_labelled):
        shuffled = value.iloc[np.roll(np.random.default_rng(0).permutation(len(value)), 1)]
        shuffled = value.iloc[::-1] if shuffled.index.equals(value.index) else shuffled
        try:
            found = digest(call(shuffled))
        except InputError as error:
            assert "Time runs the wrong way" in str(error), key
            continue
        changed = differences(found, answer(name, studies))
        allowed = tuple(ORDER_SHOWS.get(f"{name} {key}", ()))
        assert [line for line in changed if not line.startswith(allowed)] == [], key


@pytest.mark.parametrize("kind", ["object", "numpy_nullable", "pyarrow"])
def test_dtypes_change_nothing(name, kind, studies):
    for key, value, call in variations(name, studies, is_table):
        typed = value.astype(object)
        if kind != "object":
            typed = value.convert_dtypes(convert_integer=False, dtype_backend=kind)
        assert differences(digest(call(typed)), answer(name, studies)) == [], key


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_tables_of_other_libraries_change_nothing(name, library, studies):
    convert = pytest.importorskip("polars").from_arrow if library == "polars" else lambda t: t
    for key, value, call in variations(name, studies, is_table):
        plain = value.reset_index(drop=True)
        foreign = convert(
            pa.table(plain) if plain.ndim == 2 else pa.chunked_array([pa.array(plain)])
        )
        try:
            expected = digest(call(plain if plain.ndim == 2 else plain.rename(None)))
        except GenestatsError as error:  # the argument needs its labels
            with pytest.raises(type(error)):
                call(foreign)
        else:
            assert differences(digest(call(foreign)), expected) == [], key


def test_a_mask_given_as_text_is_refused(name, studies):
    def is_mask(value):
        return isinstance(value, pd.Series) and value.dtype == bool

    for _, value, call in variations(name, studies, is_mask):
        with pytest.raises(InputError):
            call(value.map({True: "yes", False: "no"}))


def spoiled(value):
    """Yield the value with a hole, with nothing in it, in other shapes, and as another type."""
    if is_table(value):
        first = np.arange(len(value)) == 0
        yield "a missing row", value.mask(pd.Series(first, value.index), axis=0)
        yield "no rows", value.iloc[:0]
        yield "fewer rows and no labels", value.to_numpy()[:-1]
        yield "one more dimension", np.stack([value.to_numpy()] * 2, axis=-1)
    elif isinstance(value, list | tuple | dict | np.ndarray):
        yield "nothing in it", value[:0] if isinstance(value, np.ndarray) else type(value)()
    elif isinstance(value, Result):
        yield "a plain table", pd.DataFrame({"x": [1.0, 2.0]})
    elif isinstance(value, float | int) and not isinstance(value, bool):
        yield "NaN", float("nan")


def test_bad_input_gives_our_own_error(name, studies):
    raw = []
    for key, value, call in variations(name, studies, lambda _: not name.startswith("core.")):
        for how, bad in spoiled(value):
            try:
                with contextlib.suppress(GenestatsError):
                    digest(call(bad))
            except Exception as error:
                raw.append(f"{key} with {how}: {error!r}")
    assert raw == []


def test_inputs_are_unchanged_and_the_result_pickles_prints_and_converts(name, studies):
    arguments = arguments_of(name, studies)
    before = digest(arguments)
    result = run(name, arguments)
    assert digest(arguments) == before
    if not isinstance(result, Result):
        return
    copy = pickle.loads(pickle.dumps(result))
    assert digest(copy) == digest(result)
    assert repr(copy) == repr(result)
    assert isinstance(result.to_frame(), pd.DataFrame)
    record = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    if isinstance(result, Estimate):
        limits = copy.conf_int()
        stored = [np.array(_values(record[end]), float) for end in ("lower", "upper")]
        np.testing.assert_allclose(stored, _finite([limits.lower, limits.upper]))


def _values(stored):
    return list(stored.values()) if isinstance(stored, dict) else stored


def _finite(limits):
    return np.where(np.isfinite(limits), limits, np.nan)
