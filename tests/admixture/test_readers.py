import json

import numpy as np
import pandas as pd
import pytest

from genestats import admixture
from genestats.core import GenestatsError, InputError

MSP = """#Subpopulation order/codes: AFR=0\tEUR=1
#chm\tspos\tepos\tsgpos\tegpos\tn snps\t007.0\t007.1
1\t100\t200\t5.0\t20.0\t9\t0\t1
1\t200\t300\t20.0\t40.0\t9\t0\t0
1\t300\t400\t40.0\t60.0\t9\t1\t0
1\t500\t600\t80.0\t90.0\t9\t1\t0
"""
VCF = """##fileformat=VCFv4.2
##ANCESTRY=<AFR=0,EUR=1>
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tS
1\t10000000\t.\tA\tC\t.\t.\t.\tGT:AN1:AN2\t0|0:0:1
1\t30000000\t.\tA\tC\t.\t.\t.\tGT:AN1:AN2\t0|1:1:1
1\t50000000\t.\tA\tC\t.\t.\t.\tGT:AN1:AN2\t0|1:1:1
"""
BED = "1\t0\t9\tAFR\t0\t30\n1\t10\t19\tAFR\t30.1\t50\n"
BED += "1\t20\t29\tUNKNOWN\t50\t70\n1\t30\t39\tEUR\t70\t90\n"
TABLE = "chrom,hap,start_cm,end_cm,anc\n1,h1,0,40,A\n1,h1,40,90,B\n1,h2,0,30,B\n1,h2,33,90,A\n"
FILES = {"x.msp.tsv": MSP, "x.anc.vcf": VCF, "S_A.bed": BED, "x.csv": TABLE}
MAP = pd.DataFrame({"chrom": 1, "bp": [0, 1e8], "cM": [0, 100]})


def read(tmp_path, name, text=None, **options):
    (tmp_path / name).write_text(FILES[name] if text is None else text)
    return admixture.read_tracts(tmp_path / name, **options)


def rows(tracts):
    return list(
        tracts.frame[["haplotype", "start_cm", "end_cm", "ancestry"]].itertuples(False, None)
    )


def test_rfmix_windows_merge_and_uncovered_positions_stay_uncalled(tmp_path):
    tracts = read(tmp_path, "x.msp.tsv")
    assert tracts.samples == ["007"]
    assert rows(tracts)[:3] == [("0", 5, 40, "AFR"), ("0", 40, 60, "EUR"), ("0", 80, 90, "EUR")]


def test_rfmix_as_a_spreadsheet_saves_it(tmp_path):
    saved = MSP.replace("\t", ";").replace(".0;", ",0;").replace("007,0", "007.0").upper()
    assert rows(read(tmp_path, "x.msp.tsv", saved)) == rows(read(tmp_path, "x.msp.tsv"))


def test_flare_switches_midway_between_markers(tmp_path):
    tracts = read(tmp_path, "x.anc.vcf", genetic_map=MAP)
    assert rows(tracts) == [("1", 10, 20, "AFR"), ("1", 20, 50, "EUR"), ("2", 10, 50, "EUR")]
    with pytest.raises(InputError, match="give a genetic map"):
        read(tmp_path, "x.anc.vcf")


def test_bed_names_its_haplotype(tmp_path):
    assert rows(read(tmp_path, "S_A.bed")) == [("A", 0, 50, "AFR"), ("A", 70, 90, "EUR")]


def test_real_files(reference):
    folder = reference / "admixture" / "formats"
    known = json.loads((folder.parent / "expected.json").read_text())["formats"]
    rfmix = admixture.read_tracts(folder / "Bedouin3_chr2.msp.tsv")
    counts = rfmix.frame.groupby("haplotype", observed=True).size()
    assert counts.tolist() == list(known["rfmix"]["tracts_per_haplotype"].values())
    assert rfmix.lengths_cm["2"] == known["rfmix"]["span_cm"][1]
    windows = admixture.read_tracts(folder / "NA19700_A.bed.gz")
    assert len(windows.frame) == known["NA19700_A_tracts_after_merging"]
    beds = admixture.read_tracts(sorted(folder.glob("HG*.bed")))
    table = admixture.read_tracts(folder.parent / "pur_tracts.csv.gz").select("HG00551")
    assert rows(beds) == rows(table)
    flare = admixture.read_tracts(
        folder / "flare_sim.anc.vcf.gz", genetic_map=folder / "flare_sim.map"
    )
    fit = admixture.fit(flare, method="switches", n_bootstrap=0)
    assert fit.groups["switches"].item() == known["flare"]["called_switches"]
    assert fit.estimate["fraction_A"] == pytest.approx(
        known["flare"]["called_fraction_A"], abs=0.01
    )


@pytest.mark.parametrize(
    ("names", "scale"),
    [
        (("start_morgan", "end_morgan"), 0.01),
        (("start", "stop"), 0.01),
        (("from_bp", "to_bp"), 1e6),
    ],
)
def test_units_and_row_order_do_not_matter(names, scale, tmp_path):
    clean, table = read(tmp_path, "x.csv"), pd.read_csv(tmp_path / "x.csv")
    table[list(names)] = np.c_[table.pop("start_cm"), table.pop("end_cm")] * scale
    pd.testing.assert_frame_equal(
        admixture.read_tracts(table[::-1], genetic_map=MAP).frame, clean.frame
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("40,90,B", "35,90,B", "overlap on chromosome 1 .* haplotype 'h1'"),
        ("40,90,B", "90,40,B", "data row 2: the tract 90 to 40 is reversed"),
        ("_cm", "_morgan", "labelled Morgans but reaches 90.*look like centimorgans"),
        ("1,h2", "2,h2", "map has no chromosome '2'"),
        ("33,90", "33,190", "map gives it 100 cM"),
    ],
)
def test_bad_tables(old, new, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, "x.csv", TABLE.replace(old, new), genetic_map=MAP)


def test_a_wrong_unit_can_be_overruled(tmp_path):
    tracts = read(tmp_path, "x.csv", TABLE.replace("_cm", "_morgan"), unit="cm")
    assert rows(tracts) == rows(read(tmp_path, "x.csv"))


@pytest.mark.parametrize("name", FILES)
def test_damaged_files_raise_only_our_errors(name, tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(40):
        text = list(FILES[name])
        for at in rng.integers(len(text), size=2):
            text[at] = rng.choice([*'\t\n",:-019.x# ', "", "inf"])
        try:
            admixture.fit(read(tmp_path, name, "".join(text), genetic_map=MAP), n_bootstrap=5)
        except GenestatsError:
            refused += 1
    assert 0 < refused < 40
