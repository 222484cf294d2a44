"""Ordinary defects that no case page names. Each damages one file of an example, in place."""

import numpy as np


def rows(table, rng, share):
    return rng.random(len(table)) < share


def put(column, value, share):
    def damage(table, rng):
        table.loc[rows(table, rng, share) & table[column].notna(), column] = value

    return damage


def change(columns, function, where):
    def damage(table, rng):
        chosen = table.eval(where) if isinstance(where, str) else where(table, rng)
        table[columns] = table[columns].astype(object)
        table.loc[chosen, columns] = function(table.loc[chosen, columns].infer_objects(), rng)

    return damage


def shuffled(values, rng):
    return rng.permutation(values.to_numpy())


def shifted(values, _):
    return np.roll(values.to_numpy(), 1, axis=0)


def first(share):
    return lambda table, _: np.arange(len(table)) < share * len(table)


def some(share):
    return lambda table, rng: rows(table, rng, share)


def nth(column, n):
    return lambda table, _: table[column] == sorted(table[column].unique())[n]


def repeat(where):
    def damage(table, rng):
        for _, row in table[where(table, rng)].iterrows():
            table.loc[len(table)] = row

    return damage


def jackpot(table, rng):
    table.loc[table["day0_rep1"].nsmallest(20).index[::4], "day10_rep1"] *= 30


def other_allele(table, _):
    deep = table["total_reads"][table["generation"] > 30].idxmax()
    table.loc[deep, "alt_reads"] = table["total_reads"][deep] - table["alt_reads"][deep]


DEFECTS = {
    "carrier-risk": [
        ("Log ratios written -9", "assay_observations", put("log2_ratio", -9, 0.01)),
        (
            "One lot's log ratios are ratios",
            "assay_observations",
            change("log2_ratio", lambda v, _: 2**v, nth("assay_batch", 0)),
        ),
        (
            "One lot's controls have shuffled truths",
            "calibration_controls",
            change("reference_category", shuffled, nth("source_batch", 0)),
        ),
        (
            "Contaminated samples",
            "assay_observations",
            change(
                "vaf", lambda v, _: v * 0 + 0.45, "sample_id.between('S_EUR_0100', 'S_EUR_0150')"
            ),
        ),
    ],
    "crispri-locus": [
        ("PCR jackpots in one library", "crispri_counts", jackpot),
        (
            "One library's rows are shuffled",
            "crispri_counts",
            change("day10_rep3", shuffled, first(1)),
        ),
        ("Failed qPCR written 0", "local_expression", put("expr_rel_KIN1", 0, 0.08)),
        (
            "One plate's signs are reversed",
            "casrx_followup",
            change("growth_lfc", lambda v, _: -v, nth("plate", 0)),
        ),
    ],
    "hic-loop": [
        (
            "One library is mostly random ligation",
            "contacts_20kb",
            change("count", lambda v, r: r.poisson(0.3 * v + 0.7 * v.mean()), nth("replicate", 0)),
        ),
        (
            "One library's rows are shuffled",
            "contacts_20kb",
            change("count", shuffled, nth("replicate", 1)),
        ),
        ("GC content missing as 0", "bins_20kb", put("gc_content", 0, 0.15)),
        ("Counts capped by a spreadsheet", "contacts_20kb", put("count", 9999, 0.01)),
    ],
    "founder-qtl": [
        ("Traits written -999", "phenotypes", put("y", -999, 0.04)),
        (
            "One batch in another unit",
            "phenotypes",
            change("y", lambda v, _: v * 10, nth("batch", 1)),
        ),
        ("Traits shifted by a row", "phenotypes", change("y", shifted, first(0.6))),
        (
            "Two founders' columns exchanged on one chromosome",
            "founders",
            change(
                ["F1", "F2", "F3", "F4"], lambda v, _: v.to_numpy()[:, ::-1], "marker_id < 'm1_050'"
            ),
        ),
    ],
    "admixture-pulse": [
        (
            "One chromosome in centimorgans",
            "segments",
            change(["start_morgan", "end_morgan"], lambda v, _: v * 100, nth("chrom", 0)),
        ),
        ("One chromosome's rows repeated", "segments", repeat(nth("chrom", 1))),
        (
            "One chromosome's length ten times too long",
            "map_info",
            change("length_morgan", lambda v, _: v * 10, nth("chrom", 0)),
        ),
        ("Posteriors written 0", "segments", put("posterior", 0, 0.15)),
    ],
    "cis-mvmr": [
        (
            "Half the disease's signs reversed",
            "disease_association",
            change("beta", lambda v, _: -v, some(0.5)),
        ),
        (
            "A batch on the natural log scale",
            "protein_measurements",
            change("log10_concentration", lambda v, _: v * 2.303, nth("batch", 0)),
        ),
        (
            "Holdout effects shifted by a row",
            "protein_PROTA_phase2",
            change(["beta", "se", "pval"], shifted, first(1)),
        ),
        (
            "Wells below detection written 0",
            "protein_measurements",
            put("log10_concentration", 0, 0.05),
        ),
    ],
    "ambient-eqtl": [
        (
            "Two donors' genotypes exchanged",
            "donors",
            change(
                "g",
                lambda v, _: 2 - v,
                lambda t, _: t.index.isin([t["g"].idxmin(), t["g"].idxmax()]),
            ),
        ),
        (
            "A missing genotype written -9",
            "donors",
            change("g", lambda v, _: v * 0 - 9, first(0.04)),
        ),
        (
            "Cells among the empty droplets",
            "empty_drops",
            change(["total_umi", "CXCL10", "IFI6"], lambda v, _: v * 6, some(0.15)),
        ),
        (
            "The target dropped out in three donors",
            "cells",
            change("CXCL10", lambda v, _: v * 0, "donor <= 'D03'"),
        ),
    ],
    "nested-inversion": [
        (
            "One batch not logged",
            "expression_panel",
            change("log_expr", lambda v, _: 2**v, nth("expr_batch", 0)),
        ),
        (
            "One clinic reverses case and control",
            "cohort",
            change("case", lambda v, _: 1 - v, nth("clinic_stratum", 0)),
        ),
        (
            "Copy indices shifted by a row",
            "breakpoint_panel",
            change("copy_index_segment_B", shifted, first(0.4)),
        ),
        ("Ages written 999", "cohort", put("age", 999, 0.03)),
    ],
    "tumor-board": [
        ("Purity written -1", "tumor_assay_metrics", put("tumor_purity", -1, 0.05)),
        (
            "One period reverses toxicity",
            "clinical_registry",
            change("tox_stop_8wk", lambda v, _: 1 - v, nth("calendar_period", 0)),
        ),
        (
            "One site exchanges the arms",
            "clinical_registry",
            change(
                "therapy_class",
                lambda v, _: v.map({"SYS": "TXR1i", "TXR1i": "SYS"}),
                nth("site", 0),
            ),
        ),
        (
            "One RNA batch's ids are shuffled",
            "expression_summary",
            change("patient_id", shuffled, nth("expression_batch", 0)),
        ),
    ],
    "wf-selection": [
        ("One sample counts the other allele", "locus_A_timeseries", other_allele),
        (
            "One sample's reads are PCR copies",
            "locus_A_timeseries",
            change(["alt_reads", "total_reads"], lambda v, _: v * 40, nth("generation", -2)),
        ),
        (
            "Two samples' dates exchanged",
            "locus_A_timeseries",
            change("generation", lambda v, _: v.to_numpy()[::-1], "generation in (12, 54)"),
        ),
        (
            "A population size with a digit lost",
            "Ne_schedule",
            change("N", lambda v, _: v // 100, first(0.2)),
        ),
    ],
}
