"""Small seeded studies, as objects and as files, for the examples of every public call."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import genestats as gs
from tests.expression import files as geo

LOOPS = [(10, 28), (22, 45)]
POPULATION = {"population_size": 200, "ploidy": 1}
SCREEN_ARMS = {"control": ["T0"], "treatment": ["T1_1", "T1_2", "T1_3"]}


def call(*arguments, **options):
    return arguments, options


def columns(frame, **roles):
    return {role: frame[column] for role, column in roles.items()}


def labelled(prefix, **columns):
    frame = pd.DataFrame(columns)
    return frame.set_axis([f"{prefix}{n:03}" for n in range(len(frame))])


class Studies:
    """Each study is made on first use. Files go into `folder`."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def file(self, name, content):
        path = self.folder / name
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        else:
            content.to_csv(path, sep="\t", index=content.index.name is not None)
        return path

    @cached_property
    def people(self):
        rng, n = np.random.default_rng(0), 120
        age, dose = rng.integers(30, 70, n), rng.integers(0, 3, n)
        return labelled(
            "p",
            age=age,
            dose=dose,
            site=rng.choice(["north", "south", "west"], n),
            family=np.arange(n) // 4,
            weight=rng.uniform(1, 3, n),
            y=0.05 * age + 0.4 * dose + rng.normal(size=n) + rng.normal(size=n // 4).repeat(4),
            reads=rng.poisson(np.exp(1 + 0.3 * dose + rng.normal(0, 0.4, n // 4).repeat(4))),
            drawn=rng.random(n) < 0.5,
            pvalue=rng.random(n) ** 3,
        )

    @cached_property
    def design(self):
        return self.people[["age", "dose"]].assign(one=1.0)

    @cached_property
    def kinship(self):
        family = self.people["family"].to_numpy()
        matrix = (family[:, None] == family) / 2 + np.eye(len(family)) / 2
        return pd.DataFrame(matrix, self.people.index, self.people.index)

    @cached_property
    def survey(self):
        return gs.stats.survey_design(self.people, weights="weight", strata="site")

    @cached_property
    def patients(self):
        return gs.causal.simulate(400)

    def effect(self, outcome):
        options = {"treatment": "treated", "covariates": "age + severity + site"}
        return gs.causal.effect(self.patients, outcome=outcome, **options)

    @cached_property
    def variants(self):
        codes = ["PS3, PM2", "PVS1, PS3", "PM2", "BS1, BP4", "PS3", "BA1", "PM2, BP4", "PS3, PP3"]
        return labelled("v", codes=codes, pathogenic=[1, 1, 1, 0, 1, 0, 0, 1])

    @cached_property
    def tracts(self):
        shares, lengths = {"A": 0.3, "B": 0.7}, {str(n): 180 for n in range(1, 6)}
        return gs.admixture.simulate(
            12, t=7, fractions=shares, x_fractions=shares, lengths_cm=lengths
        )

    @cached_property
    def droplets(self):
        return gs.ambient.simulate(n_empty=500)

    @cached_property
    def profile(self):
        return gs.ambient.estimate_profile(self.droplets.empty)

    @cached_property
    def clusters(self):
        return self.droplets.cells.cells["cluster"]

    @cached_property
    def monocytes(self):
        return gs.eqtl.simulate(effect=0.4, n_donors=30, cells_per_donor=(25, 35))

    @cached_property
    def activated(self):
        return gs.eqtl.call_states(self.monocytes.cells, high=["IFI6", "ISG15"]).in_state

    @cached_property
    def donors(self):
        rng, donors = np.random.default_rng(1), self.monocytes.donors
        return donors[["g"]].assign(
            age=rng.integers(20, 70, len(donors)), sex=rng.choice(["f", "m"], len(donors))
        )

    @cached_property
    def cohort(self):
        return gs.eqtl.simulate_cohort(n_donors=60, n_genes=5, variants_per_gene=8)

    @cached_property
    def cohort_covariates(self):
        donors = self.cohort[0].counts.index
        return pd.DataFrame({"age": np.random.default_rng(2).normal(size=len(donors))}, donors)

    @cached_property
    def phenotype_bed(self):
        bulk, _, genes = self.cohort
        start = genes["position_bp"] - 1
        places = pd.DataFrame({"chrom": genes["chrom"], "start": start, "end": start + 1})
        return places.assign(gene=genes.index).join(bulk.counts.T).reset_index(drop=True)

    @cached_property
    def vcf(self):
        genotypes, calls = self.cohort[1], np.array(["0/0", "0/1", "1/1"])
        header = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT".split()  # noqa: SIM905
        lines = [
            "##fileformat=VCFv4.2",
            *(f"##contig=<ID={chrom}>" for chrom in genotypes.variants["chrom"].unique()),
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
            "\t".join([*header, *genotypes.samples]),
        ]
        for v, dosage in zip(genotypes.variants.itertuples(), genotypes.dosage.T, strict=True):
            site = [v.chrom, str(v.position_bp), v.variant_id, v.other_allele, v.effect_allele]
            lines.append("\t".join([*site, ".", ".", ".", "GT", *calls[dosage.astype(int)]]))
        return self.file("cohort.vcf", "\n".join(lines) + "\n")

    @cached_property
    def dated_samples(self):
        samples = self.cohort[1].samples
        return pd.DataFrame({"sample": samples, "generation": np.arange(len(samples)) // 20 * 10})

    @cached_property
    def assay(self):
        return gs.carrier.simulate(600, frequency=(0.1, 0.1, 0.1))

    @cached_property
    def controls(self):
        evidence, truth = self.assay
        return gs.carrier.call_carriers(evidence).samples.join(truth["reference"])

    @cached_property
    def family(self):
        rows = [["dad", "0", "0", 1, 1], ["mum", "0", "0", 2, 1]]
        rows += [["ann", "dad", "mum", 2, 2], ["bob", "dad", "mum", 1, 1]]
        return pd.DataFrame(rows, columns=["person", "father", "mother", "sex", "phenotype"])

    @cached_property
    def panel(self):
        counts = {"carriers": [160, 62], "tested": 4000, "detected": [182, 140], "controls": 200}
        return pd.DataFrame({"gene": ["A", "B"], **counts})

    @cached_property
    def arrays(self):
        return gs.expression.simulate(n_samples=60, n_genes=150, n_associated=10)[0]

    @cached_property
    def probes(self):
        genes = self.arrays.expression.columns
        return pd.DataFrame({"ID": [f"{gene}_at" for gene in genes], "Gene Symbol": genes})

    @cached_property
    def series_matrix(self):
        return self.file("series.txt", geo.series_matrix(self.arrays))

    @cached_property
    def region(self):
        return gs.mr.simulate(effects=[0.3], n_signals=2, variance_explained=0.008, rng=4)

    @cached_property
    def two_exposures(self):
        return gs.mr.simulate(effects=[0.3, -0.2], n_pleiotropic=2, pleiotropy_z=15, rng=3)

    @cached_property
    def instruments(self):
        rng = np.random.default_rng(3)
        x = np.r_[rng.uniform(0.06, 0.2, 20), rng.normal(0, 0.01, 130)]
        table = labelled("rs", beta_x=x, se_x=0.01, beta_y=0.3 * x + rng.normal(0, 0.01, 150))
        return table.assign(se_y=rng.uniform(0.009, 0.011, 150))

    @cached_property
    def unselected(self):
        return gs.mr.MRData(**dict(self.instruments.items()))

    @cached_property
    def independent(self):
        return gs.mr.MRData(**dict(self.instruments[:20].items()))

    @cached_property
    def exposure(self):
        return self.region.sumstats("x1")

    @cached_property
    def outcome(self):
        return self.region.sumstats("outcome")

    @cached_property
    def ld(self):
        return self.region.ld_matrix()

    @cached_property
    def ld_frame(self):
        ids = self.ld.variants["variant_id"].tolist()
        return pd.DataFrame(self.ld.r, ids, ids)

    @cached_property
    def z(self):
        table = self.exposure.table.set_index("variant_id")
        return (table["beta"] / table["se"]).rename_axis(None)

    @cached_property
    def contacts(self):
        return gs.hic.simulate(
            60,
            replicates={"wt": 2, "ko": 2},
            loops=[(i, j, 6) for i, j in LOOPS],
            low_mappability=[3, 4],
            depth=600,
        )

    @cached_property
    def contact_tables(self):
        rng = np.random.default_rng(4)
        start = np.tile(np.arange(40) * 10_000, 2)
        bins = pd.DataFrame({"chrom": np.repeat(["1", "2"], 40), "start": start})
        i, j = np.triu_indices(80)
        mean = np.where(i // 40 == j // 40, 600 / (1 + j - i), 5)
        mean[(i == 10) & (j == 28)] *= 8
        counts = {name: rng.poisson(mean) for name in ("wt_1", "wt_2")}
        return pd.DataFrame({"bin1": i, "bin2": j, **counts}), bins.assign(end=start + 10_000)

    @cached_property
    def two_chromosomes(self):
        pixels, bins = self.contact_tables
        return gs.hic.read_contacts(pixels, bins=bins)

    @cached_property
    def simulated_cross(self):
        return gs.qtl.simulate("f2", n=80, n_markers=30, n_chromosomes=2, error_rate=0.01)

    @cached_property
    def cross(self):
        return self.simulated_cross.cross

    @cached_property
    def probs(self):
        return gs.qtl.founder_probs(self.cross)

    @cached_property
    def mice(self):
        rng, ids = np.random.default_rng(5), self.cross.ids
        genetic = self.simulated_cross.genetic_value("m1_005", [0, 2.5])
        columns = {
            "trait": genetic + rng.normal(size=len(ids)),
            "weight": rng.integers(20, 30, len(ids)),
            "cage": rng.choice(["a", "b", "c"], len(ids)),
        }
        return pd.DataFrame(columns, ids)

    @cached_property
    def relatedness(self):
        return gs.qtl.kinship(self.probs)

    @cached_property
    def calls(self):
        return self.cross.genotypes.map({0: "AA", 1: "AB", 2: "BB", -1: "-"}.get)

    @cached_property
    def control_file(self):
        self.file("geno.tsv", self.calls)
        self.file("gmap.tsv", self.cross.markers[["chrom", "position_cm"]])
        self.file("pheno.tsv", self.mice[["trait"]])
        entries = "crosstype: f2\ngeno: geno.tsv\ngmap: gmap.tsv\npheno: pheno.tsv\n"
        return self.file("cross.yaml", entries + "genotypes:\n  AA: 1\n  AB: 2\n  BB: 3\n")

    @cached_property
    def genes(self):
        rng = np.random.default_rng(6)
        table = labelled("G", score=rng.normal(size=40), other=rng.normal(size=40))
        hit = table["score"] > 0.8
        return table.assign(hit=hit, relevance=hit * table["score"], study=np.arange(40) // 4)

    @cached_property
    def ranked(self):
        return list((self.genes["score"] + self.genes["other"]).nlargest(10).index)

    @cached_property
    def screen(self):
        return gs.screens.simulate(n_genes=80, n_controls=40).screen

    @cached_property
    def count_table(self):
        counts = self.screen.counts.rename_axis("guide")
        return counts.assign(gene=self.screen.genes)[["gene", *counts]].reset_index()

    @cached_property
    def guides(self):
        rng, n = np.random.default_rng(1), 60
        own, other, gc = rng.uniform(0, 0.9, n), rng.uniform(0, 0.9, n), rng.uniform(0.35, 0.75, n)
        distance, plate = rng.uniform(10, 900, n), rng.choice(["p1", "p2"], n)
        growth = -0.1 * own - 0.6 * other - 0.25 * (distance < 150) - np.maximum(gc - 0.6, 0)
        growth += rng.normal(0, 0.02, n)
        retest = growth + 0.1 * (plate == "p1") + rng.normal(0, 0.02, n)
        return labelled(
            "g",
            growth=growth,
            own=own,
            other=other,
            gc=gc,
            distance=distance,
            plate=plate,
            retest=retest,
        )

    @cached_property
    def time_course(self):
        counts = np.random.default_rng(7).poisson(300, (4, 20))
        return labelled(
            "g", **dict(zip(["day0_r1", "day0_r2", "day9_r1", "day9_r2"], counts, strict=True))
        )

    @cached_property
    def samples(self):
        counts = {"count": [10, 22, 41, 66], "total": [100, 90, 110, 105]}
        return labelled("t", **counts, generation=[0, 10, 20, 30], error=[0.03, 0.02, 0.01, 0.0])

    @cached_property
    def loci(self):
        return gs.selection.simulate(
            s=0, generations=[0, 10, 20], totals=80, n_loci=60, initial=0.4, **POPULATION
        )

    @cached_property
    def ancient(self):
        site = {"effect_allele": ["T"], "other_allele": ["C"], "outgroup_allele": ["T"]}
        return gs.selection.TimeSeries(
            counts=[36, 34, 30],
            totals=[40, 45, 70],
            generations=[0, 10, 20],
            variants=pd.DataFrame(site),
            error_rate=0.1,
        )

    @cached_property
    def sync(self):
        lines = [f"2L\t{n}\tA\t{30 + n}:20:0:0:0:0\t20:{30 + n}:0:0:0:0\n" for n in range(1, 6)]
        return self.file("pools.sync", "".join(lines))

    @cached_property
    def case_folder(self):
        return gs.solvers.simulate("crispri-locus", self.folder / "case")

    @cached_property
    def solution(self):
        return gs.solve("crispri-locus", self.case_folder)

    @cached_property
    def inversion(self):
        return gs.structural.simulate(400, n_panel=150, n_markers=4, segment_effect=0.3)

    @cached_property
    def calibration(self):
        cohort, tags = self.inversion
        return gs.structural.calibrate_dosage(tags, cohort["measured_segment"])

    @cached_property
    def long_reads(self):
        rng = np.random.default_rng(0)
        mapq = np.r_[rng.uniform(45, 60, 100), rng.uniform(15, 25, 20)]
        return labelled("c", mapq=mapq, split_reads=rng.poisson(8, 120), used=rng.random(120) < 0.9)

    @cached_property
    def tumour(self):
        rng = np.random.default_rng(8)
        depth = rng.integers(40, 120, 40)
        alt = rng.binomial(depth, rng.beta(20, 20, 40))
        columns = {"fraction": alt / depth, "purity": rng.uniform(0.6, 0.9, 40)}
        return labelled("s", alt=alt, depth=depth, copies=rng.integers(1, 4, 40), **columns)
