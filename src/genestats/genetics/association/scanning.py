"""Running a model over every variant of a file, and what comes of it."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import pandas as pd

from genestats.core.atomic import PathLike
from genestats.core.batch import stream_scan
from genestats.core.checks import Array, counted
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import Axes, qq
from genestats.core.results import Result
from genestats.genetics.genotypes.block import SITE_COLUMNS, Block
from genestats.genetics.genotypes.file import GenotypeFile, findings_of, name_of, parts_of, stream
from genestats.genetics.genotypes.reader import BLOCK_CALLS, Part
from genestats.genetics.sumstats.data import SummaryStats, adopt_sumstats, sumstats_writer
from genestats.stats.tails import z_from_neg_log10

NULL_MEDIAN = 0.454936423119572  # of chi-squared on one degree of freedom
STATUSES = ("ok", "score", "saddlepoint", "firth", "monomorphic", "collinear", "no_maximum")
REFIT_BELOW = 1e-3
_KEPT_WHEN_WRITTEN = 3  # as -log10 p
_FEWEST_TESTS, _INFLATED = 500, 1.1


class Model(Protocol):
    """The null model of one or more traits, among some of the samples."""

    traits: list[str]
    samples: Array

    def test(self, block: Block) -> dict[str, Array]:
        """Return beta, se, neg_log10_pvalue, n and status, each by variant, or also by trait."""


class Scan(Result):
    """The tests of many variants.

    Attributes
    ----------
    sumstats
        A row for each variant and trait. Its ``status`` is "ok" for a full fit, and "firth" for
        Firth's. With "score" the effect is one step from the null model; "saddlepoint" also has a
        corrected p-value, and an error to match. "monomorphic", "collinear" (with the covariates)
        and "no_maximum" have no effect. If a file was written, only rows with p < 0.001 are here.
    inflation
        By trait, the median chi-squared statistic over its null value.
    """

    sumstats: SummaryStats
    inflation: pd.Series
    _heights: dict[str, Array]

    def to_frame(self) -> pd.DataFrame:
        """Return the summary statistics."""
        return self.sumstats.table.copy()

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the Manhattan plot, with the line of p = 5e-8."""
        ax = self.sumstats.plot(ax)
        ax.axhline(-np.log10(5e-8), color="grey", ls="--", lw=1)
        return ax

    def plot_qq(self, ax: Axes | None = None) -> Axes:
        """Draw each trait's p-values against the null's."""
        return qq({name: 10.0 ** -h.astype(float) for name, h in self._heights.items()}, ax)


def scan_file(
    file: GenotypeFile,
    sections: Iterable[tuple[Part | None, Sequence[Model], Sequence[Model]]],
    *,
    scale: str,
    findings: Findings,
    output: PathLike | None,
    executor: Any,
    checkpoint: PathLike | None,
) -> Scan:
    """Scan each section: a part of the file or None for all, its models, and those for X."""
    kept, tally, heights = [], Counter[str](), defaultdict(list)
    with sumstats_writer(output) if output else contextlib.nullcontext() as write:
        for frame in _frames(file, sections, executor, checkpoint):
            notes = frame["status"].to_numpy() < 0
            tally.update(dict(zip(frame["variant_id"][notes], frame["n"][notes], strict=True)))
            frame = frame[~notes] if notes.any() else frame
            if not len(frame):
                continue
            tally["untested"] += int((frame["status"] >= STATUSES.index("monomorphic")).sum())
            for trait, height in frame.groupby("trait", observed=True)["neg_log10_pvalue"]:
                heights[trait].append(height.dropna().to_numpy(np.float32))
            frame = frame.assign(status=pd.Categorical.from_codes(frame["status"], STATUSES))
            if write:
                write(adopt_sumstats(frame.copy(), scale=scale))
                frame = frame[frame["neg_log10_pvalue"] > _KEPT_WHEN_WRITTEN]
            kept.append(frame)
        if not kept:
            raise InputError(f"{name_of(file)} has no variant to test.")
    by_trait = {trait: np.concatenate(parts) for trait, parts in heights.items()}
    inflation = pd.Series({trait: inflation_of(h) for trait, h in by_trait.items()}, dtype=float)
    findings += findings_of(file, tally)
    if n := tally["untested"]:
        message = f"{counted(n, 'test')} gave no effect: see the column status."
        findings += [notice("variants_untested", message, "masked", n=n)]
    for trait, value in inflation.items():
        findings += inflation_findings(str(trait), value, len(by_trait[trait]))
    table = pd.concat(kept, ignore_index=True)
    stats = adopt_sumstats(table, scale=scale, findings=findings)
    return Scan(sumstats=stats, inflation=inflation, findings=findings, _heights=by_trait)


def inflation_of(heights: Array) -> float:
    """Return the genomic inflation factor of some -log10 p-values."""
    if not len(heights):
        return np.nan
    return float(z_from_neg_log10(np.median(heights).astype(float)) ** 2 / NULL_MEDIAN)


def inflation_findings(trait: str, inflation: float, n_tests: int) -> Findings:
    """Warn of inflation beyond what chance gives a few thousand tests."""
    if n_tests < _FEWEST_TESTS or not inflation > max(_INFLATED, 1 + 8 / np.sqrt(n_tests)):
        return Findings()
    message = (
        f"The tests of '{trait}' are inflated {inflation:.2f} times. Adjust for principal "
        "components or kinship; in a large study, gwas.ld_score_regression tells confounding "
        "from polygenicity."
    )
    return Findings([notice("inflation", message, doubtful=True, inflation=inflation)])


def status_of(block: Block, information: Array, tested: str) -> Array:
    """Return each variant's number in `STATUSES`."""
    reason = np.where(block.sum_squares > 1e-12, *map(STATUSES.index, ("collinear", "monomorphic")))
    return np.where(np.isnan(information), reason, STATUSES.index(tested))


def _frames(
    file: GenotypeFile, sections: Any, executor: Any, checkpoint: Any
) -> Iterator[pd.DataFrame]:
    for number, (where, models, on_x) in enumerate(sections):
        size = min(max(4 * BLOCK_CALLS // len(file.samples), 1024), 1 << 15)
        size = max(min(size, (1 << 20) // sum(len(model.traits) for model in models)), 256)
        parts = parts_of(file, size) if where is None else [where]
        folder = checkpoint if not checkpoint or where is None else f"{checkpoint}/{number + 1}"
        shared = file, list(models), list(on_x)
        yield from stream_scan(_test_part, parts, shared, executor=executor, checkpoint=folder)


def _test_part(part: Part, shared: tuple[GenotypeFile, Any, Any]) -> pd.DataFrame:
    """Test a part. What the reader left out comes back as rows of a negative status."""
    (file, models, models_on_x), frames, tally = shared, [], Counter[str]()
    traits = [trait for model in models for trait in model.traits]
    for block in stream(file, part):
        tally += block.tally
        on_x = block.variants["chrom"].to_numpy() == "X"
        pieces = [(block, models)]
        if models_on_x and on_x.any():
            pieces = [(block.take(~on_x), models), (block.take(on_x), models_on_x)]
        frames += [
            _rows(piece.of_samples(model.samples), model, traits)
            for piece, chosen in pieces
            for model in chosen
            if len(piece)
        ]
    notes = pd.DataFrame({"variant_id": list(tally), "n": list(tally.values()), "status": -1})
    if frames and tally:
        notes = frames[0].iloc[np.zeros(len(notes), int)].assign(**notes.to_dict("list"))
    return pd.concat(frames + [notes] * bool(tally or not frames), ignore_index=True)


def _rows(block: Block, model: Model, traits: list[str]) -> pd.DataFrame:
    shape = len(block), len(model.traits)
    found = model.test(block) | {"effect_allele_frequency": block.mean / 2}
    codes = np.tile([traits.index(trait) for trait in model.traits], shape[0])
    columns: dict[str, Any] = {"trait": pd.Categorical.from_codes(codes, traits)}
    for name in SITE_COLUMNS:
        values = block.variants[name].to_numpy()
        columns[name] = pd.Series(values.repeat(shape[1]), dtype=values.dtype, copy=False)
    for name, values in found.items():
        columns[name] = np.broadcast_to(values.reshape(shape[0], -1), shape).ravel()
    return pd.DataFrame(columns, copy=False)
