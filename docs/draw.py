"""Redraw the guides' pictures: ``python docs/draw.py [PAGE.md ...]``.

Each page's examples run, and the figures that they open become ``img/<page>-<n>.png``.
"""

import contextlib
import re
import sys
import tempfile
from pathlib import Path

import matplotlib
from matplotlib import pyplot

DOCS = Path(__file__).resolve().parent

matplotlib.use("Agg")
for page in [Path(name).resolve() for name in sys.argv[1:]] or sorted(DOCS.rglob("*.md")):
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec("\n".join(blocks), {"__name__": "example"})
    for n, number in enumerate(pyplot.get_fignums(), start=1):
        pyplot.figure(number).savefig(DOCS / "img" / f"{page.stem}-{n}.png", dpi=100)
    pyplot.close("all")
