"""Bias, coverage and null rejection of the eQTL models."""

from collections import defaultdict

import numpy as np
import pandas as pd

from benchmarks.harness import accuracy, figure, one_thread, publish
from genestats import ambient, eqtl, stats
from genestats.core import EstimationError

RUNS = 1000


def summary(fit):
    return fit.estimate, *fit.conf_int(), fit.pvalue


def rows_from(setting, results, truth):
    for method, values in results.items():
        estimate, lower, upper, pvalue = np.array(values).T
        yield accuracy(setting, method, estimate, truth, lower, upper, None if truth else pvalue)


def main_effect(setting, effect, **options):
    results = defaultdict(list)
    for seed in range(RUNS):
        study = eqtl.simulate(effect=effect, rng=seed, **options)
        cells, g = study.cells.select(study.cells.cells["activated"]), study.donors["g"]
        profile = ambient.estimate_profile(study.empty, max_umis=None)
        share = ambient.contamination_from_markers(cells, profile, ["HBB"], by="cell")
        try:
            fit = eqtl.fit(
                eqtl.pseudobulk(cells, profile=profile, contamination=share), "CXCL10", g
            )
            results["eqtl.fit"].append(summary(fit))
        except EstimationError:
            results["eqtl.fit"].append([np.nan] * 4)
        subtracted = ambient.correct_counts(
            cells, profile, share.per_cell.clip(0, 1), method="floor"
        )
        for method, counts in (
            ("ambient RNA ignored", cells),
            ("ambient RNA subtracted", subtracted),
        ):
            bulk = eqtl.pseudobulk(counts)
            model = stats.fit_glm(
                bulk.counts["CXCL10"],
                pd.DataFrame({"intercept": 1.0, "g": g}),
                family="poisson",
                offset=np.log(bulk.depth),
                covariance="jackknife",
            )
            results[method].append(summary(model.term("g")))
    return rows_from(setting, results, effect)


def interaction():
    results = defaultdict(list)
    options = {"effect": 0.2, "resting_effect": 0.2, "state_sd": 0.3, "contamination": (0.02, 0.02)}
    for seed in range(RUNS):
        study = eqtl.simulate(rng=seed, **options)
        cells, g = study.cells, study.donors["g"]
        profile = ambient.estimate_profile(study.empty, max_umis=None)
        share = ambient.contamination_from_markers(cells, profile, ["HBB"], by="cell")
        bulk = eqtl.pseudobulk(cells, state="activated", profile=profile, contamination=share)
        dosage = g[bulk.donors].to_numpy()
        state = bulk.counts.index.get_level_values(1).to_numpy(float)
        design = np.column_stack([np.ones(len(state)), dosage, state, dosage * state])
        y, offset = bulk.counts["CXCL10"].to_numpy(), np.log(bulk.depth.to_numpy())
        fits = {
            "eqtl.fit_interaction": eqtl.fit_interaction(bulk, "CXCL10", g),
            "donor intercept alone": stats.fit_poisson_glmm(
                y, design, groups=bulk.donors, offset=offset
            ),
        }
        for method, fit in fits.items():
            results[method].append(
                fit.to_frame().iloc[-1][["estimate", "lower", "upper", "pvalue"]]
            )
    return rows_from("No interaction; donors respond differently to the state", results, 0.0)


def null_scan():
    bulk, genotypes, genes = eqtl.simulate_cohort(n_donors=100, n_genes=RUNS, share_with_effect=0)
    covariates = pd.DataFrame(np.random.default_rng(1).normal(size=(100, 8)), bulk.donors)
    scan = eqtl.scan_cis(bulk, genotypes, genes, covariates=covariates)
    pvalues = {
        "genes by the beta fit": scan.genes["pvalue"],
        "genes by ACAT": scan.genes["acat_pvalue"],
        "genes by the best nominal p-value (naive)": scan.genes["nominal_pvalue"],
        "single variants by the score test": scan.sumstats.table["pvalue"],
    }
    for what, p in pvalues.items():
        label = f"Null cis scan of 100 donors with 8 covariates: {what} under 0.05"
        yield figure(label, f"{(p.dropna() < 0.05).mean():.1%}", "5%")


def main():
    one_thread()
    rows = []
    for effect in (0.4, -0.4, 0.0):
        rows += main_effect(
            f"Effect {effect:g}; 60 donors; 15% or 45% ambient", effect, contamination=(0.15, 0.45)
        )
    rows += main_effect(
        "Effect -0.4; 24 donors of about 12 cells; 10% or 30% ambient",
        -0.4,
        n_donors=24,
        cells_per_donor=(18, 31),
        n_empty=120,
    )
    notes = """Contamination averages 30% in the first three settings, and the more contaminated
    group holds 15%, 50% and 85% of the donors with 0, 1 and 2 alleles. It is estimated from one
    marker gene, cell by cell, and the ambient profile from empty droplets. Donors have 10 to 60
    cells in the state. The score test of single variants uses the maximum-likelihood dispersion,
    as jaxqtl does, and rejects too often when covariates use a sizeable share of the donors; the
    gene-level p-values allow for that."""
    publish("calibration", "eqtl", [*rows, *interaction(), *null_scan()], notes)


if __name__ == "__main__":
    main()
