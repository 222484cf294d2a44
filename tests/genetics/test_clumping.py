import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import genestats as gs
from genestats.genetics.genotypes.block import compact
from genestats.genetics.ld.kernels import haplotype_r2


@given(st.integers(0, 10_000))
def test_haplotype_r2_maximises_the_likelihood(seed):
    rng = np.random.default_rng(seed)
    haplotypes = np.array([[1, 1], [1, 0], [0, 1], [0, 0]])
    g = haplotypes[rng.choice(4, (2, 45), p=rng.dirichlet([2] * 4))].sum(axis=0).astype(float)
    g[0, 0] = g[1, 1] = np.nan
    found = np.empty(1)
    haplotype_r2(compact(g.T).view(np.uint64), 45, 0, np.array([1]), found)
    p, q = g[2:].mean(axis=0) / 2
    both = np.linspace(max(p + q - 1, 0), min(p, q), 20_001)
    f = np.maximum([both, p - both, q - both, 1 - p - q + both], 1e-300)
    pairs = [(i, j, haplotypes[i] + haplotypes[j]) for i in range(4) for j in range(4)]
    loglik = sum(
        np.log(sum(f[i] * f[j] for i, j, s in pairs if (s == row).all()) + 1e-300) for row in g[2:]
    )
    right = (both[loglik.argmax()] - p * q) ** 2 / max(p * (1 - p) * q * (1 - q), 1e-12)
    assert found[0] == pytest.approx(right, abs=1e-3)


def test_chance_correlation_between_chromosomes_removes_nothing():
    _, panel, _ = gs.eqtl.simulate_cohort(n_donors=120, n_genes=300, variants_per_gene=10)
    hits = panel.variants[::50].assign(beta=1.0, se=0.1)
    assert len(gs.genetics.clump(hits, panel)) == 60
    assert len(gs.genetics.clump(hits, panel, window_bp=None)) < 20


def test_the_clumps_are_plinks(gwas_data):
    folder = gwas_data("eur22")
    options = {"r2": 0.1, "window_bp": 250_000, "member_threshold": 1}
    leads = gs.genetics.clump(folder / "ukb_height.tsv", folder / "eur22", **options).table
    right = pd.read_csv(folder / "height.clumped", sep=r"\s+")
    assert leads["variant_id"].tolist() == right["SNP"].tolist()
    assert leads["members"].str.count("rs").tolist() == right["TOTAL"].tolist()
