"""Scoring 1,000 lists, beside the assaybench package."""

import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import cpu_seconds, one_thread, publish, race, reference_dir, run_python
from genestats import ranking

N_LISTS, N_FOR_PEER = 1000, 200
PEER = """
import json, time
from assaybench.benchmark.metrics import RankingMetrics
work = json.load(open("work.json"))
groups = ["ndcg", "adjusted_ndcg", "precision", "recall", "fdr", "mrr"]
metrics = RankingMetrics(k_values=[100], metric_groups=groups, use_gene_mapper=False)
started = time.process_time()
results = [metrics.evaluate(genes, *work["screens"][screen]) for screen, genes in work["lists"]]
seconds = time.process_time() - started
values = [[r[f"{name}@100"] for name in ("adjusted_ndcg", "precision", "fdr")] for r in results]
print(json.dumps({"seconds": seconds, "values": values}))
"""


def main():
    one_thread()
    folder, rng = reference_dir() / "ranking", np.random.default_rng(0)
    columns = {"1140": "relevance", "1953": "signed_relevance", "1954": "signed_relevance"}
    screens = {
        name: ranking.read_relevance(
            folder / f"screen_{name}.tsv.gz", columns={"relevance": column}
        ).screens[name]
        for name, column in columns.items()
    }
    lists = []
    for name in rng.choice(list(screens), N_LISTS).tolist():
        noisy = screens[name].abs() + rng.normal(0, rng.uniform(0.2, 1), len(screens[name]))
        lists.append((name, rng.permutation([*noisy.nlargest(95).index, *"VWXYZ"]).tolist()))
    predictions = {number: {name: genes} for number, (name, genes) in enumerate(lists)}

    def fresh():
        """Copy the genes, so that no run finds its screens prepared by the one before."""
        return {
            name: values.set_axis(values.index.copy(deep=True)) for name, values in screens.items()
        }

    def one_by_one():
        relevance = fresh()
        return [ranking.adjusted_ndcg(genes, relevance[name]) for name, genes in lists]

    batch_seconds, scores = cpu_seconds(lambda: ranking.score_lists(predictions, fresh()))
    single_seconds, single = cpu_seconds(one_by_one)
    with tempfile.TemporaryDirectory() as scratch:
        plain = {name: [values.index.tolist(), values.tolist()] for name, values in screens.items()}
        Path(scratch, "work.json").write_text(
            json.dumps({"screens": plain, "lists": lists[:N_FOR_PEER]})
        )
        peer = run_python(PEER, scratch)
    ours = scores.table.droplevel("screen").sort_index()[
        ["adjusted_ndcg", "precision", "directional_fdr"]
    ]
    theirs, peer_seconds = np.array(peer["values"]), peer["seconds"] * N_LISTS / N_FOR_PEER
    runs = [
        (
            "Six metrics of 1,000 lists, score_lists",
            batch_seconds,
            50,
            ours.to_numpy()[:N_FOR_PEER] - theirs,
        ),
        (
            "AnDCG of the same lists, a call for each",
            single_seconds,
            None,
            single[:N_FOR_PEER] - theirs[:, 0],
        ),
    ]
    rows = [
        race(
            work,
            "assaybench 0.2.1",
            seconds,
            peer_seconds,
            target,
            f"within {np.abs(gap).max():.0e}",
        )
        for work, seconds, target, gap in runs
    ]
    notes = """
        Lists of 100 genes against three genome-wide screens, with symbol mapping off. The peer's
        AUROC is switched off; it always adds hit-scaled copies of its two nDCG metrics. It scores
        each list on its own, so its time is that of the first 200, times five.
    """
    publish("speed", "ranking", rows, notes)


if __name__ == "__main__":
    main()
