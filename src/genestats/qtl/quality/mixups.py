"""Expression samples that belong to another individual than their label says."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from genestats.core.alignment import text_labels
from genestats.core.arguments import public
from genestats.core.checks import Array, check_level, counted, listing
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import notice
from genestats.core.plotting import Axes
from genestats.core.results import Detection
from genestats.qtl import plots
from genestats.qtl.hmm.probabilities import Probabilities
from genestats.qtl.mapping.inputs import is_additive, prepare
from genestats.qtl.mapping.peaks import scan_peaks
from genestats.stats.linear import column_basis

_FEWEST_TRAITS, _MOST_TRAITS = 5, 200


class Mixups(Detection):
    """How well each expression sample fits each individual's genotypes.

    Attributes
    ----------
    samples
        By id: its distance from its own genotypes' prediction; the closest other individual, as
        other_id and other_distance; the lod in favour of that one; and flagged.
    traits
        The eQTL that were used: trait, chrom, marker_id, position_cm and lod.
    threshold
        The lod above which a sample is flagged.
    """

    samples: pd.DataFrame
    traits: pd.DataFrame
    threshold: float

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each sample's distance from the closest other individual against its own."""
        own = self.samples["distance"].rename("distance from own genotypes")
        other = self.samples["other_distance"].rename("distance from the closest other")
        ax = plots.labelled_points(own, other, self.samples["flagged"].to_numpy(), ax)
        ax.axline((1, 1), slope=1, color="grey", linewidth=0.8)
        return ax


@public
def find_mixups(
    probs: Probabilities,
    expression: Any,
    *,
    covariates: Any = None,
    min_lod: float = 10.0,
    alpha: float = 0.01,
) -> Mixups:
    """Find expression samples that another individual's genotypes predict much better.

    Traits with an eQTL above `min_lod` are rank-normalised and predicted from their peaks. Errors
    are weighed by their covariance, so that a hidden batch counts once. `alpha` bounds the chance
    of any false alarm. A sample from outside the cross is not flagged, but stands out by distance.

    Returns
    -------
    Mixups
        Each sample's fit to itself and to the closest other individual.

    References
    ----------
    Broman et al. (2015). G3 5, 2177.
    """
    additive, alpha = is_additive(probs, "auto"), check_level(alpha, "alpha")
    inputs = prepare(probs.ids, expression, covariates, transform="rank_normal")
    rows = np.unique(np.concatenate([group.rows for group in inputs.groups]))
    traits = inputs.traits.loc[:, (inputs.status == "ok") & (inputs.n >= 0.8 * len(rows))]
    design = inputs.design.to_numpy()[rows]
    columns = np.hstack([design[:, 1:], _leading_components(traits.to_numpy()[rows], design)])
    known_and_hidden = pd.DataFrame(columns, probs.ids[rows]).add_prefix("covariate")
    peaks = scan_peaks(probs, traits, covariates=known_and_hidden, threshold=min_lod).peaks
    peaks = peaks.sort_values("lod", ascending=False).drop_duplicates("trait")
    peaks = peaks.iloc[:_MOST_TRAITS, :5].reset_index(drop=True)
    if len(peaks) < _FEWEST_TRAITS:
        raise EstimationError(
            f"Only {counted(len(peaks), 'trait')} have an eQTL above LOD {min_lod:g}, too few to "
            "tell samples apart. Give more traits, and check that the ids are the cross's."
        )
    observed, predicted = np.empty((len(rows), len(peaks))), np.empty((len(probs.ids), len(peaks)))
    leverage = np.zeros(observed.shape)
    for chrom, here in peaks.groupby("chrom"):
        values = probs._chromosomes[str(chrom)].values(additive=additive)
        for at, trait, marker in zip(here.index, here["trait"], here["marker_id"], strict=True):
            states, y = values[probs._locate(marker)[1]].T, traits[trait].to_numpy()[rows]
            matrix, known = np.hstack([states[rows], design]), ~np.isnan(y)
            beta, k = np.linalg.lstsq(matrix[known], y[known], rcond=1e-8)[0], states.shape[1]
            leverage[known, at] = np.square(column_basis(matrix[known])).sum(axis=1)
            predicted[:, at] = states @ beta[:k]
            observed[:, at] = np.where(known, y - design @ beta[k:], predicted[rows, at])
    # Each sample is judged by the fit without it, which a wrong label cannot have bent.
    errors = (observed - predicted[rows]) / (1 - np.minimum(leverage, 0.5))
    root = _inverse_root(errors)
    distance = cdist(observed @ root, predicted @ root) / np.sqrt(len(peaks))
    own = np.linalg.norm(errors @ root, axis=1) / np.sqrt(len(peaks))
    distance[np.arange(len(rows)), rows] = np.inf
    # The scale is free, so that a noisy sample is no evidence. A likelihood ratio passes c by
    # chance less than once in c, and there is one for each pair.
    lod = len(peaks) * np.log10(own / distance.min(axis=1))
    threshold = float(np.log10(distance.size / alpha))
    closest = {
        "other_id": probs.ids[distance.argmin(axis=1)],
        "other_distance": distance.min(axis=1),
    }
    samples = pd.DataFrame(
        {"distance": own, **closest, "lod": lod, "flagged": lod > threshold}, probs.ids[rows]
    )
    findings = probs.findings + inputs.findings
    if len(moved := samples.loc[samples["flagged"], "other_id"]):
        pairs = listing([f"{label} is {other}" for label, other in moved.items()])
        message = f"{counted(len(moved), 'sample')} match another individual: {pairs}."
        findings += [notice("sample_mixups", message, doubtful=True, samples=moved)]
    return Mixups(samples=samples, traits=peaks, threshold=threshold, findings=findings)


@public
def relabel_samples(expression: pd.DataFrame, mixups: Mixups) -> pd.DataFrame:
    """Give each flagged row of a table, indexed by id, to the individual that it matches.

    Returns
    -------
    DataFrame
        A relabelled copy. Of two samples of one individual, the closer is kept.
    """
    labels, samples = text_labels(expression.index), mixups.samples
    if len(absent := mixups.flagged.difference(labels)):
        raise InputError(f"expression has no row {listing(absent)}: index it by id.")
    flagged = samples[samples["flagged"]]
    owner = pd.Series(labels, labels).mask(labels.isin(flagged.index), flagged["other_id"])
    distance = samples["distance"].mask(samples["flagged"], samples["other_distance"])
    kept = ~owner[distance.reindex(labels).sort_values().index].duplicated()[labels].to_numpy()
    return expression[kept].set_axis(pd.Index(owner[kept], name=expression.index.name))


def _inverse_root(residuals: Array) -> Array:
    """Whiten columns by their variances and leading components, so many of them as pass noise."""
    (n, p), spread = residuals.shape, residuals.std(axis=0)
    values, vectors = np.linalg.eigh(np.corrcoef(residuals.T))
    strong = values > (1 + np.sqrt(p / n)) ** 2
    return vectors / spread[:, None] / np.sqrt(np.where(strong, values, values[~strong].mean()))


def _leading_components(values: Array, design: Array) -> Array:
    """Return the few components that stand far above noise and above single eQTL: batches."""
    (n, p), filled = values.shape, np.nan_to_num(values)
    left = filled - design @ np.linalg.lstsq(design, filled, rcond=None)[0]
    vectors, lengths, _ = np.linalg.svd(left / left.std(axis=0), full_matrices=False)
    return vectors[:, lengths**2 > 2 * (np.sqrt(n) + np.sqrt(p)) ** 2][:, : n // 20]
