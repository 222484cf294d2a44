"""An ordinary call of every public function, with as many labelled arguments as it takes.

Each entry makes its arguments from a `Studies`. A name may end in ``/variant``, for a second call.
The contract test varies these calls, and ``tests/released`` holds what each release answered.
"""

import inspect
from functools import reduce

import pandas as pd
from matplotlib.figure import Figure

import genestats as gs
from tests.api.studies import LOOPS, POPULATION, SCREEN_ARMS, labelled
from tests.expression import files as geo

MARKERS = ["marker0_0", "marker0_1"]
ACTIVITIES = {"*1": 1.0, "*4": 0.0, "*10": 0.25}
KNOCKDOWN = {"transcript": "own", "neighbour": "other", "gc": "gc", "distance_bp": "distance"}


def call(*arguments, **options):
    return arguments, options


def columns(frame, **roles):
    return {role: frame[column] for role, column in roles.items()}


def function_of(name):
    return reduce(getattr, name.partition("/")[0].split("."), gs)


def run(name, arguments):
    """Call a function with its arguments by parameter."""
    parameters = inspect.signature(function_of(name)).parameters
    first = [key for key, item in parameters.items() if item.kind is item.POSITIONAL_ONLY]
    options = {key: value for key, value in arguments.items() if key not in first}
    return function_of(name)(*(arguments[key] for key in first), **options)


def arguments_of(name, studies):
    """Return an example's arguments by parameter."""
    function, (arguments, options) = function_of(name), EXAMPLES[name](studies)
    return dict(zip(inspect.signature(function).parameters, arguments, strict=False)) | options


def _time_series(s):
    return columns(s.samples, counts="count", totals="total", generations="generation")


def _qtl_model(s):
    return {"covariates": s.mice[["weight", "cage"]], "kinship": s.relatedness}


EXAMPLES = {
    "acmg.calibrate_odds": lambda s: call(0.1),
    "acmg.classify": lambda s: call("PVS1, PM2_Supporting"),
    "acmg.classify_table": lambda s: call(s.variants.reset_index(names="variant")),
    "acmg.code_strengths": lambda s: call(s.variants["codes"], s.variants["pathogenic"]),
    "acmg.gene_validity": lambda s: call(pd.Series({"null_variant": 8, "function": 1.5}), sop=5),
    "acmg.odds_path": lambda s: call(
        true_positives=38, false_negatives=2, false_positives=1, true_negatives=39
    ),
    "acmg.parse_codes": lambda s: call("pvs1; PM2 (supporting)"),
    "acmg.posterior_probability": lambda s: call(pd.Series({"a": 6, "b": -2, "c": 1})),
    "acmg.read_evidence_repository": lambda s: call(s.variants.reset_index(names="variant")),
    "acmg.score_codes": lambda s: call(["PS3", "PM1"], ["PS3_Supporting", "PM2"]),
    "acmg.score_extraction": lambda s: call(
        pd.DataFrame({"category": ["Expression A", "Rescue Human"], "score": [1.5, 2]}),
        [("Expression A", 1)],
    ),
    "acmg.score_verification": lambda s: call(
        s.variants["codes"].str.contains("PS3").astype(int), s.variants["pathogenic"]
    ),
    "admixture.exchange_haplotypes": lambda s: call(s.tracts, "2"),
    "admixture.find_inverted_labels": lambda s: call(gs.admixture.invert_labels(s.tracts, "3")),
    "admixture.find_mirrored_tracts": lambda s: call(s.tracts),
    "admixture.find_phase_switches": lambda s: call(s.tracts),
    "admixture.fit": lambda s: call(s.tracts, n_bootstrap=50),
    "admixture.fit_two_pulses": lambda s: call(s.tracts, source="A", n_bootstrap=20),
    "admixture.invert_labels": lambda s: call(s.tracts, "3"),
    "admixture.read_tracts": lambda s: call(s.tracts.to_frame()),
    "admixture.relabel_tracts": lambda s: call(
        s.tracts, gs.admixture.find_mirrored_tracts(s.tracts)
    ),
    "admixture.rephase": lambda s: call(s.tracts, gs.admixture.find_phase_switches(s.tracts)),
    "admixture.sex_bias": lambda s: call(s.tracts, "A", t=7, n_bootstrap=50),
    "admixture.simulate": lambda s: call(2, t=6, fractions={"A": 0.3, "B": 0.7}),
    "ambient.AmbientProfile": lambda s: call(counts=s.profile.counts, totals=s.profile.totals),
    "ambient.CountMatrix": lambda s: call(
        counts=s.droplets.cells.counts,
        cells=s.droplets.cells.cells.reset_index(drop=True),
        genes=s.droplets.cells.genes,
    ),
    "ambient.combine_libraries": lambda s: call({"a": s.droplets.cells, "b": s.droplets.empty}),
    "ambient.contamination_from_clusters": lambda s: call(
        s.droplets.cells, s.profile, s.clusters, min_tfidf=0.05
    ),
    "ambient.contamination_from_markers": lambda s: call(
        s.droplets.cells, s.profile, MARKERS, use=s.clusters != s.clusters.min()
    ),
    "ambient.contamination_from_mixture": lambda s: call(
        s.droplets.cells, s.clusters, profile=s.profile
    ),
    "ambient.correct_counts": lambda s: call(
        s.droplets.cells,
        s.profile,
        pd.Series(s.droplets.cells.totals % 7 / 50, s.clusters.index),
        clusters=s.clusters,
    ),
    "ambient.estimate_profile": lambda s: call(s.droplets.empty),
    "ambient.find_non_expressing": lambda s: call(
        s.droplets.cells, s.profile, MARKERS, clusters=s.clusters
    ),
    "ambient.read_counts": lambda s: call(s.time_course.reset_index(names="barcode")),
    "ambient.simulate": lambda s: call(n_cells=40, n_genes=200, n_empty=30),
    "carrier.calibrate": lambda s: call(s.controls),
    "carrier.call_carriers": lambda s: call(s.assay[0]),
    "carrier.couple_risk": lambda s: call((16, 1000), 0.04, n_draws=200),
    "carrier.find_thresholds": lambda s: call(s.assay[0]),
    "carrier.panel_risk": lambda s: call(s.panel, n_draws=200),
    "carrier.pedigree_risk": lambda s: call(
        gs.carrier.read_pedigree(s.family),
        carrier_frequency=(40, 1000),
        detection_rate=0.9,
        tests={"bob": "negative"},
        n_draws=200,
    ),
    "carrier.read_evidence": lambda s: call(
        s.assay[0].observations, s.assay[0].targets.reset_index()
    ),
    "carrier.read_pedigree": lambda s: call(s.family),
    "carrier.residual_risk": lambda s: call(
        pd.Series({"EUR": 0.04, "AFR": 0.016}),
        pd.Series({"EUR": 0.9, "AFR": 0.7}),
        ancestry=pd.Series({"EUR": 0.25, "AFR": 0.75}),
    ),
    "carrier.simulate": lambda s: call(30),
    "carrier.sma_risk": lambda s: call({"zero_copy": 0.01, "one_copy": 0.72, "two_copy": 0.27}),
    "causal.effect": lambda s: call(
        s.patients, treatment="treated", outcome="benefit", covariates="age + severity + site"
    ),
    "causal.effect/bootstrap": lambda s: call(
        s.patients, treatment="treated", outcome="benefit", covariates="age", n_bootstrap=20
    ),
    "causal.net_utility": lambda s: call(s.effect("benefit"), s.effect("toxicity"), weight=0.5),
    "causal.simulate": lambda s: call(30),
    "core.counted": lambda s: call(3, "row"),
    "core.forest": lambda s: call(gs.mr.ivw(s.independent).to_frame(), Figure().subplots()),
    "core.listing": lambda s: call(["a", "b"]),
    "core.quietly": lambda s: call(),
    "core.notice": lambda s: call("low_depth", "The depth is low.", "masked", n=3),
    "eqtl.Pseudobulk": lambda s: call(counts=s.cohort[0].counts, depth=s.cohort[0].depth),
    "eqtl.call_states": lambda s: call(s.monocytes.cells, high=["IFI6", "ISG15"], low=["LST1"]),
    "eqtl.expression_pcs": lambda s: call(s.cohort[0], 2),
    "eqtl.find_technical_group": lambda s: call(
        s.donors["age"] / 1000 + (s.donors["g"] > 0), s.donors["g"]
    ),
    "eqtl.fit": lambda s: call(
        gs.eqtl.pseudobulk(s.monocytes.cells),
        "CXCL10",
        s.donors["g"],
        covariates=s.donors[["age", "sex"]],
    ),
    "eqtl.fit_interaction": lambda s: call(
        gs.eqtl.pseudobulk(s.monocytes.cells, state=s.activated),
        "CXCL10",
        s.donors["g"],
        covariates=s.donors[["age"]],
    ),
    "eqtl.pseudobulk": lambda s: call(
        s.monocytes.cells, s.monocytes.cells.cells["donor"], where=s.activated
    ),
    "eqtl.read_expression": lambda s: call(s.phenotype_bed, depth=s.cohort[0].depth),
    "eqtl.scan_cis": lambda s: call(*s.cohort, covariates=s.cohort_covariates, n_permutations=50),
    "eqtl.simulate": lambda s: call(n_donors=5, cells_per_donor=(8, 12)),
    "eqtl.simulate_cohort": lambda s: call(n_donors=20, n_genes=2, variants_per_gene=3),
    "expression.Cohort": lambda s: call(
        expression=s.arrays.expression, characteristics=s.arrays.characteristics
    ),
    "expression.assess_cohort": lambda s: call(s.arrays, "trait", condition="age"),
    "expression.associate": lambda s: call(s.arrays, "trait", condition=["age", "sex"]),
    "expression.choose_cohort": lambda s: call([s.arrays], "trait"),
    "expression.define_trait": lambda s: call(s.arrays, "trait", cases=1, name="case"),
    "expression.filter_genes": lambda s: call(s.arrays),
    "expression.find_batch_structure": lambda s: call(
        gs.expression.simulate(n_samples=60, n_genes=300, batch_sd=1)[0], "trait"
    ),
    "expression.find_log_scale": lambda s: call(s.arrays),
    "expression.impute": lambda s: call(s.arrays, trait="trait"),
    "expression.lasso": lambda s: call(s.arrays, "trait", condition="age"),
    "expression.log_transform": lambda s: call(gs.expression.read_series_matrix(s.series_matrix)),
    "expression.map_probes": lambda s: call(
        gs.expression.read_series_matrix(s.series_matrix), s.probes
    ),
    "expression.predict_condition": lambda s: call(
        s.arrays,
        gs.expression.simulate(n_samples=80, n_genes=150, age_effect=1, rng=1)[0],
        "age",
    ),
    "expression.read_platform": lambda s: call(s.probes),
    "expression.read_series_matrix": lambda s: call(s.file("matrix.txt", geo.MATRIX)),
    "expression.read_soft": lambda s: call(s.file("family.soft", geo.FAMILY)),
    "expression.read_tcga": lambda s: call(
        pd.DataFrame({"gene": ["TP53", "MYC"], "TCGA-AB-1234-01": [9.1, 3], "TCGA-AB-1234-11": 8.0})
    ),
    "expression.score_selection": lambda s: call(
        s.ranked, list(s.genes.index[s.genes["hit"]]), universe=s.genes.index
    ),
    "expression.simulate": lambda s: call(n_samples=20, n_genes=60, n_associated=5),
    "expression.stability_selection": lambda s: call(s.arrays, "trait", n_pairs=5),
    "expression.table_similarity": lambda s: call(
        s.guides[["growth", "own"]] + s.guides[["gc"]].to_numpy(), s.guides[["growth", "own", "gc"]]
    ),
    "finemap.colocalise": lambda s: call(s.exposure.table, s.outcome.table),
    "finemap.susie": lambda s: call(s.exposure, s.ld),
    "finemap.susie/z-scores": lambda s: call(s.z, s.ld_frame, n=5000, prior_weights=1 + s.z.abs()),
    "genetics.Genotypes": lambda s: call(
        dosage=s.cohort[1].dosage, samples=s.cohort[1].samples, variants=s.cohort[1].variants
    ),
    "genetics.LDMatrix": lambda s: call(r=s.ld.r, variants=s.ld.variants),
    "genetics.SummaryStats": lambda s: call(table=s.exposure.table),
    "genetics.align_variants": lambda s: call({"x": s.exposure.table, "y": s.outcome.table}),
    "genetics.chromosome_name": lambda s: call("chr23", human=True),
    "genetics.clump": lambda s: call(s.exposure.table, s.ld, r2=0.1),
    "genetics.find_date_symbols": lambda s: call(pd.Series(["TP53", "2-Sep", "1-Mar"])),
    "genetics.find_ld_mismatch": lambda s: call(s.z, s.ld_frame, n=5000),
    "genetics.find_pvalue_mismatch": lambda s: call(s.exposure),
    "genetics.prune": lambda s: call(s.ld),
    "genetics.read_genetic_map": lambda s: call(
        pd.DataFrame({"chr": "chr1", "pos": [10**6, 3 * 10**6], "Map(cM)": [1.0, 31.0]})
    ),
    "genetics.read_genotypes": lambda s: call(s.vcf),
    "genetics.read_hgnc": lambda s: call(
        pd.DataFrame({"symbol": ["AARS1", "SEPTIN2"], "prev_symbol": ["AARS", "SEPT2"]})
    ),
    "genetics.read_ld": lambda s: call(s.ld_frame, s.ld.variants),
    "genetics.read_sumstats": lambda s: call(s.exposure.table),
    "genetics.repair_ld": lambda s: call(s.ld, shrinkage=0.1),
    "genetics.repair_pvalue_mismatch": lambda s: call(
        s.exposure, gs.genetics.find_pvalue_mismatch(s.exposure)
    ),
    "genetics.restore_date_symbols": lambda s: call(
        pd.Series({"a": "2-Sep", "b": "1-Mar", "c": "TP53"}),
        hints=pd.Series({"a": "sgSEPT2", "b": "sgMARC1", "c": "sgTP53"}),
    ),
    "hic.balance": lambda s: call(s.contacts),
    "hic.call_loops": lambda s: call(s.contacts, max_distance_bp=400_000),
    "hic.enrichment": lambda s: call(s.contacts, LOOPS),
    "hic.enrichment/model": lambda s: call(
        s.contacts, gs.hic.read_pixels(LOOPS, s.contacts), background="model"
    ),
    "hic.expected_cis": lambda s: call(
        s.contacts, weights=gs.hic.balance(s.contacts).to_frame()["weight"]
    ),
    "hic.expected_trans": lambda s: call(s.two_chromosomes),
    "hic.find_artefacts": lambda s: call(s.contacts, ignore=LOOPS),
    "hic.find_low_mappability": lambda s: call(s.contacts),
    "hic.find_stripes": lambda s: call(s.contacts, ignore=LOOPS),
    "hic.fit_background": lambda s: call(s.contacts, exclude=LOOPS),
    "hic.pileup": lambda s: call(s.contacts, LOOPS, flank_bp=50_000),
    "hic.read_contacts": lambda s: call(s.contact_tables[0], bins=s.contact_tables[1]),
    "hic.read_pixels": lambda s: call(pd.DataFrame(LOOPS, columns=["bin1", "bin2"]), s.contacts),
    "hic.simulate": lambda s: call(20),
    "io.name_key": lambda s: call("Total UMI"),
    "io.name_words": lambda s: call("totalUMI"),
    "io.roles_of": lambda s: call(gs.genetics.read_sumstats),
    "io.read_arrays": lambda s: call(s.ld.write(s.folder / "ld.npz") or s.folder / "ld.npz"),
    "io.read_table": lambda s: call(s.people.reset_index(names="id")),
    "io.read_table/file": lambda s: call(s.file("people.tsv", s.people.rename_axis("id"))),
    "io.write_table": lambda s: call(s.people, s.folder / "written.tsv"),
    "mr.MRData": lambda s: call(**dict(s.instruments[:20].items())),
    "mr.adjust_for_overlap": lambda s: call(s.two_exposures, pd.Series({"x1": 0.1, "x2": 0.2})),
    "mr.conditional_f": lambda s: call(s.two_exposures),
    "mr.confidence_sets": lambda s: call(s.independent),
    "mr.correct_winners_curse": lambda s: call(s.independent),
    "mr.egger": lambda s: call(s.independent),
    "mr.find_failed_batches": lambda s: call(
        pd.Series({"p1": 0.08, "p2": 0.31, "p3": 0.09}),
        pd.Series({"p1": "b1", "p2": "b2", "p3": "b3"}),
    ),
    "mr.find_overlap": lambda s: call(s.unselected),
    "mr.find_pleiotropy": lambda s: call(s.two_exposures),
    "mr.gmm": lambda s: call(s.independent),
    "mr.harmonise": lambda s: call(s.exposure.table, s.outcome.table, s.ld),
    "mr.ivw": lambda s: call(s.two_exposures),
    "mr.leave_one_out": lambda s: call(s.independent),
    "mr.max_likelihood": lambda s: call(s.independent),
    "mr.pc_gmm": lambda s: call(s.two_exposures),
    "mr.remove_pleiotropy": lambda s: call(s.two_exposures, gs.mr.find_pleiotropy(s.two_exposures)),
    "mr.rescale": lambda s: call(s.two_exposures, pd.Series({"x1": 2.0, "x2": 0.5})),
    "mr.robust_ivw": lambda s: call(s.two_exposures),
    "mr.scan": lambda s: call({"locus": gs.mr.Region(s.exposure, s.ld)}, s.outcome.table),
    "mr.select_instruments": lambda s: call(s.region, r2=0.1),
    "mr.simulate": lambda s: call(effects=[0.2]),
    "mr.wald_ratio": lambda s: call(s.independent),
    "mr.weighted_median": lambda s: call(s.independent, n_bootstrap=100),
    "mr.within_batch_sd": lambda s: call(s.people["y"], s.people["site"]),
    "qtl.effect_curves": lambda s: call(s.probs, s.mice["trait"], "1", **_qtl_model(s)),
    "qtl.estimate_error_rate": lambda s: call(s.cross),
    "qtl.find_confounded_peaks": lambda s: call(s.probs, s.mice["trait"], **_qtl_model(s)),
    "qtl.find_duplicate_lines": lambda s: call(s.cross),
    "qtl.find_flipped_markers": lambda s: call(gs.qtl.flip_markers(s.cross, ["m1_007"])),
    "qtl.find_mismatched_lines": lambda s: call(s.cross),
    "qtl.find_peaks": lambda s: call(
        gs.qtl.scan(s.probs, s.mice[["trait", "weight"]]),
        threshold=pd.Series({"trait": 3.0, "weight": 20.0}),
    ),
    "qtl.flip_markers": lambda s: call(s.cross, ["m1_007"]),
    "qtl.founder_effects": lambda s: call(s.probs, s.mice["trait"], "m1_005", **_qtl_model(s)),
    "qtl.founder_probs": lambda s: call(s.cross),
    "qtl.heritability": lambda s: call(s.mice["trait"], **_qtl_model(s)),
    "qtl.kinship": lambda s: call(s.probs),
    "qtl.locate_peak": lambda s: call(gs.qtl.scan(s.probs, s.mice["trait"]), "1"),
    "qtl.make_cross": lambda s: call(s.calls, s.cross.markers, design="f2", phenotypes=s.mice),
    "qtl.map_distance": lambda s: call(0.2, map_function="kosambi"),
    "qtl.permute": lambda s: call(
        s.probs, s.mice["trait"], strata=s.mice["cage"], n_permutations=20, **_qtl_model(s)
    ),
    "qtl.read_cross": lambda s: call(s.control_file),
    "qtl.recombination_fraction": lambda s: call([1.0, 30.0]),
    "qtl.scan": lambda s: call(s.probs, s.mice["trait"], **_qtl_model(s)),
    "qtl.simulate": lambda s: call("bc", n=10, n_markers=10, n_chromosomes=2),
    "qtl.viterbi": lambda s: call(s.cross),
    "ranking.adjusted_ndcg": lambda s: call(s.ranked, s.genes["relevance"], k=10),
    "ranking.compare_rankers": lambda s: call(
        s.genes["score"], s.genes["other"], groups=s.genes["study"]
    ),
    "ranking.directional_fdr": lambda s: call(s.ranked, s.genes["other"], k=10),
    "ranking.fuse_lists": lambda s: call([s.ranked, s.ranked[3:]]),
    "ranking.ndcg": lambda s: call(s.ranked, s.genes["relevance"], k=10),
    "ranking.precision": lambda s: call(s.ranked, s.genes["relevance"], k=10),
    "ranking.read_predictions": lambda s: call(pd.DataFrame({"screen": "s1", "gene": s.ranked})),
    "ranking.read_relevance": lambda s: call(s.genes[["relevance"]].reset_index(names="gene")),
    "ranking.relevance_from_scores": lambda s: call(s.genes["score"], s.genes["hit"]),
    "ranking.rescale_hits": lambda s: call(s.genes["relevance"]),
    "ranking.score_lists": lambda s: call({"relevance": s.ranked}, s.genes[["relevance"]], k=10),
    "ranking.simulate": lambda s: call(n_screens=6, n_genes=100),
    "report.write_index": lambda s: call([(s.solution, "a.html", True)], s.folder / "index.html"),
    "report.write_report": lambda s: call(s.solution, s.folder / "report.html"),
    "screens.ScreenCounts": lambda s: call(
        counts=s.screen.counts, genes=s.screen.genes, is_control=s.screen.is_control
    ),
    "screens.TimeCourse": lambda s: call(
        start=s.time_course.iloc[:, :2].set_axis(["a", "b"], axis=1),
        end=s.time_course.iloc[:, 2:].set_axis(["a", "b"], axis=1),
    ),
    "screens.adjust_gc": lambda s: call(
        s.guides["growth"], s.guides["gc"], covariates=s.guides[["own", "other"]]
    ),
    "screens.compare_guides": lambda s: call(s.screen, **SCREEN_ARMS),
    "screens.decompose_growth": lambda s: call(
        s.guides["growth"], **columns(s.guides, **KNOCKDOWN)
    ),
    "screens.find_controls": lambda s: call(pd.Series({"a": "NTC", "b": "TP53", "c": "LacZ"})),
    "screens.find_swapped_guides": lambda s: call(
        s.guides["growth"] + (s.guides.index == "g007"), **columns(s.guides, **KNOCKDOWN)
    ),
    "screens.guide_growth": lambda s: call(
        gs.screens.read_time_course(s.time_course.reset_index(names="guide"))
    ),
    "screens.isoform_effects": lambda s: call(
        **columns(s.guides, growth="retest", overlap="own", efficiency="other", plates="plate"),
        offsets=gs.screens.plate_offsets(s.guides["retest"], s.guides["plate"], s.guides["growth"]),
    ),
    "screens.normalise": lambda s: call(s.screen),
    "screens.plate_offsets": lambda s: call(
        **columns(s.guides, growth="retest", plates="plate", screen="growth")
    ),
    "screens.rank_genes": lambda s: call(s.screen, **SCREEN_ARMS),
    "screens.read_counts": lambda s: call(s.count_table),
    "screens.read_time_course": lambda s: call(s.time_course.reset_index(names="guide")),
    "screens.replicate_qc": lambda s: call(s.screen, SCREEN_ARMS),
    "screens.simulate": lambda s: call(n_genes=20, n_controls=10),
    "selection.TimeSeries": lambda s: call(**_time_series(s), error_rate=s.samples["error"]),
    "selection.compare": lambda s: call(
        gs.selection.fit(**_time_series(s), **POPULATION),
        gs.selection.fit(s.loci.select(s.loci.variants.index[0]), **POPULATION),
    ),
    "selection.estimate_population_size": lambda s: call(s.loci, ploidy=1),
    "selection.estimate_population_size/moments": lambda s: call(s.loci, ploidy=1, method="jonas"),
    "selection.fit": lambda s: call(**_time_series(s), error_rate=s.samples["error"], **POPULATION),
    "selection.loglik": lambda s: call(**_time_series(s), s=0.05, **POPULATION),
    "selection.polarise": lambda s: call(s.ancient),
    "selection.read_counts": lambda s: call(s.loci.to_frame()),
    "selection.read_size_schedule": lambda s: call(
        pd.DataFrame({"start": [0, 11], "end": [10, 30], "Ne": [100, 400]})
    ),
    "selection.read_sync": lambda s: call(s.sync, [0, 10]),
    "selection.read_vcf": lambda s: call(s.vcf, s.dated_samples),
    "selection.scan": lambda s: call(s.loci, **POPULATION),
    "selection.simulate": lambda s: call(s=0.05, generations=[0, 10], totals=50, **POPULATION),
    "selection.split_error_rate": lambda s: call(s.ancient, instrument_error=0.01),
    "selection.stream_sync": lambda s: call(s.sync, [0, 10]),
    "selection.stream_vcf": lambda s: call(s.vcf, s.dated_samples),
    "selection.to_generations": lambda s: call(
        [6500, 6000, 5000], years_per_generation=28, direction="backward"
    ),
    "solvers.cases": lambda s: call(),
    "solvers.get_case": lambda s: call("crispri-locus"),
    "solvers.grade": lambda s: call(s.solution, s.case_folder / "eval_config.json"),
    "solvers.simulate": lambda s: call("wf-selection", s.folder / "simulated"),
    "solvers.solve": lambda s: call("crispri-locus", s.case_folder),
    "stats.acat": lambda s: call(s.people["pvalue"]),
    "stats.class_prevalence": lambda s: call(
        s.controls[["call"]], gs.carrier.calibrate(s.controls), n_draws=100
    ),
    "stats.decompose_kinship": lambda s: call(s.kinship),
    "stats.design_matrix": lambda s: call("age + site", s.people),
    "stats.find_gap": lambda s: call(s.long_reads["mapq"], side="low"),
    "stats.fit_glm": lambda s: call(
        s.people["reads"],
        s.design,
        family="negbin",
        **columns(s.people, offset="pvalue", weights="weight", clusters="family"),
    ),
    "stats.fit_glm/formula": lambda s: call("y ~ age + site", data=s.people),
    "stats.fit_glm_batch": lambda s: call(
        s.people[["reads", "dose"]], s.design[["age", "one"]], family="poisson"
    ),
    "stats.fit_lmm": lambda s: call(s.people["y"], s.design, s.kinship),
    "stats.fit_poisson_glmm": lambda s: call(
        s.people["reads"], s.design, **columns(s.people, groups="family", offset="pvalue")
    ),
    "stats.fit_robust": lambda s: call(s.people["y"], s.design),
    "stats.likelihood_ratio_test": lambda s: call(
        gs.stats.fit_glm("y ~ age + site", s.people), gs.stats.fit_glm("y ~ age", s.people)
    ),
    "stats.qvalues": lambda s: call(s.people["pvalue"]),
    "stats.rogan_gladen": lambda s: call(30, 200, sensitivity=(90, 100), specificity=0.98),
    "stats.sampling_weights": lambda s: call(
        s.people,
        pd.DataFrame({"site": ["north", "south", "west"], "sample_fraction": [0.1, 0.2, 0.5]}),
        by="site",
    ),
    "stats.survey_design": lambda s: call(s.people, weights=s.people["weight"], strata="site"),
    "stats.survey_glm": lambda s: call("y ~ age + dose", s.survey, variance="jackknife"),
    "stats.survey_mean": lambda s: call("y", s.survey, by="dose"),
    "stats.survey_total": lambda s: call("reads", s.survey),
    "stats.two_phase_design": lambda s: call(s.people, sampled=s.people["drawn"], strata="site"),
    "structural.activity_scores": lambda s: call(
        labelled("p", call=["*1/*4", "*1/*10", "*4/*4"])["call"],
        pd.Series(ACTIVITIES),
        confidence=labelled("p", confidence=[0.99, 0.4, 0.95])["confidence"],
        min_confidence=0.9,
    ),
    "structural.allelic_imbalance": lambda s: call(s.tumour["alt"], s.tumour["depth"]),
    "structural.associate": lambda s: call(
        s.calibration, s.inversion[0], outcome="trait", covariates="ancestry + age"
    ),
    "structural.calibrate_dosage": lambda s: call(
        s.inversion[1], **columns(s.inversion[0], measured="measured_segment", ancestry="ancestry")
    ),
    "structural.calibrate_nested": lambda s: call(
        s.inversion[1],
        **columns(s.inversion[0], segment="measured_segment", outer="measured_outer"),
    ),
    "structural.cancer_cell_fraction": lambda s: call(
        *(s.tumour[name] for name in ("fraction", "purity", "copies")), depth=s.tumour["depth"]
    ),
    "structural.find_failures": lambda s: call(
        s.long_reads, [gs.structural.Gate("mapq", "high")], among=s.long_reads["used"]
    ),
    "structural.find_unreliable_calls": lambda s: call(s.long_reads),
    "structural.long_read_gates": lambda s: call(["mapq", "pair_balance"]),
    "structural.read_tags": lambda s: call(s.inversion[1].reset_index(names="sample")),
    "structural.scan": lambda s: call(
        s.calibration, s.inversion[0], outcome="trait", by="ancestry", min_samples=20
    ),
    "structural.simulate": lambda s: call(60, n_panel=30, n_markers=2),
}
