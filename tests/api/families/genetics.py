"""Ordinary calls of `genetics`."""

import pandas as pd
from matplotlib.figure import Figure

import genestats as gs
from tests.api.studies import call


def _chain(s):
    chrom = s.exposure.table["chrom"].iloc[0]
    header = f"chain 1 chr{chrom} 300000000 + 0 290000000 chr{chrom} 300000000 + 500 290000500 1"
    (s.folder / "shift.chain").write_text(f"{header}\n290000000\n")
    return s.folder / "shift.chain"


EXAMPLES = {
    "genetics.add_proxies": lambda s: call(
        s.cohort[1].variants[1:].assign(beta=0.2, se=0.1), ["rs1"], s.cohort[1], r2=0.2
    ),
    "genetics.open_genotypes": lambda s: call(s.vcf, min_maf=0.1),
    "genetics.plot_region": lambda s: call(s.exposure.table, s.ld, Figure().subplots()),
    "genetics.liftover": lambda s: call(s.exposure, _chain(s)),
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
}
