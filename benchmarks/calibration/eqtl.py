"""Bias, coverage and null rejection of the eQTL models."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.harness import accuracy, figure, one_thread, publish, reference_dir
from genestats import ambient, eqtl, finemap, genetics, stats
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
    """Real counts, against genotypes that have nothing to do with them."""
    folder, rng = reference_dir() / "singlecell" / "eqtl", np.random.default_rng(0)
    covariates = pd.read_table(folder / "onek1k_covariates.tsv.gz", index_col=0)
    path, depth = folder / "onek1k_cd4nc_chr22_counts.bed.gz", covariates.pop("library_size")
    bulk, genes = eqtl.read_expression(path, depth=depth)
    genes = genes.assign(position_bp=3_000_000 * np.arange(1, len(genes) + 1))
    places = genes["position_bp"].to_numpy().repeat(200)
    variants = pd.DataFrame({"variant_id": np.arange(len(places)).astype(str), "chrom": "22"})
    variants = variants.assign(position_bp=places, effect_allele="A", other_allele="C")
    modifier = covariates.pop("age")
    for low, high in ((0.01, 0.05), (0.05, 0.5)):
        found, setting = (
            defaultdict(list),
            f"OneK1K counts, unrelated alleles of {low:.0%}-{high:.0%}",
        )
        for repeat in range(16 if low < 0.05 else 6):
            dosage = rng.binomial(2, rng.uniform(low, high, len(places)), (100, len(places)))
            null = genetics.Genotypes(dosage=dosage, samples=bulk.donors, variants=variants)
            options = {"covariates": covariates.assign(age=modifier), "rng": repeat}
            for method in ("saddlepoint", "score")[: 1 + (repeat < 4)]:
                scan = eqtl.scan_cis(
                    bulk, null, genes, method=method, n_permutations=200, **options
                )
                found[f"variants, {method}"].append(scan.sumstats.table["pvalue"])
                found[f"genes by ACAT, {method}"].append(scan.genes["acat_pvalue"])
                found["genes by permutation"] += [scan.genes["pvalue"]] * (method != "score")
            if low == 0.05:
                scan = eqtl.scan_interactions(
                    bulk, null, genes, modifier=modifier, covariates=covariates
                )
                found["variants, interaction with age"].append(scan.tests["nominal_pvalue"])
        for what, parts in found.items():
            p = pd.concat(parts).dropna()
            value = f"{(p < 0.05).mean():.1%} under 0.05"
            if what.startswith("variants"):
                value += f"; {(p < 1e-5).mean() / 1e-5:.1f} times the rate at 1e-5"
            yield figure(f"{setting}: {len(p):,} {what}", value, "5%")


def next_step():
    """Fine-mapping and MR from a scan's summary statistics, beside the donors' own data."""
    sets, ratios = [], []
    for seed in range(100):
        bulk, genotypes, genes = eqtl.simulate_cohort(n_donors=300, n_genes=1, effect=0, rng=seed)
        rng, g = np.random.default_rng(seed), genotypes.to_frame()[["rs12", "rs50"]] - 1.0
        mean = bulk.depth * 5e-5 * np.exp(g @ [-1.5, 0.6]) * rng.gamma(6, 1 / 6, 300)
        bulk = replace(bulk, counts=bulk.counts.assign(gene1=rng.poisson(mean)))
        scan = eqtl.scan_cis(bulk, genotypes, genes, n_permutations=0)
        own = eqtl.finemap_genes(scan).table.groupby("credible_set")["variant_id"].agg(set)
        summary = finemap.susie(scan.sumstats, genotypes).credible_sets["variants"]
        true = [sum(not set(g).isdisjoint(each) for each in found) for found in (own, summary)]
        sets.append([true[0], len(own) - true[0], true[1], len(summary) - true[1]])
        ratios.append(scan.sumstats.by_variant().loc["rs12", "beta"] / -1.5)
    setting, mean = "Effects of -1.5 and 0.6 in 300 donors", np.mean(sets, axis=0)
    for name, (true, false) in (("finemap_genes", mean[:2]), ("SuSiE on sumstats", mean[2:])):
        yield figure(
            f"{setting}: sets per gene by {name}", f"{true:.2f} true, {false:.2f} false", "2"
        )
    yield figure(f"{setting}: the larger's beta over its truth", f"{np.mean(ratios):.3f}", "1")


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
    cells in the state.
    The null scans use 100 donors of OneK1K (Yazar et al. 2022) and 8 covariates."""
    publish("calibration", "eqtl", [*rows, *interaction(), *null_scan(), *next_step()], notes)


if __name__ == "__main__":
    main()
