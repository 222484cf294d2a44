"""The Python examples in the README and the docs run as written, a page at a time."""

import re
from pathlib import Path

import pytest
from matplotlib import pyplot

from genestats.core import MissingExtraError

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(BLOCK.findall(page.read_text(encoding="utf-8")))
    try:
        exec(compile(code, str(page), "exec"), {"__name__": "example"})
    except MissingExtraError as error:
        pytest.skip(str(error))
    finally:
        pyplot.close("all")
