import pytest

from genestats import ambient, eqtl

SCALES = [1, pytest.param(10, marks=pytest.mark.large)]


@pytest.mark.parametrize("scale", SCALES)
def test_cis_scan_with_permutations(measure, scale):
    cohort = eqtl.simulate_cohort(n_donors=300, n_genes=20 * scale, variants_per_gene=1000)
    assert (measure(eqtl.scan_cis, *cohort).genes["status"] == "ok").all()


@pytest.mark.parametrize("scale", SCALES)
def test_cells_to_effect(measure, scale):
    study = eqtl.simulate(n_donors=200 * scale)

    def analyse():
        profile = ambient.estimate_profile(study.empty, max_umis=None)
        share = ambient.contamination_from_markers(study.cells, profile, ["HBB"], by="cell")
        bulk = eqtl.pseudobulk(study.cells, where="activated", profile=profile, contamination=share)
        return eqtl.fit(bulk, "CXCL10", study.donors["g"])

    assert measure(analyse).pvalue < 0.01
