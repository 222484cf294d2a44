import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from genestats.core import FileFormatError, InputError
from genestats.genetics import Genotypes, SummaryStats, read_genotypes

DOSAGE = np.array([[0, 1], [1, np.nan], [2, 0]])
VCF = """##fileformat=VCFv4.2
##contig=<ID=chr1>
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=DS,Number=1,Type=Float,Description="">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT 007 7 NA
chr1 10 rs1 A G . . . GT 0/0 1|0 1/1
chr1 15 rs9 A G,T . . . GT 0/0 1/2 1/1
chr1 20 rs2 C T . . . GT:DS 0/0:1 ./.:. 0/0:0
""".replace(" ", "\t")


def write_vcf(folder):
    pytest.importorskip("cyvcf2")
    (folder / "g.vcf").write_text(VCF)
    return folder / "g.vcf"


def write_bed(folder):
    properties = {"iid": ["007", "7", "NA"], "sid": ["rs1", "rs2"], "chromosome": ["1", "1"]}
    properties |= {"bp_position": [10, 20], "allele_1": ["G", "T"], "allele_2": ["A", "C"]}
    pytest.importorskip("bed_reader").to_bed(folder / "g.bed", DOSAGE, properties)
    return folder / "g"


def write_pgen(folder):
    with pytest.importorskip("pgenlib").PgenWriter(bytes(folder / "g.pgen"), 3, 2, False) as writer:
        for column in np.nan_to_num(DOSAGE, nan=-9).T:
            writer.append_biallelic(column.astype(np.int8))
    (folder / "g.pvar").write_text("##x\n#CHROM POS ID REF ALT\n1 10 rs1 A G\n1 20 rs2 C T\n")
    (folder / "g.psam").write_text("#IID SEX\n007 1\n7 2\nNA 1\n")
    return folder / "g.pgen"


@pytest.mark.parametrize("write", [write_vcf, write_bed, write_pgen])
def test_every_format_counts_the_same_allele(write, tmp_path):
    path = write(tmp_path)
    genotypes = read_genotypes(path)
    assert_allclose(genotypes.dosage, DOSAGE)
    assert list(genotypes.samples) == ["007", "7", "NA"]
    assert genotypes.variants.iloc[0].tolist() == ["rs1", "1", 10, "G", "A"]
    assert ("multiallelic" in genotypes.findings) == (write is write_vcf)
    assert_allclose(read_genotypes(path, region="chr1:16-20").dosage, DOSAGE[:, 1:])
    assert genotypes.select(samples=["NA", "007"], variants=["rs1"]).dosage.tolist() == [[2], [0]]
    with pytest.raises(InputError, match="no biallelic variants in 2"):
        read_genotypes(path, region="2")


def test_bad_genotypes(tmp_path):
    good = read_genotypes(write_bed(tmp_path))
    with pytest.raises(InputError, match="-9.0 in row '7', column 'rs2'"):
        Genotypes(
            dosage=np.nan_to_num(DOSAGE, nan=-9), samples=good.samples, variants=good.variants
        )
    (tmp_path / "g.bed").write_bytes((tmp_path / "g.bed").read_bytes()[:-1])
    with pytest.raises(FileFormatError, match="damaged"):
        read_genotypes(tmp_path / "g.bed")


def test_summary_statistics_never_keep_the_first_repeat():
    table = pd.DataFrame({"trait": ["a", "b"], "variant_id": "rs1", "beta": [1.96, 0], "se": 1})
    stats = SummaryStats(table=table)
    assert stats.for_trait("a").by_variant().loc["rs1", "pvalue"] == pytest.approx(0.05, abs=1e-4)
    assert "pvalue" not in table
    with pytest.raises(InputError, match="'rs1'.*for_trait"):
        stats.by_variant()
