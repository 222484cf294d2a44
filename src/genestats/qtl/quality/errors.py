"""The evidence that each single call is wrong."""

from dataclasses import replace

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.qtl import plots
from genestats.qtl.data import Cross
from genestats.qtl.hmm.model import expect, make_models, posteriors


class ErrorLOD(Result):
    """Genotyping-error LOD scores.

    Attributes
    ----------
    lod
        Individuals by markers: 0 where a call is missing, or could not be seen to be wrong.
    positions
        The markers.
    """

    lod: pd.DataFrame
    positions: pd.DataFrame

    def to_frame(self, threshold: float = 2.0) -> pd.DataFrame:
        """Return the calls above a threshold, worst first: id, marker_id, its place, and lod."""
        who, at = np.nonzero(self.lod.to_numpy() > threshold)
        table = self.positions.drop(columns="is_marker").iloc[at].reset_index()
        table.insert(0, "id", self.lod.index[who])
        table["lod"] = self.lod.to_numpy()[who, at]
        return table.sort_values("lod", ascending=False, kind="stable", ignore_index=True)

    def plot(self, ax: Axes | None = None, *, threshold: float = 2.0) -> Axes:
        """Draw each marker's number of calls above the threshold."""
        label = f"calls with error LOD over {threshold:g}"
        return plots.curves(self.positions, (self.lod > threshold).sum().to_frame(), ax, label)


@public
def error_lod(
    cross: Cross, *, error_rate: float = 0.002, map_function: str = "haldane"
) -> ErrorLOD:
    """Score each call by the log10 of the posterior over the prior odds that it is wrong.

    A high score marks a call that needs two close crossovers. `founder_probs` already discounts
    such calls, so use the scores to find bad markers and samples.

    Returns
    -------
    ErrorLOD
        The scores, individuals by markers.

    References
    ----------
    Lincoln and Lander (1992). Genomics 14, 604.
    """
    models, positions = make_models(cross, error_rate, map_function)
    scores = []
    for model in models.values():
        chains, posterior = replace(model, error_rate=0.01).chains, posteriors([model])[0]
        wrong = np.concatenate([chain.emission for chain in chains], axis=2) < 0.5
        prior = np.repeat(np.vstack([chain.start for chain in chains])[None], len(wrong), axis=0)
        (after, against), (before, otherwise) = (
            [expect(chance, model.calls, side) for side in (wrong, ~wrong)]
            for chance in (posterior, prior)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            lod = np.log10(after / against * otherwise / before)
        scores.append(np.where((before > 0) & (otherwise > 0), lod, 0))
    table = pd.DataFrame(np.vstack(scores).T, cross.ids, positions.index)
    return ErrorLOD(lod=table, positions=positions, findings=cross.findings)
