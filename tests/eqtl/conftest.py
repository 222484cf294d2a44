import pandas as pd
import pytest

from genestats import eqtl, genetics


@pytest.fixture(scope="session")
def onek1k(reference):
    folder = reference / "singlecell" / "eqtl"
    covariates = pd.read_csv(folder / "onek1k_covariates.tsv.gz", sep="\t", index_col=0)
    bulk, genes = eqtl.read_expression(
        folder / "onek1k_cd4nc_chr22_counts.bed.gz", depth=covariates.pop("library_size")
    )
    return bulk, genetics.read_genotypes(folder / "onek1k_chr22"), genes, covariates


@pytest.fixture(scope="session")
def expected(reference):
    folder = reference / "singlecell" / "expected"
    return lambda name: pd.read_csv(folder / f"eqtl.{name}.tsv.gz", sep="\t")
