"""Observed over expected contacts at chosen pixels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.batch import run_scan, spans
from genestats.core.checks import (
    Array,
    as_floats,
    check_choice,
    check_integer,
    check_size,
    counted,
    reject,
)
from genestats.core.errors import EstimationError, InputError
from genestats.core.findings import Finding, Findings, notice
from genestats.hic.background.decay import expected_cis, expected_trans
from genestats.hic.background.dispersion import Probes, estimate_dispersion, spread_probes
from genestats.hic.background.local import (
    KERNELS,
    Scaling,
    check_radii,
    footprint_sums,
    local_factors,
)
from genestats.hic.background.model import Background, BackgroundModel, Training, model_weights
from genestats.hic.balancing import replicate_weights
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.pixels import Block, among
from genestats.hic.data.regions import Located, Regions, chromosomes, find_regions, locate_pixels
from genestats.hic.strength.results import Enrichment, Evidence, Ratio, estimates

MAX_CELLS = 100_000_000
_PREDICTED_AT_ONCE = 20_000
_FOLDS = 5
_PROBLEMS = {
    "outside_map": "outside the map; check the genome and the chromosome names",
    "outside_regions": "not within one region, and this background has no value there",
    "masked_bin": "in a masked bin, which has too few or unreliable contacts",
    "near_diagonal": "on an ignored diagonal; lower ignore_diags or use narrower bins",
    "no_background": "with too few contacts in the background; use a smoother one or wider bins",
    "artefact": "in a masked block, so the enrichment may be an artefact",
}


@dataclass
class _Expected:
    """Expected counts at the tested pixels and at the probes, as each background fills them in."""

    tested: Array
    probes: Array
    covariance: Array
    backgrounds: dict[str, Background] = field(default_factory=dict)
    scalings: tuple[Scaling, ...] = ()
    findings: list[Finding] = field(default_factory=list)


@public
def enrichment(
    contacts: Contacts,
    pixels: Any,
    *,
    background: str | BackgroundModel = "smoothed",
    weights: Any = "auto",
    regions: Any = None,
    ignore_diags: int = 2,
    radii: tuple[int, int] | None = None,
    average: str = "likelihood",
    pseudocount: float = 0.0,
    dispersion: float | None = None,
    columns: Mapping[str, str] | None = None,
    chunk_size: int = 5_000,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> Enrichment:
    """Estimate log2 observed over expected at each pixel, in each condition, with an interval.

    A replicate's count is negative binomial around its expected count times the condition's
    enrichment. The interval holds counting noise, the variation between replicates and the
    uncertainty of the background. It is about that pixel and that background: a domain around the
    pixel counts as enrichment unless the background is local.

    Parameters
    ----------
    pixels
        A BEDPE file or frame (anchors count by their midpoints), `Loops`, or pairs of bin ids.
    background
        "distance" or "smoothed", the two curves of `expected_cis`, and `expected_trans` between
        chromosomes. "donut", "vertical", "horizontal" or "lowleft", which scale "distance" by the
        pixel's surroundings (Rao et al. 2014). "model" or a `BackgroundModel`, fitted to each
        region without the tested pixels.
    weights, regions, ignore_diags
        As in `expected_cis`, and for a model as in `fit_background`. Each replicate has its own.
    radii
        For a local background, the half-widths in bins of the peak and of the footprint. By
        default (4, 7) under 8 kb, (2, 5) under 18 kb, and (1, 3) from there.
    average
        Over replicates: "likelihood" maximises it and gives profile intervals; "log_mean" takes
        the mean of the log ratios, after adding `pseudocount` to both counts.
    dispersion
        Between replicates. By default it is estimated for each doubling of distance from
        background pixels, and raised if the tested pixels vary more. Without replicates,
        neighbours along a diagonal stand in for them.
    columns
        ``{role: name}`` for columns of `pixels` that cannot be inferred.
    chunk_size, executor, checkpoint
        Pixels in a chunk; where the chunks run; a folder to keep them in and to resume from.

    Returns
    -------
    Enrichment
        Log2 observed over expected, by pixel and condition.

    References
    ----------
    Rao et al. (2014). Cell 159, 1665.

    Examples
    --------
    >>> from genestats.hic import simulate
    >>> contacts = simulate(100, replicates={"wt": 2, "ko": 2}, loops=[(30, 45, {"wt": 4})])
    >>> result = enrichment(contacts, [(30, 45)], background="donut")
    >>> result.estimate[0].round().abs().to_dict(), bool(result.compare().pvalue[0] < 0.01)
    ({'wt': 2.0, 'ko': 0.0}, True)
    """
    check_contacts(contacts)
    contacts._require_counts("An interval for enrichment")
    model = background if isinstance(background, BackgroundModel) else None
    kinds = ("distance", "smoothed", *KERNELS, "model")
    kind = "model" if model else check_choice(str(background), kinds, "background")
    model = BackgroundModel() if kind == "model" and not model else model
    _check_options(kind, radii, average, pseudocount, dispersion)
    ignore_diags = check_integer(ignore_diags, "ignore_diags", minimum=0)
    found, areas = (
        locate_pixels(contacts.bins, pixels, columns),
        find_regions(contacts.bins, regions),
    )
    n, members = len(found.i), contacts._members
    cells = n * max(len(contacts._maps), len(members) ** 2)
    check_size(cells, MAX_CELLS, "pixels times replicates", "test the pixels in several calls")
    values, noted = (
        model_weights(contacts, model, weights) if model else replicate_weights(contacts, weights)
    )
    status = _status(contacts, found, areas, values[0], ignore_diags, kind)
    _refuse_if_none(status, found)
    rows = np.flatnonzero(status == "ok")
    i, j = found.i[rows], found.j[rows]
    probes = spread_probes(contacts, areas, values[0], ignore_diags, i if model else None)
    if model:
        due = _model_expected(contacts, model, values, areas, ignore_diags, i, j, probes)
    else:
        due = _decay_expected(contacts, kind, values, regions, ignore_diags, i, j, probes)
    local = (KERNELS.index(kind), check_radii(radii, contacts)) if kind in KERNELS else None
    measured = run_scan(
        _measure,
        _chunks(contacts, i, j, local[1][1] if local else 0, chunk_size),
        (due.scalings, local),
        executor=executor,
        checkpoint=checkpoint,
        label="Measuring pixels",
    ).sort_index()
    counts, factor, local_variance = np.split(measured.to_numpy(), 3, axis=1)
    observed, expected = np.full((2, n, len(contacts._maps)), np.nan)
    observed[rows], expected[rows] = counts, due.tested * factor
    status[rows[contacts.mask.covers(i, j)]] = "artefact"
    status[rows[~(expected[rows] > 0).all(axis=1)]] = "no_background"
    _refuse_if_none(status, found)

    alpha, alpha_variance = np.full((2, n), np.nan if dispersion is None else dispersion)
    if dispersion is None:
        alpha[rows], alpha_variance[rows], varied = estimate_dispersion(
            contacts, probes, due.probes, counts, due.tested, j - i, status[rows] == "ok"
        )
        noted += varied
    else:
        alpha_variance[:] = 0
    covariance = np.zeros((n, len(members), len(members)))
    covariance[rows] = due.covariance
    for c, own in enumerate(members.values() if local else ()):
        noise = local_variance[:, own] + alpha[rows, None] / _footprint_size(*local or ())
        covariance[rows, c, c] = noise.mean(axis=1) / len(own)
    evidence = Evidence(
        observed,
        expected,
        alpha,
        alpha_variance,
        covariance,
        members,
        pseudocount if average == "log_mean" else None,
    )
    index = pd.MultiIndex.from_product([range(n), list(members)], names=["pixel", "condition"])
    noted += [*due.findings, *_problems(status, found)]
    return Enrichment(
        **estimates([Ratio(evidence, (name,)) for name in members], index),
        pixels=found.frame.assign(status=status),
        observed=pd.DataFrame(observed, columns=contacts.conditions.index),
        expected=pd.DataFrame(expected, columns=contacts.conditions.index),
        dispersion=pd.Series(alpha, name="dispersion"),
        backgrounds=due.backgrounds,
        method=f"{kind} background",
        scale="log2 observed / expected",
        findings=contacts.findings + found.findings + areas.findings + noted,
    )


def _check_options(kind: str, radii: Any, average: str, pseudocount: Any, dispersion: Any) -> None:
    check_choice(average, ("likelihood", "log_mean"), "average")
    for name, value in (("pseudocount", pseudocount), ("dispersion", dispersion or 0)):
        reject(as_floats(value, name, ndim=0) < 0, value, name, "it cannot be negative")
    if pseudocount and average != "log_mean":
        raise InputError("A pseudocount belongs to average='log_mean'; the likelihood needs none.")
    if radii is not None and kind not in KERNELS:
        raise InputError(f"radii= belongs to a local background, not to '{kind}'.")


def _status(
    contacts: Contacts, found: Located, areas: Regions, weights: Array, ignore_diags: int, kind: str
) -> Array:
    i, j, region = found.i, found.j, areas.by_bin()[0]
    chrom = chromosomes(contacts.bins).by_bin()[0]
    trans = (chrom[i] != chrom[j]) & (kind in ("distance", "smoothed"))
    reasons = {
        "outside_map": i < 0,
        "outside_regions": (region[i] < 0) | (region[j] < 0) | ((region[i] != region[j]) & ~trans),
        "masked_bin": np.isnan(weights[i] * weights[j]),
        "near_diagonal": (j - i < ignore_diags) & ~trans,
    }
    return np.select(list(reasons.values()), list(reasons), "ok").astype(object)


def _where(found: Located, row: Any) -> str:
    return "{chrom1}:{start1:,} x {chrom2}:{start2:,}".format(**found.frame.iloc[row])


def _refuse_if_none(status: Array, found: Located) -> None:
    if not np.isin(status, ["ok", "artefact"]).any():
        raise InputError(f"No pixel can be tested: {_where(found, 0)} is {_PROBLEMS[status[0]]}.")


def _problems(status: Array, found: Located) -> Iterator[Finding]:
    for code, problem in _PROBLEMS.items():
        if len(rows := np.flatnonzero(status == code)):
            first = _where(found, rows[0])
            message = f"{counted(len(rows), 'pixel')}, from {first}: {problem}."
            action: Any = "nothing" if code == "artefact" else "dropped"
            yield notice(code, message, action, doubtful=True, n=len(rows), pixels=rows[:20])


def _model_expected(
    contacts: Contacts,
    model: BackgroundModel,
    weights: Array,
    areas: Regions,
    ignore_diags: int,
    i: Array,
    j: Array,
    probes: Probes,
) -> _Expected:
    """Fit each region without its tested pixels; where they are many, without a fifth at a time."""
    n_replicates, n_conditions = len(weights), len(contacts._members)
    due = _Expected(
        np.full((len(i), n_replicates), np.nan),
        np.full((len(probes.i), n_replicates), np.nan),
        np.zeros((len(i), n_conditions, n_conditions)),
    )
    region, n = areas.by_bin()[0], areas.n_bins
    for code in np.unique(region[i]):
        here = np.flatnonzero(region[i] == code)
        span = int(areas.starts[code]), int(areas.stops[code])
        keys, which = np.unique(i[here] * n + j[here], return_inverse=True)
        training = Training.of(contacts, model, weights, span, ignore_diags, keys)
        trained = training.i * n + training.j
        n_folds = _FOLDS if among(keys, trained).sum() * _FOLDS > len(trained) else 1
        try:
            folds = (keys[fold::n_folds] for fold in range(min(n_folds, len(keys))))
            fits = [training.fit(~among(fold, trained), Findings()) for fold in folds]
        except EstimationError as error:
            if len(here) == len(i):
                raise
            due.findings.append(notice("region_not_fitted", f"{areas.names[code]}: {error}"))
            continue
        for fold, fit in enumerate(fits):
            own = here[which % n_folds == fold]
            for part in spans(len(own), _PREDICTED_AT_ONCE):
                at = own[part]
                due.tested[at], due.covariance[at] = fit._moments(i[at], j[at])
        near = (region[probes.i] == code) & (probes.j - probes.i <= fit._distance.max())
        if near.any():
            due.probes[near] = fit._moments(probes.i[near], probes.j[near])[0]
        due.backgrounds[areas.names[code]] = fit
        due.findings += fit.findings
    return due


def _decay_expected(
    contacts: Contacts,
    kind: str,
    weights: Array,
    regions: Any,
    ignore_diags: int,
    i: Array,
    j: Array,
    probes: Probes,
) -> _Expected:
    tested, variance = np.empty((2, len(i), len(weights)))
    at_probes, scalings = np.empty((len(probes.i), len(weights))), []
    for k, own in enumerate(weights):
        replicate = contacts._take([k])
        decay = expected_cis(replicate, weights=own, regions=regions, ignore_diags=ignore_diags)
        smooth = Scaling.of(contacts, decay, "smoothed")
        scaling = smooth if kind == "smoothed" else Scaling.of(contacts, decay, "mean")
        scalings.append(scaling)
        tested[:, k], at_probes[:, k] = scaling.expected(i, j), smooth.expected(probes.i, probes.j)
        # The smoother's effective width is 0.8 of the distance, from the fourth diagonal on.
        width = np.where((kind == "smoothed") & (j - i > 3), 0.8 * (j - i), 1)
        behind = decay._curve("count_sum")[scaling.starts[i] + j - i] * width
        region = decay._regions.by_bin()[0]
        if (trans := region[i] != region[j]).any():
            table = expected_trans(replicate, weights=own, regions=regions).table
            names = np.array(decay._regions.names, object)
            pairs = list(zip(names[region[i[trans]]], names[region[j[trans]]], strict=True))
            table = table.set_index(["region1", "region2"]).loc[pairs]
            tested[trans, k] = table["mean"] / (own[i[trans]] * own[j[trans]])
            behind[trans] = table["count_sum"]
        variance[:, k] = 1 / np.maximum(np.nan_to_num(behind), tested[:, k].clip(1))
    members = contacts._members.values()
    by_condition = np.transpose([variance[:, own].mean(axis=1) / len(own) for own in members])
    covariance = by_condition[:, :, None] * np.eye(len(members))
    return _Expected(tested, at_probes, covariance, scalings=tuple(scalings))


def _chunks(contacts: Contacts, i: Array, j: Array, margin: int, size: int) -> Iterator[Any]:
    """Yield nearby pixels together, with the rows of each replicate that they need."""
    finest = max(contacts._maps, key=lambda each: len(each.edges))
    for rows in finest.groups(i, check_integer(size, "chunk_size")):
        low, high = i[rows[0]] - margin, i[rows[-1]] + margin + 1
        yield rows, i[rows], j[rows], [each.rows(low, high) for each in contacts._maps]


def _measure(chunk: tuple[Array, Array, Array, list[Block]], shared: Any) -> pd.DataFrame:
    """Return by replicate the counts, the local factors, and the counting noise of their logs."""
    (rows, i, j, blocks), (scalings, local) = chunk, shared
    columns = np.zeros((3, len(blocks), len(rows)))
    for k, block in enumerate(blocks):
        columns[0, k], columns[1, k] = block.windows(i, j, 1, 1).ravel(), 1
        if local:
            kernel, radii = local
            shape = (2 * radii[1] + 1,) * 2
            for part in spans(len(rows), max(1_000_000 // shape[0] ** 2, 1)):
                corner = i[part] - radii[1], j[part] - radii[1]
                raw, balanced, expected = scalings[k].windows(block, i[part], *corner, shape)
                columns[1, k, part] = local_factors(balanced, expected, radii)[0][kernel].ravel()
                behind = footprint_sums(raw * ~np.isnan(expected), radii)[kernel].ravel()
                columns[2, k, part] = 1 / np.maximum(behind, 1)
    return pd.DataFrame(columns.reshape(-1, len(rows)).T, index=rows).rename(columns=str)


def _footprint_size(kernel: int, radii: tuple[int, int]) -> float:
    return footprint_sums(np.ones((2 * radii[1] + 1,) * 2), radii)[kernel].item()
