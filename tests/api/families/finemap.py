"""Ordinary calls of `finemap`."""

from matplotlib.figure import Figure

from tests.api.studies import call


def _region(s):
    s.ld.write(s.folder / "ld.npz")
    s.exposure.write(s.folder / "x.tsv")
    s.outcome.write(s.folder / "y.tsv")
    return s.folder / "x.tsv", s.folder / "y.tsv", s.folder / "ld.npz"


EXAMPLES = {
    "finemap.condition": lambda s: call(s.exposure.table, s.ld, ["rs5"]),
    "finemap.joint_signals": lambda s: call(s.exposure.table, s.ld),
    "finemap.plot_regions": lambda s: call(
        {"x": s.exposure, "y": s.outcome}, s.ld, list(Figure().subplots(2))
    ),
    "finemap.colocalise": lambda s: call(s.exposure.table, s.outcome.table),
    "finemap.susie": lambda s: call(s.exposure, s.ld),
    "finemap.susie/z-scores": lambda s: call(s.z, s.ld_frame, n=5000, prior_weights=1 + s.z.abs()),
}

COMMANDS = {
    "finemap coloc": lambda s: _region(s)[:2],
    "finemap susie": lambda s: [_region(s)[0], "--ld", _region(s)[2]],
}
