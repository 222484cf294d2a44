"""A genome-wide screen from file to ranked genes, beside mageck2 test."""

import gzip
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.harness import (
    cpu_seconds,
    one_thread,
    publish,
    race,
    reference_dir,
    run_python,
)
from genestats import screens

CONTROL, TREATMENT = ["HAP1_T0"], ["HAP1_T18A", "HAP1_T18B", "HAP1_T18C"]
PEER = f"""
import json, os, subprocess, sys
os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
command = "mageck2 test -k counts.tsv -c {",".join(CONTROL)} -t {",".join(TREATMENT)} -n peer"
subprocess.run(command.split(), check=True, capture_output=True)
print(json.dumps(os.times().children_user + os.times().children_system))
"""


def rank(path, method):
    screen = screens.read_counts(path)
    return screens.rank_genes(screen, control=CONTROL, treatment=TREATMENT, method=method).table


def main():
    one_thread()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "counts.tsv")
        path.write_bytes(
            gzip.decompress((reference_dir() / "screens/hap1_counts.tsv.gz").read_bytes())
        )
        default_seconds, default = cpu_seconds(partial(rank, path, "stouffer"))
        same_seconds, same = cpu_seconds(partial(rank, path, "mageck"))
        peer_seconds = run_python(PEER, scratch)
        peer = pd.read_csv(Path(scratch, "peer.gene_summary.txt"), sep="\t", index_col="id")
    gap = (same["depletion_score"] / peer["neg|score"] - 1).abs().max()
    called = peer.index[peer["neg|fdr"] <= 0.05]
    shared = (default["depletion_qvalue"].reindex(called) <= 0.05).sum()
    runs = {
        "default method": (default_seconds, f"calls {shared} of the peer's {len(called)} genes"),
        'method="mageck"': (same_seconds, f"gene scores within {gap:.0e}, relative"),
    }
    rows = [
        race(
            f"71,090 guides from file to genes, {name}",
            "mageck2 0.3.0",
            seconds,
            peer_seconds,
            30,
            agreement,
        )
        for name, (seconds, agreement) in runs.items()
    ]
    notes = "The peer's time is its whole command; ours is without imports."
    publish("speed", "screens", rows, notes)


if __name__ == "__main__":
    main()
