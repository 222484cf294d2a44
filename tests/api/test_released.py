"""Today's library keeps what each release promised, and gives the answers that it gave.

Nothing rewrites ``tests/released``. Where a correction changes a default's answer, the option that
restores it goes into its family's `RESTORING_OPTIONS` and into the upgrade steps.
"""

import json
import warnings
from functools import partial

import pytest

import genestats as gs
from tests.api.digest import differences, digest
from tests.api.examples import (
    CHANGED_DEFAULTS,
    RESTORING_FLAGS,
    RESTORING_OPTIONS,
    arguments_of,
    run,
)
from tools import release

# Several of the answers come from searches that stop near 1e-6.
TOLERANCE = 2e-5

VERSIONS = sorted(folder.name for folder in release.RELEASED.iterdir() if folder.is_dir())


def recorded(kind):
    return [
        pytest.param(name, record, id=f"{version}-{name}")
        for version in VERSIONS
        for name, record in json.loads(
            (release.RELEASED / version / f"{kind}.json").read_text(encoding="utf-8")
        ).items()
    ]


@pytest.mark.parametrize("version", VERSIONS)
def test_names_parameters_flags_and_finding_codes_are_kept(version):
    promised = (release.RELEASED / version / "api.txt").read_text(encoding="utf-8").splitlines()
    assert sorted(set(promised) - set(release.promises()) - CHANGED_DEFAULTS) == []


@pytest.mark.parametrize(("name", "record"), recorded("calls"))
def test_calls_give_the_released_fields_columns_and_values(name, record, studies):
    result = run(name, arguments_of(name, studies) | RESTORING_OPTIONS.get(name, {}))
    assert differences(digest(result), record, TOLERANCE) == []


@pytest.mark.parametrize(("name", "record"), recorded("commands"))
def test_commands_write_the_released_columns_first(name, record, studies):
    with warnings.catch_warnings():
        answer = release.command_answer(name, studies, *RESTORING_FLAGS.get(name, []))
    assert answer["columns"][: len(record["columns"])] == record["columns"]
    assert differences(answer["values"], record["values"], TOLERANCE) == []


@pytest.mark.parametrize(("name", "record"), recorded("solvers"))
def test_solvers_give_the_released_answers(name, record, tmp_path):
    assert differences(release.solver_answer(name, tmp_path), record, TOLERANCE) == []


@pytest.mark.parametrize(("name", "record"), recorded("guides"))
def test_released_guides_run_and_give_their_answers(name, record, tmp_path, monkeypatch):
    for call, options in RESTORING_OPTIONS.items():
        family, _, function = call.partition(".")
        original = getattr(getattr(gs, family), function)
        monkeypatch.setattr(getattr(gs, family), function, partial(original, **options))
    values = release.guide_answer(record["program"], tmp_path)
    assert differences(values, record["values"], TOLERANCE) == []
