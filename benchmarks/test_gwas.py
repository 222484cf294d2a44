from functools import cache

import pytest

from genestats import gwas

pytestmark = pytest.mark.parametrize(
    "n_variants", [4000, pytest.param(40_000, marks=pytest.mark.large)]
)


@cache
def cohort(n_variants):
    return gwas.simulate(1000, n_variants=n_variants)


@pytest.mark.parametrize("trait", ["height", "disease"])
def test_scan(measure, n_variants, trait):
    c = cohort(n_variants)
    found = measure(gwas.scan, c.genotypes, c.people[trait], covariates=c.people["population"])
    assert len(found.sumstats) == n_variants


def test_relatives(measure, n_variants):
    assert not measure(gwas.find_relatives, cohort(n_variants).genotypes, min_kinship=0.2).found


def test_pca(measure, n_variants):
    assert measure(gwas.pca, cohort(n_variants).genotypes).scores.shape == (1000, 10)
