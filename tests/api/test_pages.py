"""The pages that are generated."""

import re

import pytest

from tools import api, pages


def test_generated_pages_are_current():
    for path, text in pages.generated().items():
        if path.name != "llms.txt":
            assert path.read_text(encoding="utf-8") == text, "run `make pages`"


@pytest.mark.parametrize("module", api.public_modules(), ids=lambda module: module.__name__)
def test_public_names_are_documented(module):
    index = (pages.ROOT / "llms.txt").read_text(encoding="utf-8")
    for name in module.__all__:
        assert getattr(module, name).__doc__ and re.search(rf"^- {name}\b", index, re.MULTILINE)
