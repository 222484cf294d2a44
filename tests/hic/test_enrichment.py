"""The background model, intervals, the test between conditions, and loop calls."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from genestats import hic
from genestats.core import EstimationError, GenestatsWarning, InputError
from tests.hic import twins

GROUPS = {"wt": 2, "ko": 3}
LOOP = (20, 35)
CONTACTS = hic.simulate(
    80, replicates=GROUPS, loops=[(*LOOP, {"wt": 6, "ko": 1.5})], dispersion=0.05
)
GRID = [(i, i + d) for i in range(0, 50, 3) for d in range(5, 30, 3)]


def matrices(contacts):
    return {name: contacts.select(name).matrix().toarray() for name in contacts.conditions.index}


def test_the_model_agrees_with_statsmodels():
    import statsmodels.api as sm

    contacts = hic.simulate(30, replicates={"a": 2, "b": 2}, dispersion=0.1)
    model = hic.BackgroundModel(by_condition=["log_distance", "gc"], shared=["log_sites"])
    ours = hic.fit_background(contacts, model, exclude=[(5, 12)], ignore_diags=1)
    i, j = np.triu_indices(30, 1)
    gc, sites = (
        x[i] + x[j] for x in (contacts.bins["gc"].values, np.log(contacts.bins["sites"].values))
    )
    own = [np.kron(who, x) for who in ([1, 1, 0, 0], [0, 0, 1, 1]) for x in (np.log(j - i), gc)]
    design = np.column_stack([np.eye(4).repeat(len(i), axis=0), *own, np.tile(sites, 4)])
    y = np.concatenate([matrix[i, j] for matrix in matrices(contacts).values()])
    target = np.tile((i == 5) & (j == 12), 4)
    start = [*sm.GLM(y[~target], design[~target], sm.families.Poisson()).fit().params, 0.1]
    theirs = sm.NegativeBinomial(y[~target], design[~target]).fit(start, "newton", disp=0)
    assert_allclose(ours.predict([(5, 12)]).iloc[0], theirs.predict(design[target]), rtol=1e-6)
    assert ours.fit.dispersion == pytest.approx(theirs.params[-1], rel=1e-5)


@pytest.mark.parametrize("pixels", [[LOOP], [LOOP, *zip(*np.triu_indices(40, 2), strict=True)]])
def test_a_pixel_is_not_in_its_own_background(pixels):
    counts = {name: matrix[:40, :40] for name, matrix in matrices(CONTACTS).items()}
    annotations = CONTACTS.bins[["gc", "sites"]][:40].to_dict("list")
    before = hic.enrichment(twins.contacts_of(counts, **annotations), pixels, background="model")
    counts["wt_1"][LOOP] *= 50
    after = hic.enrichment(twins.contacts_of(counts, **annotations), pixels, background="model")
    assert_allclose(after.expected.iloc[0], before.expected.iloc[0], rtol=1e-9)
    assert after.estimate[0, "wt"] > before.estimate[0, "wt"] + 3


def test_a_region_without_a_fit_spoils_no_other():
    regions = ["chr1:0-760,000", "chr1:760,000-800,000"]
    result = hic.enrichment(CONTACTS, [LOOP, (76, 79)], background="model", regions=regions)
    assert result.pixels["status"].tolist() == ["ok", "no_background"]
    assert "2 pixels for" in result.findings.get("region_not_fitted").message


def test_a_sample_of_pixels_gives_nearly_the_same_background(ax):
    full = hic.fit_background(CONTACTS)
    part = hic.fit_background(CONTACTS, hic.BackgroundModel(max_pixels=1500))
    assert part.n_pixels < full.n_pixels / 2
    assert_allclose(part.predict([LOOP]), full.predict([LOOP]), rtol=0.06)
    assert full.predict([(3, 3), LOOP]).iloc[0].isna().all()
    assert [text.get_text() for text in full.plot(ax).get_legend().texts] == ["wt", "ko"]


def test_estimates_and_bounds_are_those_of_the_likelihood():
    result = hic.enrichment(CONTACTS, [LOOP], dispersion=0.2)
    y, e = result.observed.iloc[0].to_numpy(), result.expected.iloc[0].to_numpy()
    wt = (CONTACTS.conditions == "wt").to_numpy()

    def loss(log2, own):
        return -stats.nbinom.logpmf(y, 5, 5 / (5 + e * 2.0**log2))[own].sum()

    def profile(delta):
        return optimize.minimize_scalar(lambda base: loss(base + delta * ~wt, slice(None))).fun

    best = optimize.minimize_scalar(loss, args=(wt,))
    assert result.estimate[0, "wt"] == pytest.approx(best.x, abs=1e-5)
    for end in result.conf_int(0.9).loc[0, "wt"]:
        assert 2 * (loss(end, wt) - best.fun) == pytest.approx(stats.chi2.ppf(0.9, 1), rel=0.01)
    difference = result.compare()
    top = profile(difference.estimate[0])
    assert (difference.case, difference.control) == ("ko", "wt")
    for end in difference.conf_int().loc[0]:
        assert 2 * (profile(end) - top) == pytest.approx(stats.chi2.ppf(0.95, 1), rel=0.01)
    assert difference.pvalue[0] == pytest.approx(stats.chi2.sf(2 * (profile(0) - top), 1), rel=0.05)
    mirrored = result.compare(control="ko").to_frame()
    assert_allclose(-mirrored[["upper", "lower"]], difference.conf_int(), atol=1e-5)


def test_the_mean_of_log_ratios():
    result = hic.enrichment(CONTACTS, [LOOP], average="log_mean", pseudocount=0.5)
    logs = np.log2((result.observed + 0.5) / (result.expected + 0.5)).iloc[0]
    assert_allclose(result.estimate[0], logs.groupby(CONTACTS.conditions, sort=False).mean())


def test_no_contacts_give_an_upper_bound():
    matrix = twins.random_matrix(50, 1)
    matrix[10, 30] = 0
    result = hic.enrichment(twins.contacts_of(matrix), [(10, 30)], dispersion=0)
    row = result.to_frame().iloc[0]
    assert row["estimate"] == row["lower"] == -np.inf
    assert 2 ** row["upper"] * row["expected"] == pytest.approx(stats.chi2.ppf(0.95, 1) / 2)


@pytest.mark.parametrize("replicates", [1, 3])
@pytest.mark.parametrize("dispersion", [0, 0.15])
def test_the_dispersion_is_recovered(replicates, dispersion):
    contacts = hic.simulate(150, replicates=replicates, dispersion=dispersion)
    result = hic.enrichment(contacts, [LOOP])
    assert result.dispersion[0] == pytest.approx(dispersion, abs=0.02)
    assert ("no_replicates" in result.findings) == (replicates == 1)


@pytest.mark.parametrize("background", ["smoothed", "donut", "model"])
def test_the_comparison_holds_its_level_under_overdispersion(background):
    contacts = hic.simulate(100, replicates={"a": 2, "b": 2}, dispersion=0.2, rng=1)
    pixels = [(i, i + d) for i in range(5, 60) for d in range(6, 36, 2)]
    honest = hic.enrichment(contacts, pixels, background=background).compare("a")
    poisson = hic.enrichment(contacts, pixels, background=background, dispersion=0).compare("a")
    assert 0.03 < (honest.pvalue < 0.05).mean() < 0.07
    assert (poisson.pvalue < 0.05).mean() > 0.2


def test_loops_that_vary_between_replicates_get_wider_intervals():
    rng, counts = np.random.default_rng(0), matrices(CONTACTS)
    i, j = np.transpose(GRID)
    for matrix in counts.values():
        matrix[i, j] = np.rint(matrix[i, j] * 3 * rng.gamma(4, 1 / 4, len(i)))
    result = hic.enrichment(twins.contacts_of(counts), GRID, weights=None)
    assert "variable_pixels" in result.findings
    assert result.dispersion.mean() == pytest.approx(0.31, abs=0.06)


def test_each_pixel_has_a_status_and_spoils_no_other(ax):
    contacts = CONTACTS.masked(hic.Mask.of(80, bins=[3], blocks=[(50, 51, 60, 70)]))
    pixels = [LOOP[::-1], (3, 20), (7, 8), (7, 99), (50, 65), (10, 78)]
    with pytest.warns(GenestatsWarning) as warned:
        result = hic.enrichment(contacts, pixels, regions="chr1:0-750,000")
    statuses = ["ok", "masked_bin", "near_diagonal", "outside_map", "artefact", "outside_regions"]
    assert result.pixels["status"].tolist() == statuses
    assert len(warned) == 5
    table = result.to_frame()
    assert table["estimate"].notna().tolist() == np.repeat([1, 0, 0, 0, 1, 0], 2).tolist()
    alone = hic.enrichment(contacts, [LOOP], regions="chr1:0-750,000").to_frame()
    assert_allclose(table.loc[:1, "observed":"pvalue"], alone.loc[:, "observed":"pvalue"])
    assert len(result.plot(ax).get_yticks()) == 12
    assert result.compare().to_dict()["case"] == "ko"
    with pytest.raises(InputError, match="chr1:30,000 x chr1:200,000 is in a masked bin"):
        hic.enrichment(contacts, [(3, 20)])


def test_comparing_needs_conditions_and_warns_without_replicates():
    with pytest.raises(EstimationError, match="conditions="):
        hic.enrichment(CONTACTS.select("wt"), [LOOP]).compare()
    with pytest.raises(InputError, match="case must be one of"):
        hic.enrichment(CONTACTS, [LOOP]).compare("mutant")
    with pytest.warns(GenestatsWarning, match="No condition has two replicates"):
        hic.enrichment(CONTACTS.select("wt_1", "ko_1"), [LOOP]).compare()


@pytest.mark.parametrize(
    "step",
    [lambda c: hic.enrichment(c, [LOOP]), hic.call_loops, hic.fit_background, hic.find_stripes],
)
def test_normalised_values_are_refused_where_counts_are_needed(step):
    with pytest.raises(InputError, match="needs raw counts.*look normalised"):
        step(twins.contacts_of(twins.random_matrix(50, 0) * 0.37))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"radii": (1, 3)}, "belongs to a local background"),
        ({"background": "donut", "radii": (3, 2)}, "must rise"),
        ({"pseudocount": 1}, "belongs to average"),
        ({"background": hic.BackgroundModel(shared=["height"])}, "A term of the model"),
        ({"background": "model", "ignore_diags": 0}, "for a model"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        hic.enrichment(CONTACTS, [LOOP], **options)


def test_loops_are_found_and_a_flat_map_has_none(ax):
    planted = [(30, 60), (100, 140), (150, 170)]
    result = hic.call_loops(hic.simulate(220, loops=[(*p, 6) for p in planted], dispersion=0))
    assert (result.to_frame()[["start1", "start2"]] // 10_000).to_numpy().tolist() == [
        *map(list, planted)
    ]
    assert len(result.plot(ax).collections[1].get_offsets()) == 3
    assert hic.call_loops(hic.simulate(220, dispersion=0)).loops.empty
    noisy = hic.simulate(220, dispersion=0.2)
    assert len(hic.call_loops(noisy).pixels) > 20
    assert hic.call_loops(noisy, dispersion=0.2).pixels.empty
    assert hic.enrichment(hic.simulate(220), result).pixels["start1"].equals(result.loops["start1"])


@pytest.mark.parametrize(
    "batch",
    [
        lambda **options: hic.enrichment(
            CONTACTS, GRID[::-1], background="donut", **options
        ).to_frame(),
        lambda **options: hic.call_loops(CONTACTS, **options).pixels,
    ],
)
def test_batches_run_on_an_executor_and_resume(batch, tmp_path):
    whole = batch()
    assert len(whole)
    with ThreadPoolExecutor(2) as pool:
        pd.testing.assert_frame_equal(batch(chunk_size=30, executor=pool), whole)
    batch(chunk_size=30, checkpoint=tmp_path)
    lost, *kept = sorted(tmp_path.rglob("part-*"))
    written = [part.stat().st_mtime_ns for part in kept]
    lost.unlink()
    resumed = batch(chunk_size=30, checkpoint=tmp_path)
    pd.testing.assert_frame_equal(resumed, whole)
    assert written == [part.stat().st_mtime_ns for part in kept]
    with pytest.raises(InputError, match="Cannot resume"):
        batch(chunk_size=30, checkpoint=tmp_path, weights=None)
