"""The pages that are generated."""

import re

import pytest
import typer

from tools import api, pages


def test_generated_pages_are_current():
    for path, text in pages.generated().items():
        if path.name not in ("llms.txt", "help.txt"):
            assert path.read_text(encoding="utf-8") == text, "run `make pages`"


def test_the_stored_help_is_current(cli):
    """Each version of typer lays help out its own way, so only our own words are compared."""

    def check(command, *path):
        page = cli(*path, "--help").out
        stored = "".join(page.split())
        options = [each for each in command.params if each.param_type_name == "option"]
        words = [
            command.help,
            *(each.help for each in options),
            *(each.opts[0] for each in options),
        ]
        flags = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", page, re.MULTILINE)) - {"--help"}
        assert flags <= {flag for each in options for flag in each.opts}, "run `make pages`"
        for text in filter(None, words):
            assert "".join(text.split()) in stored, f"{path}: run `make pages`"
        for name, inner in getattr(command, "commands", {}).items():
            assert inner.hidden or name in stored, f"{name}: run `make pages`"
            check(inner, *path, name)

    check(typer.main.get_command(api.app))


@pytest.mark.parametrize("module", api.public_modules(), ids=lambda module: module.__name__)
def test_public_names_are_documented(module):
    index = (pages.ROOT / "llms.txt").read_text(encoding="utf-8")
    for name in module.__all__:
        assert getattr(module, name).__doc__ and re.search(rf"^- {name}\b", index, re.MULTILINE)
