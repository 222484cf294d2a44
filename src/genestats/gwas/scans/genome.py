"""The association scan: from people's tables to a model for each trait."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from genestats.core.alignment import align_square, is_unlabelled, positions
from genestats.core.arguments import public
from genestats.core.atomic import PathLike
from genestats.core.checks import Array, as_fractions, check_choice, check_size, listing
from genestats.core.errors import InputError
from genestats.core.findings import Finding, notice
from genestats.genetics.association.scanning import REFIT_BELOW, Model, Scan, scan_file
from genestats.genetics.genotypes.file import (
    GenotypeFile,
    GenotypeSource,
    as_cohort,
    chromosomes_of,
    pedigree_of,
    read_block,
)
from genestats.genetics.regions import Region
from genestats.gwas.relationships import Products, sum_products
from genestats.gwas.scans.interaction import Interaction
from genestats.gwas.scans.linear import Linear
from genestats.gwas.scans.logistic import Logistic, fit_null
from genestats.gwas.scans.mixed import Mixed, eigenvectors
from genestats.gwas.traits import complete, read_covariates, read_traits
from genestats.stats.linear import residuals
from genestats.stats.mixed.likelihood import Profile
from genestats.stats.mixed.linear import MAX_OBSERVATIONS, kinship_matrix


@public
def scan(
    genotypes: GenotypeSource,
    phenotypes: Any,
    *,
    covariates: Any = None,
    family: str | None = None,
    kinship: Any = None,
    condition: Sequence[str] = (),
    interaction: str | None = None,
    refit_below: float = REFIT_BELOW,
    firth: bool | None = None,
    output: PathLike | None = None,
    executor: Any = None,
    checkpoint: PathLike | None = None,
) -> Scan:
    """Test every variant against one or more traits, streaming the genotypes.

    On X, men count 0 or 2 copies, and the sex in a PLINK fileset joins the covariates.

    Parameters
    ----------
    genotypes
        A path, `Genotypes`, or the result of `genetics.open_genotypes`.
    phenotypes, covariates
        Tables or their files, with the samples' ids. -9 is missing, and a trait of 1 and 2 is
        control and case.
    family
        "gaussian" or "binomial". By default, binomial for traits with two values.
    kinship
        A matrix for the mixed model, or "loco" to compute one without each chromosome in turn.
    condition
        Variants to adjust for.
    interaction
        A covariate. The effect is then that of its product with the variant.
    refit_below
        A logistic or mixed model is fitted in full for variants with a smaller p-value.
    firth
        Penalise those logistic fits. By default, where under 50 minor alleles are expected among
        the cases, or the plain fit has no maximum.
    output
        A file to write as the scan goes, so that the results need not fit in memory.
    executor, checkpoint
        A Dask client or an executor; and a folder that keeps finished parts, to resume from.

    Returns
    -------
    Scan
        Its `sumstats` go to `mr` and `finemap` as they are.

    References
    ----------
    Dey et al. (2017). American Journal of Human Genetics 101, 37.
    Zhou and Stephens (2012). Nature Genetics 44, 821.
    Yang et al. (2014). Nature Genetics 46, 100.
    """
    file = as_cohort(genotypes)
    if kinship is not None and family is None:
        family = "gaussian"
    traits, family, findings = read_traits(phenotypes, file.samples, family)
    design, noticed = read_covariates(covariates, file.samples)
    design = design.join(_dosages(file, [condition] if isinstance(condition, str) else condition))
    if kinship is not None and (family == "binomial" or interaction):
        raise InputError(
            "The mixed model is linear and additive. For a logistic or interaction scan, keep the "
            "unrelated and adjust for principal components."
        )
    study = _Study(traits, family, float(as_fractions(refit_below, "refit_below")), firth)
    if interaction is not None:
        named = [c for c in design if str(c).partition("[T.")[0] == interaction]
        check_choice(interaction, [str(c).partition("[T.")[0] for c in design][1:], "interaction")
        if len(named) > 1:
            raise InputError(f"'{interaction}' has several levels: give a number or two groups.")
        study.exposure = design[named[0]].to_numpy()
    on_x = _with_sex(file, design, study.findings)
    sections: Any
    if isinstance(kinship, str):
        check_choice(kinship, ("loco",), "kinship")
        study.models(design)  # for its findings and errors, ahead of the long work
        sections = _leave_each_out(file, study, design, on_x)
    else:
        if kinship is not None:
            kinship, known = kinship_of(kinship, file.samples, study.findings)
            study.traits = traits.where(pd.Series(known, traits.index), axis=0)
        models = study.models(design, kinship)
        sections = [(None, models, [] if on_x is None else study.models(on_x, kinship))]
    unique = {finding.message: finding for finding in study.findings}
    return scan_file(
        file,
        sections,
        scale="log odds" if family == "binomial" else "",
        findings=findings + noticed + list(unique.values()),
        output=output,
        executor=executor,
        checkpoint=checkpoint,
    )


def kinship_of(kinship: Any, samples: pd.Index, findings: list[Finding]) -> tuple[Array, Array]:
    """Return a kinship in the samples' order, and which samples it has."""
    matrix, labels = kinship_matrix(kinship)
    if labels is None or is_unlabelled(labels):
        return np.asarray(align_square(matrix, samples, "kinship")), np.ones(len(samples), bool)
    known = (at := positions(samples, labels)) >= 0
    if 2 * known.sum() < min(len(samples), len(labels)):
        raise InputError(f"kinship has {listing(labels[:2])}, not {listing(samples[~known], 2)}.")
    if not known.all():
        message = f"Left out {listing(samples[~known])}, which the kinship lacks."
        findings.append(notice("samples_unmatched", message, "dropped", n=(~known).sum()))
    return matrix[np.ix_(at, at)], known


@dataclass
class _Study:
    traits: pd.DataFrame
    family: str
    refit_below: float
    firth: bool | None
    exposure: Array | None = None
    findings: list[Finding] = field(default_factory=list)

    def models(self, design: pd.DataFrame, kinship: Array | None = None) -> list[Model]:
        """Return a model for each trait; linear traits of the same samples share one."""
        groups: dict[Any, list[str]] = {}
        apart = self.family == "binomial" or self.exposure is not None
        for name, y in self.traits.items():
            groups.setdefault(name if apart else y.isna().to_numpy().tobytes(), []).append(name)
        return [self._model(names, design, kinship) for names in groups.values()]

    def _model(self, names: list[str], design: pd.DataFrame, kinship: Array | None) -> Model:
        rows, basis, noticed = complete(self.traits[names], design)
        y, binary = self.traits[names].to_numpy()[rows], None
        self.findings += noticed
        if self.family == "binomial":
            null = fit_null(y[:, 0], basis, names[0])
            binary = Logistic(names, rows, basis, y[:, 0], *null, self.refit_below, self.firth)
        if self.exposure is not None:
            return Interaction(names, rows, basis, y[:, 0], self.exposure[rows], binary)
        if kinship is None:
            return binary or Linear(names, rows, basis, residuals(y, basis))
        values, vectors = eigenvectors(kinship[np.ix_(rows, rows)])
        basis, y = vectors.T @ basis, vectors.T @ y
        shares = Profile(values, basis, y, reml=True).minimise()
        return Mixed(names, rows, values, vectors, basis, y, shares, self.refit_below)


def _dosages(file: GenotypeFile, ids: Sequence[str]) -> pd.DataFrame:
    if not len(ids):
        return pd.DataFrame(index=file.samples)
    block = read_block(file, ids=ids)
    if absent := sorted({*map(str, ids)} - {*block.variants["variant_id"]}):
        raise InputError(f"The genotypes lack {listing(absent)}, to condition on.")
    return pd.DataFrame(block.centred().T, file.samples, block.variants["variant_id"].to_list())


def _with_sex(
    file: GenotypeFile, design: pd.DataFrame, findings: list[Finding]
) -> pd.DataFrame | None:
    """Return the design for X, if it needs one of its own."""
    sex = pedigree_of(file)["sex"]
    if "X" not in chromosomes_of(file):
        return None
    if not sex.any():
        if not any(word in str(c).lower() for c in design for word in ("sex", "male", "gender")):
            message = "X is tested without sex, which the file lacks: add it to the covariates."
            findings.append(notice("x_without_sex", message, doubtful=True))
        return None
    rows = design.notna().all(axis=1) & (sex > 0)
    if np.abs(residuals(sex[rows].to_numpy(float), design[rows].to_numpy(float))).sum() < 1e-6:
        return None
    message = "Adjusted X for the genotype file's sex, without the samples of unknown sex."
    findings.append(notice("x_adjusted_for_sex", message, "adjusted"))
    return design.assign(_sex=sex.where(sex > 0))


def _leave_each_out(
    file: GenotypeFile, study: _Study, design: pd.DataFrame, on_x: pd.DataFrame | None
) -> Iterator[tuple[Region, list[Model], list[Model]]]:
    remedy = "keep the unrelated, and adjust for principal components"
    check_size(len(file.samples), MAX_OBSERVATIONS, "samples of a mixed model", remedy)
    whole = sum_products(file)
    for chrom in chromosomes_of(file):
        region = Region(chrom, -np.inf, np.inf)
        own = sum_products(file, region)
        if own.n_variants == whole.n_variants:
            raise InputError("kinship='loco' needs variants on two autosomes or more.")
        rest = Products(whole.sums - own.sums, None, whole.n_variants - own.n_variants)
        terms = on_x if on_x is not None and chrom == "X" else design
        yield region, study.models(terms, rest.matrix()), []
