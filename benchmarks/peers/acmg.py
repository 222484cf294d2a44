"""The Evidence Repository export, against the stored answers of Scout and ClinGen's calculator."""

import pandas as pd

from benchmarks.harness import cpu_seconds, figure, one_thread, publish, reference_dir
from genestats import acmg

SETTINGS = {
    "points": ({}, "scout_points_class", "Scout's points class"),
    "points, stand-alone not deciding": (
        {"stand_alone_decides": False},
        "scout_points_class",
        "Scout's points class",
    ),
    "acmg2015": ({"rules": "acmg2015"}, "scout_rules", "Scout's rules"),
    "clingen": ({"rules": "clingen"}, "clingen_vci", "ClinGen's calculator"),
}


def main():
    one_thread()
    folder = reference_dir() / "acmg"
    export = folder / "erepo.tsv.gz"
    seconds, result = cpu_seconds(lambda: acmg.classify_table(export), repeats=1, warm_up=False)
    rows = [figure(f"Read and classify {len(result.table):,} records", f"{seconds:.2f} s")]
    peers = pd.read_csv(folder / "expected_erepo.tsv.gz", sep="\t")
    for name, (options, column, peer) in SETTINGS.items():
        result = acmg.classify_table(export, **options)
        same = (result.table["classification"] == peers[column]).sum()
        n, agree = map(result.findings.get("agreement").evidence.get, ("n", "n_agree"))
        value = f"{agree:,} of {n:,} ({agree / n:.2%}) with the panels; {same:,} with {peer}"
        rows.append(figure(f"Classes that agree: {name}", value))
    notes = """The peers are parts of web applications, so their stored answers are compared and
    they are not timed. Records without a met code are left out of the comparisons."""
    publish("speed", "acmg", rows, notes)


if __name__ == "__main__":
    main()
