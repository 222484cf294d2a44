"""Rules that hold across the public API: examples, docstrings, detectors and module names."""

import inspect
import pkgutil

import pandas as pd
import pytest

from tests.api.examples import EXAMPLES, arguments_of, function_of, run
from tools import api

FUNCTIONS = {
    f"{module.__name__.partition('.')[2]}.{name}": getattr(module, name)
    for module in api.public_modules()
    for name in module.__all__
    if inspect.isfunction(getattr(module, name))
}
# These look things up, and return a plain table or mask.
LOOKUPS = ["ambient.find_non_expressing", "qtl.find_peaks", "screens.find_controls"]
DETECTORS = [name for name in FUNCTIONS if ".find_" in name and name not in LOOKUPS]
FAMILIES = [
    module
    for module in api.public_modules()
    if module.__name__.partition(".")[2]
    not in ("core", "io", "report", "solvers", "stats", "genetics")
]


def submodules(module):
    return {item.name for item in pkgutil.iter_modules(module.__path__)}


def test_every_public_function_has_an_example():
    covered = {function_of(name) for name in EXAMPLES}
    assert [name for name, function in FUNCTIONS.items() if function not in covered] == []


@pytest.mark.parametrize("name", FUNCTIONS)
def test_docstrings_say_what_is_returned(name):
    function = FUNCTIONS[name]
    if inspect.signature(function).return_annotation is not None:
        assert "\nReturns\n" in inspect.getdoc(function) or "\nYields\n" in inspect.getdoc(function)


@pytest.mark.parametrize("name", DETECTORS)
def test_detectors_share_one_shape(name, studies):
    result = run(name, arguments_of(name, studies))
    assert isinstance(result.found, bool)
    assert isinstance(result.flagged, pd.Index)
    assert result.found or result.flagged.empty
    assert isinstance(result.to_frame(), pd.DataFrame)


@pytest.mark.parametrize(
    ("name", "planted"),
    [
        ("admixture.find_inverted_labels", "3"),
        ("genetics.find_date_symbols", "2-Sep"),
        ("hic.find_low_mappability", 3),
        ("mr.find_failed_batches", "b2"),
        ("qtl.find_flipped_markers", "m1_007"),
        ("screens.find_swapped_guides", "g007"),
        ("stats.find_gap", "c110"),
        ("structural.find_failures", "c110"),
    ],
)
def test_detectors_flag_what_was_planted(name, planted, studies):
    result = run(name, arguments_of(name, studies))
    assert result.found and planted in result.flagged


@pytest.mark.parametrize("module", api.public_modules(), ids=lambda module: module.__name__)
def test_no_module_is_named_like_a_public_function(module):
    """``gs.eqtl.scan`` must be a function or an error, never a module that cannot be called."""
    assert not submodules(module) & {name.partition(".")[2] for name in FUNCTIONS}


@pytest.mark.parametrize("module", FAMILIES, ids=lambda module: module.__name__)
def test_families_name_their_rooms_alike(module):
    rooms = submodules(module)
    assert any(name.startswith("read_") for name in module.__all__) <= ("read" in rooms)
    assert ("simulate" in module.__all__) == ("simulation" in rooms)
    assert not any(room.startswith("_") for room in rooms)


def test_the_screens_command_answers_to_both_names(cli):
    assert cli("screens", "rank", "--help").status == cli("screen", "rank", "--help").status == 0
