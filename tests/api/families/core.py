"""Ordinary calls of `core`."""

from matplotlib.figure import Figure

import genestats as gs
from tests.api.studies import call

EXAMPLES = {
    "core.counted": lambda s: call(3, "row"),
    "core.forest": lambda s: call(gs.mr.ivw(s.independent).to_frame(), Figure().subplots()),
    "core.listing": lambda s: call(["a", "b"]),
    "core.quietly": lambda s: call(),
    "core.notice": lambda s: call("low_depth", "The depth is low.", "masked", n=3),
}
