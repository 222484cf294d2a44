"""Null p-values and power of the gene ranking, and coverage of the growth decomposition."""

from collections import defaultdict

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from benchmarks.harness import accuracy, figure, one_thread, publish, reference_dir
from genestats import screens
from genestats.solvers.case_studies.crispri_locus.look_alike import draw

RUNS = 1000
METHODS = ("stouffer", "rra", "mageck")


def simulated_screens():
    samples = {"control": "T0", "treatment": ["T1_1", "T1_2", "T1_3"]}
    results = defaultdict(list)
    for run in range(RUNS):
        example = screens.simulate(n_genes=300, depleted=0.1, enriched=0, rng=run)
        for method in ("stouffer", "mageck"):
            table = screens.rank_genes(example.screen, **samples, method=method).table
            null = example.effects[table.index].to_numpy() == 0
            p, called = (
                table["depletion_pvalue"].to_numpy(),
                table["depletion_qvalue"].to_numpy() <= 0.05,
            )
            rates = [(p[null] < level).mean() for level in (0.05, 0.001)]
            results[method].append(
                [*rates, called[null].sum() / max(called.sum(), 1), called[~null].mean()]
            )
    for method, rows in results.items():
        text = "null p < 0.05: {:.4f}; p < 0.001: {:.4f}; FDR {:.3f}; power {:.2f}"
        what = f"{RUNS:,} simulated screens of 300 genes, 10% of them depleted, {method}"
        yield figure(what, text.format(*np.mean(rows, axis=0)), "0.05; 0.001; 0.05 or less")


def hap1():
    folder = reference_dir() / "screens"
    screen = screens.read_counts(folder / "hap1_counts.tsv.gz")
    start, *ends = screen.counts.columns
    lists = [
        pd.read_csv(folder / f"{name}.tsv", sep="\t")["GENE"]
        for name in ("core_essential_CEGv2", "nonessential_NEGv1")
    ]
    for method in METHODS:
        table = screens.rank_genes(screen, control=start, treatment=ends, method=method).table
        essential, other = (table[table.index.isin(genes)] for genes in lists)
        both = pd.concat([essential, other])
        auroc = roc_auc_score(both.index.isin(lists[0]), -both["depletion_pvalue"])
        called = [
            f"{(rows['depletion_qvalue'] <= 0.05).sum()} of {len(rows)}"
            for rows in (essential, other)
        ]
        text = (
            f"AUROC {auroc:.4f}; at FDR 0.05, {called[0]} essential and {called[1]} non-essential"
        )
        yield figure(
            f"HAP1, {method}", text, "0.995; over 374; 2% or fewer" * (method == METHODS[0])
        )
    yield figure(
        "HAP1, stouffer: non-essential genes",
        _rates([screens.rank_genes(screen, control=start, treatment=ends).table.loc[other.index]]),
        "0.05; 0.001",
    )
    rng = np.random.default_rng(0)
    shuffled = (
        screens.ScreenCounts(counts=screen.counts, genes=rng.permutation(screen.genes))
        for _ in range(10)
    )
    tables = [screens.rank_genes(mixed, control=start, treatment=ends).table for mixed in shuffled]
    yield figure("HAP1, stouffer: gene labels shuffled, 10 times", _rates(tables), "0.05; 0.001")
    tables = [
        screens.rank_genes(screen, control=a, treatment=b).table
        for a in ends
        for b in ends
        if a != b
    ]
    yield figure(
        "HAP1, stouffer: one day-18 replicate against another, 6 pairs",
        _rates(tables),
        "0.05; 0.001",
    )
    inert = [table.loc[other.index] for table in tables]
    yield figure("The same pairs, non-essential genes only", _rates(inert), "0.05; 0.001")


def _rates(tables):
    table = pd.concat(tables)
    return "; ".join(
        f"{side} p < 0.05: {(p < 0.05).mean():.3f}, p < 0.001: {(p < 0.001).mean():.4f}"
        for side in ("depletion", "enrichment")
        for p in [table[f"{side}_pvalue"].dropna()]
    )


def analyse(experiment):
    """Return the estimates of one experiment, by term and method, and the flagged guides."""
    guides, retests, casrx = experiment.guides, experiment.retests, experiment.casrx
    course = screens.TimeCourse(start=experiment.start, end=experiment.end)
    growth = screens.guide_growth(
        course, controls=guides.index[guides["target"] == "control"]
    ).estimate
    knockdown = 1 - guides["lncrna_expression"], 1 - guides["neighbour_expression"]
    traits = {"gc": guides["gc"], "distance_bp": guides["distance"]}
    swapped = screens.find_swapped_guides(growth, *knockdown, **traits).swapped
    fit = screens.decompose_growth(growth.drop(swapped), *knockdown, **traits)
    offsets = screens.plate_offsets(
        retests.set_index("guide")["growth"], retests["plate"].to_numpy(), growth
    )
    inputs = [
        casrx[name] for name in ("growth_lfc", "major_isoform_overlap", "knockdown_efficiency")
    ]
    fits = {
        ("neighbour", "decompose_growth"): fit,
        ("neighbour", "naive: knockdown only"): screens.decompose_growth(growth, *knockdown),
        ("transcript", "decompose_growth"): fit,
        **{
            ("transcript", f"isoform_effects, {method}"): screens.isoform_effects(
                *inputs, plates=casrx["plate"], offsets=offsets, method=method
            )
            for method in ("gls", "ols")
        },
        ("transcript", "naive: no plate offsets"): screens.isoform_effects(*inputs),
    }
    if experiment.core_bp and fit.core_bp:
        fits["locus", "decompose_growth"] = fit
    return {key: fit.term(key[0]) for key, fit in fits.items()}, swapped, fit


def locus():
    results, events = defaultdict(list), defaultdict(list)
    for run in range(RUNS):
        experiment = draw(np.random.default_rng(run))
        parts, flagged, fit = analyse(experiment)
        for (term, method), part in parts.items():
            results[term, method].append(
                (part.estimate, experiment.effects[term], *part.conf_int())
            )
        swapped = experiment.guides["swapped"]
        events["Swapped guides found", ""] += swapped.index[swapped].isin(flagged).tolist()
        events["Screens with a sound guide flagged as swapped", "0.01"].append(
            not swapped[flagged].all()
        )
        for name, true, found in (
            ("GC toxicity", experiment.knot, fit.gc_knot),
            ("Promoter core", experiment.core_bp, fit.core_bp),
        ):
            key = (f"{name} found", "") if true else (f"{name} fitted where there is none", "0.01")
            events[key].append(found is not None)
    for (term, method), rows in results.items():
        yield accuracy(f"{term} effect, about 77 guides with traps", method, *np.array(rows).T)
    for (what, target), happened in sorted(events.items()):
        yield figure(what, f"{np.mean(happened):.3f} of {len(happened):,}", target)


def ht29():
    folder = reference_dir() / "screens"
    screen = screens.read_counts(folder / "designs" / "ht29_whitehead_counts.tsv.gz")
    plasmid, *later = screen.counts
    lists = [
        pd.read_csv(next(folder.glob(f"{n}_*.tsv")), sep="\t").iloc[:, 0]
        for n in ("core", "nonessential")
    ]
    settings = {
        "default": {},
        "with positions": {"positions": folder / "designs" / "ht29_whitehead_guides.tsv.gz"},
        "guides taken as independent": {"gene_variance": False},
    }
    for name, options in settings.items():
        ranking = screens.rank_genes(screen, control=plasmid, treatment=later, **options)
        table, hits = ranking.table, ranking.hits()
        essential, inert = (table.index.intersection(genes) for genes in lists)
        false = inert.isin(hits).mean() * (len(table) - len(hits)) / len(hits)
        scores = -table.loc[essential.append(inert), "log2_fold_change"]
        value = (
            f"{len(hits):,} hits; {essential.isin(hits).sum()} of {len(essential)} essential and "
            f"{inert.isin(hits).sum()} of {len(inert)} non-essential genes, so {false:.0%} false; "
            f"AUROC {roc_auc_score(scores.index.isin(essential), scores):.3f}"
        )
        yield figure(f"HT-29 at a false discovery rate of 5%: {name}", value, "5% false")


def main():
    one_thread()
    notes = """
        HAP1 is a genome-wide dropout screen, and its lists of essential and non-essential genes
        are Hart et al.'s (2014, 2017); no method sees them. Real data have no perfect null: the
        excess between day-18 replicates lies in genes that drop out, and non-essential genes grow
        slightly better than the typical gene. The decomposition is run on simulated look-alikes
        of the crispri-locus case, whose guides differ in depth and so in noise.
    """
    publish("calibration", "screens", [*hap1(), *ht29(), *simulated_screens(), *locus()], notes)


if __name__ == "__main__":
    main()
