import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from genestats import qtl
from genestats.core import FileFormatError, GenestatsError, GenestatsWarning, InputError

FILES = {
    "cross.yaml": """# an intercross
crosstype: f2
geno: geno.csv
gmap: gmap.csv
pmap: pmap.csv
pheno: pheno.csv
covar: covar.csv
alleles: [S, B]
genotypes: {SS: 1, SB: 2, BB: 3, no: 4}
na.strings: ['-', '-99']
sex: {covar: sex, 0: female, 1: male}
cross_info: {covar: way, there: 0, back: 1}
x_chr: X
""",
    "geno.csv": "# calls, by mouse\nid,x1,b,a\n07,SS,SB,BB\n7,BB,-,SS\nm3,SB,no,SB\n",
    "gmap.csv": "marker,chr,pos\nx1,X,5\nb,chr2,30.5\na,chr2,1.5\n",
    "pmap.csv": "marker,chr,Mbp\na,2,3.25\nb,2,60\nx1,X,11\n",
    "pheno.csv": "mouse,liver,weight\nm3,1.5,-99\n07,2.5,20\n7,,21\n",
    "covar.csv": "id,sex,way\n7,1,there\n07,0,there\nm3,0,back\n",
}


def write(folder, **changes):
    for name, text in FILES.items():
        old, new = changes.get(name.split(".")[0], ("", ""))
        assert old in text
        (folder / name).write_text(text.replace(old, new))
    return folder / "cross.yaml"


def assert_same(one, other, names=("genotypes", "founders", "markers", "phenotypes")):
    for name in names:
        assert_frame_equal(getattr(one, name), getattr(other, name), check_like=name != "markers")


def test_a_control_file_is_joined_by_id_and_sorted_by_position(tmp_path):
    cross = qtl.read_cross(write(tmp_path))
    assert cross.genotypes.to_dict("split") == {
        "index": ["07", "7", "m3"],
        "columns": ["a", "b", "x1"],
        "data": [[2, 1, 0], [0, -1, 2], [1, 3, 1]],
    }
    assert cross.markers.loc["a"].tolist() == ["2", 1.5, 3_250_000]
    np.testing.assert_array_equal(cross.phenotypes, [[2.5, 20], [np.nan, 21], [1.5, np.nan]])
    assert cross.is_male.tolist() == [False, True, False]
    assert cross.cross_info["way"].tolist() == [0, 0, 1]
    assert qtl.founder_probs(cross).states("X") == ["SS", "SB", "BS", "BB", "SY", "BY"]


def test_json_zip_split_transposed_and_spreadsheet_files_are_the_same_cross(tmp_path):
    import yaml

    expected = qtl.read_cross(write(tmp_path))
    control = yaml.load(FILES["cross.yaml"], yaml.BaseLoader)
    control |= {"geno": ["g1.csv", "g2.csv"], "geno_transposed": True, "pheno": ["p1", "p2"]}
    files = FILES | {
        "cross.json": json.dumps(control),
        "g1.csv": "marker,07,7,m3\nb,SB,-,no\na,BB,SS,SB\n",
        "g2.csv": '\ufeff"marker","m3","7","07"\r\n"x1","SB","BB","SS"\r\n\r\n',
        "gmap.csv": "marker;chr;pos\nx1;X;5\nb;2;30,5\na;2;1,5\n",
        "p1": "id\tliver\nm3\t1.5\n07\t2.5\n",
        "p2": "weight,id\n21,7\n20,07\n",
    }
    with zipfile.ZipFile(tmp_path / "cross.zip", "w") as archive:
        for name in set(files) - {"cross.yaml"}:
            archive.writestr(f"study/{name}", files[name])
        archive.writestr("__MACOSX/study/._cross.json", "")
    assert_same(qtl.read_cross(tmp_path / "cross.zip"), expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pheno": ("m3,1.5,-99\n07", "M-3,1.5,-99\nM-07")}, "ids of phenotypes do not match"),
        ({"gmap": ("\nb,chr2,30.5\na,chr2,1.5", "")}, "2 of 3 genotyped markers are missing"),
        ({"gmap": ("30.5", "30500000")}, "look like base pairs"),
        ({"gmap": ("30.5", "far")}, "gmap has the position 'far'"),
        ({"cross": ("type: f2", "type: f3")}, "design 'f3' is not supported"),
        ({"cross": ("type: f2", "type: bc")}, "dominant calls"),
        ({"cross": ("gmap: gmap.csv", "")}, "no genetic map"),
        ({"cross": ("geno.csv", "lost.csv")}, "lost.csv does not exist"),
        ({"cross": ("[S, B]", "[S, B")}, "not valid YAML"),
        ({"geno": ("\n7,", "\n07,")}, "repeat: '07'"),
        ({"covar": ("7,1,", "7,?,")}, "sex has .* at '7'"),
        ({"covar": ("back", "sideways")}, "cross_info has sideways"),
    ],
)
def test_each_fault_has_its_own_message(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        qtl.read_cross(write(tmp_path, **changes))


def test_smaller_faults_are_findings(tmp_path):
    changes = {"gmap": ("b,chr2,30.5\n", ""), "pheno": ("m3", "m 3"), "geno": ("7,BB", "7,SB")}
    with pytest.warns(GenestatsWarning) as caught:
        cross = qtl.read_cross(write(tmp_path, **changes))
    assert cross.findings.get("markers_not_on_map").evidence["markers"] == ["b"]
    assert cross.findings.get("ids_not_genotyped").evidence["ids"] == ["m 3"]
    assert "impossible_calls" in cross.findings and len(caught) == 2


def test_damaged_files_raise_only_our_errors(tmp_path):
    rng = np.random.default_rng(0)
    pieces = ["", ",", "\n", '"', ":", "[", "{", "#", "-", "1e999", "\0", "é", " ", "nan", "*a"]
    outcomes = set()
    for _ in range(80):
        name = rng.choice(list(FILES))
        write(tmp_path)
        text, at = FILES[name], rng.integers(len(FILES[name]))
        piece = pieces[rng.integers(len(pieces))]
        (tmp_path / name).write_text(text[:at] + piece + text[at + rng.choice([0, 1, 4, 999]) :])
        try:
            outcomes.add(type(qtl.founder_probs(qtl.read_cross(tmp_path / "cross.yaml"))))
        except GenestatsError as error:
            outcomes.add(type(error))
    assert outcomes >= {qtl.Probabilities, InputError, FileFormatError}
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(FileFormatError, match="damaged"):
        qtl.read_cross(tmp_path / "cut.zip")


@pytest.fixture(scope="module")
def lines():
    return qtl.simulate("riself4", n=30, n_markers=40, n_chromosomes=2).cross


def rebuild(lines, **changes):
    tables = {"genotypes": lines.genotypes, "markers": lines.markers, "founders": lines.founders}
    return qtl.make_cross(**({"design": "riself4"} | tables | changes))


def test_any_layout_of_the_calls_is_the_same_cross(lines, tmp_path):
    calls, expected = lines.genotypes, rebuild(lines)
    shuffled = calls.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1)
    long = calls.reset_index().melt("id", var_name="snp", value_name="call")
    shuffled.replace({0: "A", 2: "B", -1: "NA"}).assign(sex="f").to_csv(tmp_path / "calls.csv")
    binary = calls.to_numpy().clip(max=1)
    np.savez(tmp_path / "calls.npz", G=binary, who=list(calls.index))
    for layout in [
        shuffled,
        shuffled.T.assign(chr=1).reset_index(),
        calls.where(calls >= 0).reset_index()[::-1],
        long,
        tmp_path / "calls.csv",
        tmp_path / "calls.npz",
        {"x": shuffled.to_numpy().T, "a": list(shuffled.index), "b": list(shuffled.columns)},
    ]:
        assert_same(rebuild(lines, genotypes=layout), expected)
    founders = lines.founders.reset_index().melt("founder").sample(frac=1, random_state=0)
    markers = lines.markers.sample(frac=1, random_state=0)
    assert_same(rebuild(lines, founders=founders, markers=markers), expected)
    assert_frame_equal(expected.genotypes, calls, check_column_type=False)


def test_phenotypes_join_on_an_unsorted_id_column_of_any_name(lines):
    numbered = lines.genotypes.set_axis(range(1, 31))
    traits = pd.DataFrame({"y": np.arange(30) / 2, "plant_id": range(1, 31)})[::-1]
    for table in (traits, traits.reset_index(drop=True), traits.set_index("plant_id")):
        cross = rebuild(lines, genotypes=numbered, phenotypes=table)
        assert cross.phenotypes.to_dict("list") == {"y": list(np.arange(30) / 2)}
    from_zero = lines.genotypes.set_axis(pd.Index(range(29, -1, -1), name="id"))
    cross = rebuild(lines, genotypes=from_zero, phenotypes=pd.Series(np.arange(30) / 2, name="y"))
    assert cross.phenotypes.loc["7", "y"] == 3.5
    strangers = pd.DataFrame({"accession": [f"other{n}" for n in range(30)], "y": 1.5})
    with pytest.raises(InputError, match="do not match"):
        rebuild(lines, phenotypes=strangers)


def test_a_map_in_morgans_is_refused_but_a_short_one_is_not(lines):
    morgans = lines.markers.assign(position_cm=lines.markers["position_cm"] / 100)
    with pytest.raises(InputError, match="look like Morgans"):
        rebuild(lines, markers=morgans)
    assert_same(rebuild(lines, markers=morgans, map_unit="M"), rebuild(lines))
    short = qtl.simulate("riself4", n_markers=40, n_chromosomes=1, length_cm=2).cross
    assert rebuild(short).markers["position_cm"].max() == 2


def test_uninformative_and_untyped_founder_markers_keep_their_labels(lines):
    founders = lines.founders.assign(m1_003=0).drop(columns="m1_007")
    cross = rebuild(lines, founders=founders)
    assert list(cross.founders) == list(cross.genotypes) == list(lines.markers.index)
    assert {"uninformative_markers", "founders_not_typed"} <= set(cross.findings.codes)
    assert np.isfinite(qtl.founder_probs(cross)["1"]).all()


def test_two_founder_calls_are_recoded_to_the_parent_of_origin():
    markers = pd.DataFrame({"marker": list("abc"), "chr": 1, "pos": [0, 20, 40]})
    founders = pd.DataFrame([[0, 2, 2], [2, 0, 2]], ["Col", "Ler"], list("abc"))
    cross = qtl.make_cross([[0, 2, 2], [1, 0, 2]], markers, design="f2", founders=founders)
    assert cross.genotypes.to_numpy().tolist() == [[0, 0, -1], [1, 2, -1]]
    assert qtl.founder_probs(cross).states(1) == ["Col/Col", "Col/Ler", "Ler/Ler"]


def test_what_a_design_needs_is_named(lines):
    on_x = lines.markers.replace({"chrom": {"2": "X"}})
    for changes, message in [
        ({"founders": None}, "needs the founders"),
        ({"design": "risib8"}, "has 8 founders"),
        ({"design": "general"}, "switch_rate"),
        ({"markers": on_x}, "no model of the X"),
        ({"markers": on_x, "design": "risib4"}, "no cross_info.*funnel"),
        ({"markers": on_x, "design": "risib4", "cross_info": np.ones((30, 4))}, r"\[1, 1, 1, 1\]"),
        ({"genotypes": np.zeros((30, 7))}, "40 markers"),
        ({"genotypes": lines.genotypes.add_prefix("rs")}, "No marker of genotypes is on the map"),
    ]:
        with pytest.raises(InputError, match=message):
            rebuild(lines, **changes)
