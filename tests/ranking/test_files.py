import io
import json

import numpy as np
import pandas as pd
import pytest

from genestats import ranking
from genestats.core import GenestatsError, GenestatsWarning

LISTS = {"m": {"007": ["TP53", "SEPT2", "MYC"], "8": ["KRAS"]}}
RECORDS = [{"model": "m", "screen": name, "genes": genes} for name, genes in LISTS["m"].items()]
PREDICTIONS = {
    "lines": "\n".join(map(json.dumps, RECORDS)),
    "array": "\ufeff" + json.dumps(RECORDS, indent=1),
    "pasted": "```json\n// lists\n" + json.dumps(LISTS) + "\n```",
    "nested": json.dumps(LISTS),
    "cells": 'model,screen,genes\nm,007,"TP53, 2-Sep, MYC"\nm,8,KRAS\n',
    "spaces": "model\tscreen\tgenes\nm\t007\tTP53 SEPT2 MYC\nm\t8\tKRAS\n",
    "ranks": "model,screen,gene,rank\nm,007,MYC,10\nm,8,KRAS,1\nm,007,TP53,1\nm,007,2-Sep,2\n",
    "scores": "model;screen;gene;score\nm;007;MYC;0,1\nm;8;KRAS;1\nm;007;TP53;2,5\nm;007;SEPT2;2\n",
}
ORCS = (
    "#SCREEN_ID\tIDENTIFIER_ID\tOFFICIAL_SYMBOL\tSCORE.1\tSCORE.2\tSCORE.3\tHIT\n"
    "007\t1\tTP53\t-5.0\t0.02\t-\tYES\n"
    "007\t2\t2-Sep\t3.0\t0.01\t-\tYES\n"
    "007\t3\tMYC\t0.5\t0.7\t-\tNO\n"
    "007\t4\tKRAS\t-0.1\t0.9\t-\tNO\n"
    "8\t1\tKRAS\t9\t0.01\t-\tYES\n"
    "8\t2\tKRAS\t2\t0.5\t-\tNO\n"
    "8\t3\tMYC\t1\t0.9\t-\tNO\n"
)


@pytest.fixture
def write(tmp_path):
    def save(text, name="file.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.mark.parametrize("layout", PREDICTIONS)
def test_every_layout_gives_the_same_lists(layout, write):
    assert ranking.read_predictions(write(PREDICTIONS[layout])).lists == LISTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PREDICTIONS["lines"][:-5], "cut off"),
        ('{"screen": 1, "answer": ["A"]}', "no field for 'gene'"),
        ('{"screen": 1, "genes": ["A"]}\n{"screen": 1, "genes": ["B"]}', "two different lists"),
        ('{"screen": 1, "genes": 5}', "list of symbols"),
        ("screen,gene\n", "no list"),
    ],
)
def test_bad_predictions_are_named(text, cause, write):
    with pytest.raises(GenestatsError, match=cause):
        ranking.read_predictions(write(text))


def test_orcs_scores_become_relevance(write):
    read = ranking.read_relevance(write(ORCS))
    assert read.screens["007"].to_dict() == {"TP53": 1, "SEPT2": 0.75, "MYC": 0, "KRAS": 0}
    assert read.screens["8"].to_dict() == {"KRAS": 1, "MYC": 0}
    assert {"strongest_inferred", "date_symbols", "repeated_genes"} <= set(read.findings.codes)
    by_pvalue = ranking.read_relevance(write(ORCS), columns={"score": "SCORE.2"})
    assert by_pvalue.screens["007"].tolist() == [0.75, 1, 0, 0]
    signed = ranking.read_relevance(write(ORCS), strongest="low", signed=True)
    assert signed.screens["007"].tolist() == [1, -0.75, 0, 0]


def test_a_table_of_hits_needs_its_library(write):
    path = write("\n".join(ORCS.splitlines()[:3]))
    with pytest.warns(GenestatsWarning, match="only hits"):
        ranking.read_relevance(path)
    whole = ranking.read_relevance(path, library=["MYC", "KRAS", "TP53"]).screens["007"]
    assert whole.to_dict() == ranking.read_relevance(write(ORCS)).screens["007"].to_dict()


def test_scores_read_from_the_wrong_end_warn():
    scores = pd.Series({"A": 0.001, "B": 0.5, "C": 0.9, "D": np.nan})
    with pytest.warns(GenestatsWarning, match="weaker scores"):
        ranking.relevance_from_scores(scores, scores < 0.05)
    flags = (scores < 0.05)[::-1]
    np.testing.assert_equal(
        ranking.relevance_from_scores(scores, flags, strongest="low").to_numpy(), [1, 0, 0, np.nan]
    )


@pytest.mark.parametrize("text", [ORCS, *PREDICTIONS.values()], ids=["orcs", *PREDICTIONS])
def test_damaged_files_raise_only_our_errors(text, tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(25):
        data = bytearray(text.encode()[: rng.integers(1, 2 * len(text))])
        for at in rng.integers(len(data), size=2):
            data[at] = rng.choice(list(b'\t\n",:[]{}-1A\xff'))
        (tmp_path / "file").write_bytes(data)
        try:
            (ranking.read_relevance if text is ORCS else ranking.read_predictions)(
                tmp_path / "file"
            )
        except GenestatsError:
            refused += 1
    assert refused


def test_the_command_scores_and_compares(cli, write, tmp_path):
    lists = write(json.dumps(LISTS | {"=base": {"007": ["MYC"], "8": ["MYC"]}}), "lists.json")
    run = cli("ranking", "score", lists, write(ORCS), "-k", 3)
    table = pd.read_csv(io.StringIO(run.out), sep="\t", dtype={"screen": str}, index_col=[0, 1])
    assert table.loc[("007", "m"), ["adjusted_ndcg", "precision"]].tolist() == pytest.approx(
        [1, 2 / 3]
    )
    assert "'=base" in run.out and "note: Restored 1 gene symbol" in run.err
    run = cli(
        "ranking", "score", lists, write(ORCS), "--baseline", "=base", "--plot", tmp_path / "p.svg"
    )
    assert pd.read_csv(io.StringIO(run.out), sep="\t", index_col=0).loc[
        "m", "difference"
    ] == pytest.approx(1)
    assert (tmp_path / "p.svg").exists()


def test_the_command_maps_aliases_and_names_screens_by_file(cli, write):
    screen = write("gene,relevance\nSEPTIN2,1\nMYC,0\n", "screen_007.csv")
    hgnc = write("symbol\tprev_symbol\nSEPTIN2\tSEPT2\n", "hgnc.tsv")
    arguments = "ranking", "score", write(PREDICTIONS["lines"]), screen
    recalls = [
        pd.read_csv(io.StringIO(cli(*arguments, *more).out), sep="\t")["recall"].item()
        for more in ([], ["--hgnc", hgnc])
    ]
    assert recalls == [0, 1]
    run = cli(*arguments, screen)
    assert run.status == 2 and "repeats the screen '007'" in run.err
