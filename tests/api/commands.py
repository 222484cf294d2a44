"""An ordinary run of every command that writes a table. Each entry gives its arguments."""

import pandas as pd

from tests.api.studies import LOOPS


def _region(s):
    s.ld.write(s.folder / "ld.npz")
    s.exposure.write(s.folder / "x.tsv")
    s.outcome.write(s.folder / "y.tsv")
    return s.folder / "x.tsv", s.folder / "y.tsv", s.folder / "ld.npz"


def _mr_fit(s):
    x, y, ld = _region(s)
    return ["--exposure", f"x={x}", "--outcome", y, "--ld", ld, "--method", "ivw"]


def _mr_scan(s):
    x, y, ld = _region(s)
    regions = pd.DataFrame({"region": ["locus"], "exposure": "x", "file": str(x), "ld": str(ld)})
    return [s.file("regions.tsv", regions), "--outcome", f"y={y}"]


def _map(s):
    pixels, bins = s.contact_tables
    return [s.file("pixels.tsv", pixels), "--bins", s.file("bins.tsv", bins)]


def _tracts(s):
    return s.file("tracts.tsv", s.tracts.to_frame())


COMMANDS = {
    "acmg classify": lambda s: [s.file("variants.tsv", s.variants.rename_axis("variant"))],
    "admixture fit": lambda s: [_tracts(s), "--n-bootstrap", 50],
    "admixture sex-bias": lambda s: [_tracts(s), "--ancestry", "A"],
    "carrier pedigree": lambda s: [s.file("family.tsv", s.family), "--carrier-frequency", "4%"],
    "carrier risk": lambda s: [s.file("panel.tsv", s.panel)],
    "causal effect": lambda s: [
        s.file("patients.tsv", s.patients),
        *("--treatment", "treated", "--outcome", "benefit", "--covariates", "age + site"),
    ],
    "eqtl scan": lambda s: [s.file("counts.bed", s.phenotype_bed), s.vcf, "--n-permutations", 50],
    "expression associate": lambda s: [
        *(s.series_matrix, s.file("probes.tsv", s.probes), "--trait", "trait")
    ],
    "finemap coloc": lambda s: _region(s)[:2],
    "finemap susie": lambda s: [_region(s)[0], "--ld", _region(s)[2]],
    "hic enrichment": lambda s: [
        *_map(s),
        *("--pixels", s.file("loops.tsv", pd.DataFrame(LOOPS[:1], columns=["bin1", "bin2"]))),
    ],
    "hic loops": lambda s: [*_map(s), "--max-distance-bp", 300_000],
    "mr fit": _mr_fit,
    "mr scan": _mr_scan,
    "qtl scan": lambda s: [s.control_file, "--n-permutations", 40],
    "ranking score": lambda s: [
        s.file("lists.tsv", pd.DataFrame({"screen": "s1", "gene": s.ranked})),
        s.file("s1.tsv", s.genes[["relevance"]].rename_axis("gene")),
    ],
    "screen rank": lambda s: [s.file("counts.tsv", s.count_table), "-c", "T0", "-t", "T1_1,T1_2"],
    "selection scan": lambda s: [
        *(s.file("loci.tsv", s.loci.to_frame()), "--population-size", 200, "--ploidy", 1)
    ],
    "structural dosage": lambda s: [
        s.file("tags.tsv", s.inversion[1].rename_axis("sample")),
        s.file("samples.tsv", s.inversion[0].rename_axis("sample")),
        *("--measured", "measured_segment"),
    ],
    "structural qc": lambda s: [s.file("calls.tsv", s.long_reads)],
}
