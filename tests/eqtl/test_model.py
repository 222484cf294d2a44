from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from genestats import ambient, eqtl
from genestats.core import EstimationError, GenestatsWarning, InputError


def pooled(study, by="cell", **options):
    profile = ambient.estimate_profile(study.empty, max_umis=None)
    share = ambient.contamination_from_markers(study.cells, profile, ["HBB"], by=by)
    options = options or {"where": "activated"}
    return eqtl.pseudobulk(study.cells, profile=profile, contamination=share, **options)


@pytest.fixture(scope="module")
def study():
    return eqtl.simulate(effect=0.4, group_effect=0.5, rng=0)


@pytest.mark.parametrize("effect", [-0.4, 0.4])
def test_the_model_removes_the_bias_of_ambient_rna(effect, ax):
    study = eqtl.simulate(effect=effect, n_donors=600, cells_per_donor=(20, 60), n_empty=20000)
    fit = eqtl.fit(pooled(study), "CXCL10", study.donors["g"], effect_allele="T")
    assert fit.estimate == pytest.approx(effect, rel=0.1)
    assert abs(fit.sensitivity[0.0] - effect) > 3 * fit.se
    assert fit.sensitivity[1.0] == pytest.approx(fit.estimate, abs=1e-6)
    assert fit.dispersion == pytest.approx(0.15**2, rel=0.5)
    assert "effect allele T" in repr(fit) and fit.plot(ax).has_data()


def test_uncertain_contamination_widens_the_interval():
    fits = [
        eqtl.fit(pooled(study), "CXCL10", study.donors["g"])
        for study in (eqtl.simulate(effect=-0.4, n_empty=n) for n in (20, 20000))
    ]
    assert fits[0].se / fits[0].se_counts > 1.2 * fits[1].se / fits[1].se_counts > 1.2


def test_flipping_the_allele_and_shuffling_donors(study):
    bulk, g = pooled(study, by="donor"), study.donors["g"]
    fit, flipped = eqtl.fit(bulk, "CXCL10", g), eqtl.fit(bulk, "CXCL10", (2 - g)[::-1])
    assert (flipped.estimate, flipped.se) == pytest.approx((-fit.estimate, fit.se))


@given(seed=st.integers(0, 999), flip=st.booleans(), unit=st.floats(1e-3, 1e3))
def test_allele_coding_row_order_and_units_do_not_matter(seed, flip, unit):
    study = eqtl.simulate(n_donors=24, cells_per_donor=(10, 20), rng=seed)
    rng, bulk, g = np.random.default_rng(seed), pooled(study), study.donors["g"]
    age = pd.DataFrame({"age": rng.normal(50, 10, len(g))}, g.index)
    fit = eqtl.fit(bulk, "CXCL10", g, covariates=age)
    recoded = (2 - g if flip else g).sample(frac=1, random_state=rng)
    again = eqtl.fit(
        bulk, "CXCL10", recoded, covariates=unit * age.sample(frac=1, random_state=rng)
    )
    assert (again.estimate, again.se) == pytest.approx(
        ((-1) ** flip * fit.estimate, fit.se), rel=1e-5
    )


def test_states_and_the_technical_group_are_recovered(study):
    profile = ambient.estimate_profile(study.empty, max_umis=None)
    share = ambient.contamination_from_markers(study.cells, profile, ["HBB"], by="donor")
    corrected = ambient.correct_counts(study.cells, profile, share, method="floor")
    states = eqtl.call_states(corrected, high=["IFI6", "ISG15"], low=["LST1"])
    assert (states.in_state == study.cells.cells["activated"]).mean() > 0.99
    group = eqtl.find_technical_group(share.estimate, study.donors["g"])
    assert (group.in_group == study.donors["technical_group"]).all()
    assert "confounded_group" in group.findings
    bulk = eqtl.pseudobulk(study.cells, where=states.in_state, profile=profile, contamination=share)
    adjusted = eqtl.fit(bulk, "CXCL10", study.donors["g"], covariates=group.in_group)
    assert adjusted.conf_int().lower < 0.4 < adjusted.conf_int().upper
    assert eqtl.fit(bulk, "CXCL10", study.donors["g"]).conf_int().lower > 0.4


def test_clean_data_are_left_alone():
    study = eqtl.simulate(contamination=(0.2, 0.2))
    assert not eqtl.find_technical_group(pooled(study).contamination, study.donors["g"]).found
    with pytest.warns(GenestatsWarning, match="does not show two states"):
        eqtl.call_states(study.cells.select(study.cells.cells["activated"]), high=["IFI6"])


def test_interaction():
    study = eqtl.simulate(effect=0.5, resting_effect=0.1, state_sd=0.3, n_donors=300)
    fit = eqtl.fit_interaction(pooled(study, state="activated"), "CXCL10", study.donors["g"])
    assert list(fit.estimate.index) == ["genotype", "genotype:state[True]"] and fit.df == 299
    assert (np.abs(fit.estimate - [0.1, 0.4]) < 3 * fit.se).all() and (fit.se < 0.07).all()


def test_bad_input_has_its_own_message(study):
    bulk, g = pooled(study), study.donors["g"]
    with pytest.raises(InputError, match="genotype lacks the rows 'D01'"):
        eqtl.fit(bulk, "CXCL10", g[1:])
    with pytest.raises(InputError, match="-9 at 'D01'.*missing-value codes"):
        eqtl.fit(bulk, "CXCL10", g.replace(0, -9))
    with pytest.raises(EstimationError, match="covariates determine it"):
        eqtl.fit(bulk, "CXCL10", g, covariates=pd.DataFrame({"copy": g}))
    with pytest.raises(InputError, match="already corrected"):
        eqtl.fit(replace(bulk, corrected=True), "CXCL10", g)
    with pytest.raises(InputError, match="normalised"):
        eqtl.Pseudobulk(counts=np.log1p(bulk.counts), depth=bulk.depth)
    with pytest.raises(InputError, match="together"):
        eqtl.pseudobulk(study.cells, contamination=0.1)
