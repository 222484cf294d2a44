"""The families' readers, on what other programs write."""

import numpy as np
import pandas as pd
import pytest

import genestats as gs
from genestats.core import GenestatsError, GenestatsWarning


def tabs(path, *rows):
    path.write_text("".join(row.replace(" ", "\t").replace("~", " ") + "\n" for row in rows))
    return path


@pytest.mark.parametrize(
    "cells", ["GT:RD:AD 0/1:12:8 0/1:3:27", "GT:AD 0/1:12,8 0/1:3,27"], ids=["varscan", "gatk"]
)
def test_pool_depths(tmp_path, cells):
    head = "##fileformat=VCFv4.1", "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT early late"
    path = tabs(tmp_path / "p.vcf", *head, f"3R 77 . C T . . . {cells}")
    dates = pd.DataFrame({"sample": ["early", "late"], "generation": [0, 15]})
    series = gs.selection.read_vcf(path, dates, calls="reads")
    assert (series.counts.tolist(), series.totals.tolist()) == ([[8], [27]], [[20], [30]])


def test_a_dash_in_a_sync_file_is_a_pool_without_reads(tmp_path):
    path = tabs(tmp_path / "p.sync", "3R 7 C - 0:4:16:0:0:0 0:9:21:0:0:0")
    assert gs.selection.read_sync(path, [0, 5, 9]).totals.ravel().tolist() == [0, 20, 30]


def test_commas_in_counts_group_thousands(tmp_path):
    path = tabs(tmp_path / "c.tsv", "generation count total", "0 2,500 10,000", "8 700 10,000")
    assert gs.selection.read_counts(path).counts.ravel().tolist() == [2500, 700]


@pytest.mark.parametrize("unknown", ["0", "-9", "."])
def test_founders_of_a_ped_file(tmp_path, unknown):
    rows = (f"K {who} {unknown} {unknown} {sex} 1" for who, sex in (("pa", 1), ("ma", 2)))
    people = gs.carrier.read_pedigree(tabs(tmp_path / "k.ped", *rows, "K kid pa ma 2 2")).people
    assert sorted(people.index) == ["kid", "ma", "pa"]


def test_parents_are_looked_up_within_a_family(tmp_path):
    rows = "K 1 0 0 1 1", "K 2 0 0 2 1", "K 3 1 2 2 2", "L 8 0 0 2 1", "L 9 1 8 1 1"
    assert gs.carrier.read_pedigree(tabs(tmp_path / "k.ped", *rows)).people["father"].nunique() == 2


def test_affection_can_be_coded_0_and_1(tmp_path):
    path = tabs(tmp_path / "k.ped", "K pa 0 0 1 0", "K ma 0 0 2 0", "K kid pa ma 2 1")
    assert gs.carrier.read_pedigree(path, affected=1).people.loc["kid", "phenotype"] == "affected"


def test_a_percent_sign_in_a_header(tmp_path):
    (tmp_path / "p.csv").write_text("gene,Carrier frequency (%),Detection rate (%)\nA,0.5,95\n")
    assert gs.carrier.panel_risk(tmp_path / "p.csv").prior.item() == pytest.approx(0.005)


def test_rfmix_ancestries_may_hold_spaces_or_be_called_na(tmp_path):
    head = "#Subpopulation~order/codes:~NA=0 South~Asian=1"
    names = "#chm spos epos sgpos egpos n~snps p.0 p.1"
    path = tabs(tmp_path / "q.msp.tsv", head, names, "2 1 900 0 25 70 0 1", "2 900 999 25 60 8 1 1")
    assert sorted(gs.admixture.read_tracts(path).ancestries) == ["NA", "South Asian"]


def test_an_ancestry_spelt_two_ways_is_named(tmp_path):
    rows = (f"3 {10 * k} {10 * k + 10} {a}" for k, a in enumerate(["EAS", "EUR", "EAS", "eur"]))
    with pytest.warns(GenestatsWarning, match="eur"):
        gs.admixture.read_tracts(tabs(tmp_path / "t.tsv", "chrom start_cm end_cm ancestry", *rows))


def test_featurecounts_annotation_is_not_a_donor(tmp_path):
    head = "#~Program:featureCounts", "Geneid Chr Start End Strand Length x.bam y.bam"
    path = tabs(tmp_path / "f.txt", *head, "A 5;5 1;90 50;99 +;+ 60 7 9", "B 6 1 30 - 30 0 2")
    assert gs.eqtl.read_expression(path)[0].counts.to_numpy().tolist() == [[7, 0], [9, 2]]


def test_barcodes_in_the_header_are_cells(tmp_path):
    path = tabs(tmp_path / "c.tsv", "gene TTTGTCATCTTGCAAG-1 TTTGTCAGTTACGACT-1", "A 4 1", "B 6 2")
    assert gs.ambient.read_counts(path).totals.tolist() == [10, 3]


def test_antibody_counts_in_anndata_are_not_rna():
    var = pd.DataFrame({"feature_types": ["Antibody Capture", "Gene Expression"]}, ["CD4_ab", "B"])
    data = pytest.importorskip("anndata").AnnData(np.array([[500.0, 7]]), var=var)
    assert gs.ambient.read_counts(data).totals.tolist() == [7]


def test_a_bedgraph_of_contacts_with_one_based_bins(tmp_path):
    path = tabs(tmp_path / "c.bg2", "c 1 500 c 1 500 9", "c 1 500 c 501 1000 4")
    contacts = gs.hic.read_contacts(path)
    assert contacts.bins["start"].tolist() == [0, 500] and contacts.matrix()[0, 1] == 4


def cross(folder, control, **tables):
    tables = {"geno": "id,p,q 1,A,B 2,B,H 3,A,A", "gmap": "marker,chr,pos p,2,0 q,2,9"} | tables
    for name, rows in tables.items():
        (folder / f"{name}.csv").write_text(rows.replace(" ", "\n"))
        control += f"\n{name}: {name}.csv"
    (folder / "c.yaml").write_text(control)
    return gs.qtl.read_cross(folder / "c.yaml")


def test_qtl2_defaults_for_codes_ids_and_sex(tmp_path):
    tables = {"pheno": "mouse,fat,id 1,5,3 2,6,1 3,7,2", "covar": "id,sex 1,1 2,0 3,1"}
    read = cross(tmp_path, "crosstype: f2\nsex: {covar: sex}", **tables)
    assert read.genotypes["q"].tolist() == [2, 1, 0]
    assert read.phenotypes["fat"][list("123")].tolist() == [5, 6, 7]
    assert list(read.is_male) == [True, False, True]


def test_a_call_that_the_control_file_does_not_list_is_missing(tmp_path):
    read = cross(
        tmp_path, "crosstype: riself\ngenotypes: {A: 1, B: 2}", geno="id,p,q 1,A,B 2,B,Z 3,A,A"
    )
    assert read.genotypes["q"].tolist() == [2, -1, 0]


def test_huge_requests_are_refused_before_any_allocation():
    study = gs.qtl.simulate("do", n=300, n_markers=5, n_chromosomes=1).cross
    with pytest.raises(gs.core.SizeLimitError):
        gs.qtl.founder_probs(study, step_cm=1e-9)
    with pytest.raises(GenestatsError, match="memory"):
        gs.selection.simulate(
            n_loci=10**14, s=0, generations=[0, 5], totals=9, population_size=50, ploidy=1
        )
