import numpy as np
import pandas as pd
import pytest

from genestats.core import GenestatsError, InputError
from genestats.genetics import read_genetic_map

MAPS = {
    "plink": "1 a 0 1000000\n1 b 20 2000000\n1 c 50 5000000\n",
    "rfmix": "chr1\t1000000\t0\nchr1\t2000000\t20\nchr1\t5000000\t50\n",
    "hapmap": "Chromosome\tPosition(bp)\tRate(cM/Mb)\tMap(cM)\n"
    "chr1\t1000000\t20\t0\nchr1\t2000000\t10\t20\nchr1\t5000000\t0\t50\n",
    "eagle": "chr position COMBINED_rate(cM/Mb) Genetic_Map(cM)\n"
    "1 5000000 0 50\n1 1000000 20 0\n1 2000000 10 20\n",
    "morgans": "pos;chr;morgans\n1000000;1;0\n2000000;1;0,2\n5000000;1;0,5\n",
}


@pytest.mark.parametrize("text", MAPS.values(), ids=MAPS)
def test_dialects(text, tmp_path):
    (tmp_path / "map.txt").write_text(text)
    genetic_map = read_genetic_map(tmp_path / "map.txt")
    assert genetic_map.lengths_cm.to_dict() == {"1": 50}
    np.testing.assert_allclose(genetic_map.to_cm("chr1", [1.5e6, 3e6, 9e6]), [10, 30, np.nan])
    assert genetic_map.to_cm(["1", "1"], [0, 9e6], outside="clamp").tolist() == [0, 50]
    with pytest.raises(InputError, match="no chromosome '2'"):
        genetic_map.to_cm("2", 1e6)


@pytest.mark.parametrize(
    "table",
    [
        {"chrom": [1, 2], "length_morgan": [3, 2.5]},
        {"chromosome": ["chr2", "chr1"], "lengthCM": [250, 300], "n_markers": [900, 800]},
        {"name": ["chr1", "chr2"], "start_morgan": 0, "end_morgan": [3, 2.5]},
        {"chr": [1, 2], "length_bp": [2e8, 1e8], "genetic_length": [3, 2.5]},
        {"chr": [1, 2], "length_cM": [300, 250], "length_M": [3, 2.5]},
        {"chr": [1, 2], "cM": [300, 250]},
        {"chr": [1, 1, 2, 2], "pos_morgan": [0, 3, 0, 2.5]},
        {"chr1": [3], "chr2": [2.5]},
    ],
)
def test_tables_of_lengths(table):
    assert read_genetic_map(pd.DataFrame(table)).lengths_cm.to_dict() == {"1": 300, "2": 250}


def test_a_file_of_one_unnamed_chromosome():
    table = pd.DataFrame({"position": [1e6, 2e6], "Genetic_Map(cM)": [0, 30]})
    assert read_genetic_map(table, chrom="chr7").to_cm("7", 1.5e6) == 15


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"chr": [1], "length_morgan": [250]}, "look like centimorgans"),
        ({"chr": 1, "bp": [1e6, 2e6, 3e6], "cM": [0, 30, 20]}, "falls at 3,000,000"),
        ({"chr": [1], "length_bp": [2e8]}, "no column fits"),
        ({"chr": [1], "male_cM": [200], "female_cM": [300]}, "all fit"),
    ],
)
def test_bad_maps(table, message):
    with pytest.raises(InputError, match=message):
        read_genetic_map(pd.DataFrame(table))


def test_damaged_maps_raise_only_our_errors(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for text in list(MAPS.values()) * 25:
        text = list(text)
        for at in rng.integers(len(text), size=3):
            text[at] = rng.choice([*'\t\n"-01.x ', "", "inf"])
        (tmp_path / "map.txt").write_text("".join(text))
        try:
            read_genetic_map(tmp_path / "map.txt").to_cm("1", 2e6)
        except GenestatsError:
            refused += 1
    assert 0 < refused < 125
