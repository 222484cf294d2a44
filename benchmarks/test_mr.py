import gzip
from dataclasses import replace

import pytest

from genestats import genetics, mr

SIZES = [1000, pytest.param(10_000, marks=pytest.mark.large)]


def region(n_variants, **options):
    return mr.simulate(effects=[0.3, 0, -0.2], ld=n_variants, **options)


def afresh(estimator):
    """Include the checks and the factorisation, which a second call on the same data skips."""
    return lambda data: estimator(replace(data))


@pytest.mark.parametrize("n_variants", SIZES)
def test_ivw(measure, n_variants):
    assert measure(afresh(mr.ivw), region(n_variants)).n == n_variants


@pytest.mark.parametrize("n_variants", [300, pytest.param(3000, marks=pytest.mark.large)])
@pytest.mark.parametrize("estimator", [mr.pc_gmm, mr.max_likelihood])
def test_weak_instrument_methods(measure, estimator, n_variants):
    assert measure(afresh(estimator), region(n_variants)).estimate["x1"] > 0.2


@pytest.mark.parametrize("n_variants", [100, pytest.param(1000, marks=pytest.mark.large)])
def test_confidence_sets(measure, n_variants):
    assert measure(afresh(mr.confidence_sets), region(n_variants)).estimate["x1"] > 0.2


@pytest.mark.parametrize("n_variants", [500, pytest.param(5000, marks=pytest.mark.large)])
def test_find_pleiotropy(measure, n_variants):
    data = region(n_variants, n_pleiotropic=5, pleiotropy_z=12)
    assert len(measure(afresh(mr.find_pleiotropy), data).flagged) >= 4


@pytest.mark.parametrize("n_outcomes", [20, pytest.param(200, marks=pytest.mark.large)])
def test_scan(measure, n_outcomes):
    data = region(500)
    one = mr.Region({name: data.sumstats(name) for name in data.exposures}, data.ld_matrix())
    outcomes = dict.fromkeys(map(str, range(n_outcomes)), data.sumstats("outcome"))
    assert (measure(mr.scan, one, outcomes, threshold=None).table["status"] == "ok").all()


def write_genome(path, n_rows):
    """Write a gzipped REGENIE file with 20 chromosomes and a variant every 200 bases."""
    with gzip.open(path, "wt", compresslevel=1) as out:
        out.write("CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ INFO N TEST BETA SE CHISQ LOG10P EXTRA\n")
        for chrom in range(1, 21):
            out.writelines(
                f"{chrom} {200 * j} rs{chrom}{j:07d} A G 0.{j % 9973 + 10} 0.98 33995 ADD "
                f"0.0{j % 7919} 0.0{j % 613 + 100} 1.07854 0.{j % 4001} NA\n"
                for j in range(1, n_rows // 20 + 1)
            )


@pytest.mark.parametrize("n_rows", [100_000, pytest.param(1_000_000, marks=pytest.mark.large)])
def test_read_region(measure, n_rows, tmp_path):
    write_genome(tmp_path / "genome.gz", n_rows)
    assert len(measure(genetics.read_sumstats, tmp_path / "genome.gz", region="7:1-200000")) == 1000
