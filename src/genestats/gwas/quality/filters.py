"""Quality control that acts: samples first, and then variants among the samples that remain."""

from typing import Any

import numpy as np
import pandas as pd

from genestats.core.arguments import public
from genestats.core.checks import Array, as_fractions, as_mask, counted, listing
from genestats.core.errors import EstimationError
from genestats.core.findings import Findings, notice
from genestats.core.plotting import GREY, Axes, axes, legend_above
from genestats.core.results import Result
from genestats.genetics.association.people import by_sample
from genestats.genetics.genotypes.file import (
    GenotypeFile,
    GenotypeSource,
    as_cohort,
    findings_of,
    pedigree_of,
)
from genestats.gwas.quality.relatives import DUPLICATE, FEWEST_VARIANTS, find_relatives
from genestats.gwas.quality.summaries import summarise_samples, summarise_variants, trios_of

_FEWEST_ON_X, _MALE_F, _FEMALE_F = 30, 0.9, 0.6
_INBREEDING_SDS, _INBREEDING_GAP = 6, 0.15
_WRONG_PARENT, _UNRELIABLE, _FEWEST_TRIOS = 0.01, 0.1, 20
_BATCH_PVALUE = 1e-8


class Quality(Result):
    """What passed, and why the rest did not.

    Attributes
    ----------
    samples
        missing, inbreeding, x_inbreeding, x_variants, mendel_errors (a rate), and status: "ok",
        "missing", "heterozygosity", "sex" or "duplicate".
    variants
        The frequency, missing, hwe_pvalue, batch_pvalue, mendel_errors, and status: "ok",
        "missing", "rare", "hardy_weinberg", "batch" or "mendel".
    """

    samples: pd.DataFrame
    variants: pd.DataFrame
    _file: GenotypeFile

    @property
    def genotypes(self) -> GenotypeFile:
        """The samples and variants that passed, for any scan. Nothing is copied."""
        return self._file

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each sample's inbreeding against its missingness."""
        ax = axes(ax)
        for status, own in self.samples.groupby("status"):
            colour = GREY if status == "ok" else None
            ax.scatter(own["missing"], own["inbreeding"], s=10, c=colour, label=status)
        ax.set(xlabel="share of calls missing", ylabel="inbreeding coefficient")
        return legend_above(ax)


@public
def quality_control(
    genotypes: GenotypeSource,
    *,
    max_missing: float = 0.05,
    min_maf: float = 0.01,
    min_hwe_pvalue: float = 1e-10,
    controls: Any = None,
    batches: Any = None,
    duplicates: bool = True,
) -> Quality:
    """Check samples and variants, and return the genotypes without those that fail.

    A sample fails for missing calls; for inbreeding 6 robust deviations and 0.15 from the median;
    for an X that contradicts the sex in a PLINK fileset; or as the worse of two duplicates.
    Parents who do not fit their child are a warning.

    Parameters
    ----------
    max_missing, min_maf
        Limits for the share of missing calls, of samples and variants, and for the frequency.
    min_hwe_pvalue
        For the exact test, among founders; on X, among women. Mixed ancestry also fails it.
    controls
        True for the samples to use in that test.
    batches
        Each sample's batch. A variant fails if its frequency differs between them (p < 1e-8).
    duplicates
        Compare every pair of samples, which is the slow step of a large cohort.

    Returns
    -------
    Quality
        Its `genotypes` go to `scan`, `pca` and the rest.

    References
    ----------
    Anderson et al. (2010). Nature Protocols 5, 1564.
    """
    file = as_cohort(genotypes)
    most, maf, hardy = as_fractions([max_missing, min_maf, min_hwe_pvalue], "The limits")
    pedigree = pedigree_of(file)
    samples = summarise_samples(file, pedigree)
    samples["status"] = _sample_status(samples, pedigree["sex"].to_numpy(), most)
    if not len(kept := file.samples[samples["status"] == "ok"]):
        raise EstimationError(f"Every sample fails, as {listing(samples['status'].unique())}.")
    if duplicates:
        twins = find_relatives(file.select(samples=kept), min_kinship=DUPLICATE).pairs
        for pair in twins.loc[twins["n_variants"] >= FEWEST_VARIANTS // 10].itertuples():
            worse = samples.loc[[pair.first, pair.second], "missing"].idxmax()
            samples.loc[worse, "status"] = "duplicate"
    findings = _dropped("sample", samples["status"], file.samples)
    if (wrong := samples["mendel_errors"] > _WRONG_PARENT).any():
        message = f"The parents on file do not fit {listing(file.samples[wrong])}."
        findings += [notice("wrong_parents", message, doubtful=True, n=wrong.sum())]
        pedigree.loc[wrong, ["father", "mother"]] = None
    passed = (samples["status"] == "ok").to_numpy()
    tested, groups = np.ones(len(passed), bool), np.zeros(len(passed), int)
    if controls is not None:
        marks = by_sample(controls, file.samples, "controls")[0].iloc[:, 0]
        tested = as_mask(marks.astype(object).where(marks.notna(), False), "controls").copy()
    if batches is not None:
        groups = pd.factorize(by_sample(batches, file.samples, "batches")[0].iloc[:, 0])[0]
    file, pedigree, tested = (
        file.select(samples=file.samples[passed]),
        pedigree[passed],
        tested[passed],
    )
    trios = trios_of(pedigree)
    tested[trios[:, 0]] = False
    variants, tally = summarise_variants(file, pedigree, tested, groups[passed])
    frequency = variants["effect_allele_frequency"]
    failures = {
        "missing": variants["missing"] > most,
        "rare": np.minimum(frequency, 1 - frequency) < maf,
        "hardy_weinberg": variants["hwe_pvalue"] < hardy,
        "batch": variants["batch_pvalue"] < _BATCH_PVALUE,
        "mendel": (variants["mendel_errors"] > _UNRELIABLE) & (len(trios) >= _FEWEST_TRIOS),
    }
    variants["status"] = np.select(list(failures.values()), list(failures), "ok")
    findings += _dropped("variant", variants["status"], variants["variant_id"])
    return Quality(
        samples=samples,
        variants=variants,
        findings=findings + findings_of(file, tally),
        _file=file.without(variants["variant_id"][variants["status"] != "ok"]),
    )


def _sample_status(samples: pd.DataFrame, sex: Array, max_missing: float) -> Array:
    gap, on_x = (
        (samples["inbreeding"] - samples["inbreeding"].median()).abs(),
        samples["x_inbreeding"],
    )
    contradicts = ((sex == 1) & (on_x < _FEMALE_F)) | ((sex == 2) & (on_x > _MALE_F))
    failures = {
        "missing": samples["missing"] > max_missing,
        "heterozygosity": gap > max(_INBREEDING_SDS * 1.4826 * gap.median(), _INBREEDING_GAP),
        "sex": contradicts & (samples["x_variants"] >= _FEWEST_ON_X),
    }
    return np.select(list(failures.values()), list(failures), "ok")


def _dropped(noun: str, status: pd.Series, ids: Any) -> Findings:
    findings = Findings()
    for reason in sorted(set(status) - {"ok"}):
        failed = np.asarray(ids)[status == reason]
        message = f"Dropped {counted(len(failed), noun)} as '{reason}': {listing(failed, 3)}."
        doubtful = reason != "rare" and len(failed) > len(status) / 20
        findings += [notice("failed_quality", message, "dropped", doubtful=doubtful, n=len(failed))]
    return findings
