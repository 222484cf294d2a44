"""Association of sequenced variants, imputed from the founders that each individual carries."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.batch import spans
from genestats.core.checks import Array, check_choice, counted
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.core.plotting import Axes
from genestats.core.results import Result
from genestats.io.roles import binds
from genestats.qtl import plots
from genestats.qtl.hmm.designs import Y, get_design
from genestats.qtl.hmm.model import chromosome_rows
from genestats.qtl.hmm.probabilities import Chromosome, Probabilities
from genestats.qtl.mapping.inputs import is_additive, prepare
from genestats.qtl.mapping.lod import scan_chromosomes
from genestats.qtl.mapping.scanning import method_of
from genestats.qtl.read.variants import ROLES, read_founder_variants

_PATTERNS_AT_ONCE = 10_000
_SAME_MB = 1e-8


class SNPScan(Result):
    """The evidence for each variant.

    Attributes
    ----------
    variants
        By variant_id: chrom, position_mb, and carriers, the founders with the second allele.
    lod
        Variants by traits.
    n, status, method
        As in `Scan`.
    """

    variants: pd.DataFrame
    lod: pd.DataFrame
    n: pd.Series
    status: pd.Series
    method: str

    def to_frame(self) -> pd.DataFrame:
        """Return a row per trait and variant."""
        parts = [self.variants.assign(trait=t, lod=c.to_numpy()) for t, c in self.lod.items()]
        return pd.concat(parts).reset_index()

    def top(self, drop: float = 1.5) -> pd.DataFrame:
        """Return the rows of `to_frame` within `drop` of each trait's highest, best first."""
        table = self.to_frame()
        near = table["lod"] >= table.groupby("trait")["lod"].transform("max") - drop
        return table[near].sort_values("lod", ascending=False, kind="stable", ignore_index=True)

    def plot(self, ax: Axes | None = None, *, trait: Any = None, drop: float = 1.5) -> Axes:
        """Draw one trait's LOD by position, and mark the `top` variants."""
        trait = self.lod.max().idxmax() if trait is None else trait
        lod = self.lod[check_choice(trait, self.lod.columns, "trait")]
        return plots.variants(self.variants, lod, drop, ax)


@dataclass(frozen=True, kw_only=True)
class _Variants(Chromosome):
    """Variants in the place of a chromosome's positions, with their genotypes as the states."""

    flanks: Array  # variants by the position on either side
    alleles: Array  # variants by founders

    def values(self, *, additive: bool = False) -> Array:
        """Return variants by genotypes by individuals."""
        probs, classes = Chromosome.values(self, additive=additive), self.alleles.astype(int)
        if not additive:
            first, second = self.model.states.T
            classes = np.where(
                second == Y, 3 + classes[:, first], classes[:, first] + classes[:, second]
            )
        members = (classes[:, None] == np.unique(classes)[:, None]) * 0.5
        out = np.empty((*members.shape[:2], probs.shape[2]))
        for (left, right), rows in pd.DataFrame(self.flanks).groupby([0, 1]).indices.items():
            out[rows] = members[rows] @ (probs[left] + probs[right])
        return out


@public
@binds(*ROLES)
def scan_snps(
    probs: Probabilities,
    phenotypes: Any,
    variants: Any,
    *,
    region: str | None = None,
    founders: Sequence[str] | None = None,
    covariates: Any = None,
    kinship: Any = None,
    model: str = "auto",
    family: str = "gaussian",
    interactive: Any = None,
    weights: Any = None,
    transform: str | None = None,
    columns: Mapping[str, str] | None = None,
    executor: Any = None,
) -> SNPScan:
    """Test the variants that the founders are known to carry, on the cross's physical map.

    An individual's founder probabilities, averaged over the two positions around a variant, give
    its genotype there. Variants of one interval that split the founders alike are tested once.

    Parameters
    ----------
    variants
        A VCF or other genotypes of the founders. Or a table with variant_id, chrom, position_bp
        and either a column for each founder or R/qtl2's strain distribution pattern, sdp.
    region
        Such as "2:96000000-99000000", in base pairs.
    founders
        Their names in `variants`, in the order of ``probs.founders``, if these differ.
    columns
        ``{role: name}`` for a table, where a column cannot be inferred.
    probs, phenotypes, covariates, kinship, model, family, interactive, weights, transform, executor
        As in `scan`.

    Returns
    -------
    SNPScan
        The LOD, variants by traits.

    References
    ----------
    Gatti et al. (2014). G3 4, 1623.
    """
    additive = is_additive(probs, model) or get_design(probs.design).inbred
    names = list(probs.founders if founders is None else founders)
    if len(names) != len(probs.founders):
        raise InputError(f"founders must name {len(probs.founders)}, not {len(names)}.")
    plots.position_column(probs.positions, "Mb")
    findings: list[Finding] = []
    table, alleles = read_founder_variants(variants, names, region, columns, findings)
    pattern = np.full(len(table), -1)
    pieces: list[tuple[str, Any]] = []
    for chrom, rows, piece, numbers in _distinct(probs, table, alleles):
        pattern[rows] = numbers + sum(len(done.alleles) for _, done in pieces)
        for span in spans(len(piece.alleles), _PATTERNS_AT_ONCE):
            pieces.append(
                (chrom, replace(piece, flanks=piece.flanks[span], alleles=piece.alleles[span]))
            )
    if not (placed := pattern >= 0).any():
        raise InputError(
            "No usable variant lies among the markers: check the region, build and units."
        )
    if n := int((~placed).sum()):
        message = f"Left out {counted(n, 'variant')} beyond the ends of the map."
        findings.append(notice("variants_off_map", message, "dropped", n=n))
    options = {"interactive": interactive, "weights": weights, "transform": transform}
    inputs = prepare(probs.ids, phenotypes, covariates, 2, family=family, **options)
    starts = np.cumsum([0, *(len(piece.alleles) for _, piece in pieces)])
    lod = np.full((starts[-1], len(inputs.status)), np.nan)
    results = scan_chromosomes(probs, inputs, kinship, additive, executor, pieces=pieces)
    for number, (_, curves) in enumerate(results):
        at = number % len(pieces)  # the pieces come up once for each batch of traits
        for found in curves:
            lod[starts[at] : starts[at + 1], found.traits] = found.lod
    splits, which = np.unique(alleles[placed], axis=0, return_inverse=True)
    carriers = np.array([",".join(probs.founders[split]) for split in splits], object)
    table = table[placed].set_index("variant_id").assign(carriers=carriers[which.ravel()])
    return SNPScan(
        variants=table,
        lod=pd.DataFrame(lod[pattern[placed]], table.index, inputs.traits.columns),
        n=inputs.n,
        status=inputs.status,
        method=method_of(inputs, kinship),
        findings=probs.findings + findings + inputs.findings,
    )


def _distinct(
    probs: Probabilities, table: pd.DataFrame, alleles: Array
) -> Iterator[tuple[str, Array, _Variants, Array]]:
    """Yield a chromosome, its rows of `table`, the distinct variants, and which each row is."""
    place, chroms = table["position_mb"].to_numpy(), table["chrom"].to_numpy()
    for chrom, span in chromosome_rows(probs.positions).items():
        order = probs.positions["position_mb"].to_numpy()[span].argsort(kind="stable")
        known = probs.positions["position_mb"].to_numpy()[span][order]
        rows = np.flatnonzero(
            (chroms == chrom) & (place > known[0] - _SAME_MB) & (place < known[-1] + _SAME_MB)
        )
        if len(rows):
            left = np.searchsorted(known, place[rows] + _SAME_MB) - 1
            right = np.where(place[rows] - known[left] < _SAME_MB, left, left + 1)
            keys = np.c_[order[left], order[right], alleles[rows] ^ alleles[rows, :1]]
            keys, numbers = np.unique(keys, axis=0, return_inverse=True)
            own = probs._chromosomes[chrom]
            piece = _Variants(own.model, own.stored, flanks=keys[:, :2], alleles=keys[:, 2:])
            yield chrom, rows, piece, numbers.ravel()
