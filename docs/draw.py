"""Redraw the manual's pictures: ``python docs/draw.py [PAGE.md ...]``.

Each page's examples run. The figures that its Python opens become ``img/<page>-<n>.png``, and those
that its ``bash`` blocks save keep their names.
"""

import contextlib
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib
from matplotlib import pyplot

DOCS = Path(__file__).resolve().parent


def blocks(page: Path, language: str) -> list[str]:
    """Return a page's blocks of code in one language."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


matplotlib.use("Agg")
for page in [Path(name).resolve() for name in sys.argv[1:]] or sorted(DOCS.rglob("*.md")):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for commands in blocks(page, "bash"):
            subprocess.run(["bash", "-ec", commands], check=True)
        for picture in Path().glob("*/*.png"):
            shutil.copy(picture, DOCS / "img")
        exec("\n".join(blocks(page, "python")), {"__name__": "example"})
    for n, number in enumerate(pyplot.get_fignums(), start=1):
        pyplot.figure(number).savefig(DOCS / "img" / f"{page.stem}-{n}.png", dpi=100)
    pyplot.close("all")
