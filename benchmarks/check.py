"""``make bench-check``: fail on a threefold slowdown or doubled memory.

Each quick benchmark is measured against a NumPy yardstick from the same run, so the stored ratios
carry over between machines. ``--store`` replaces them.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

STORED = Path(__file__).with_name("ratios.json")
SLOWER, LARGER = 3, 2
_SLACK_MB, _LEAST_RATIO = 1, 0.05  # less is noise


def measure():
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "run.json")
        command = [sys.executable, "-m", "pytest", "-q", "-m", "not large", str(STORED.parent)]
        threads = {"OPENBLAS_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
        options = [
            f"--benchmark-json={report}",
            "--benchmark-quiet",
            "--benchmark-timer=time.process_time",
        ]
        subprocess.run(command + options, check=True, env=os.environ | threads)
        runs = json.loads(report.read_text())["benchmarks"]
    yardstick = next(run["stats"]["min"] for run in runs if run["name"] == "test_yardstick")
    return {
        run["fullname"].removeprefix("benchmarks/"): [
            round(run["stats"]["min"] / yardstick, 3),
            run["extra_info"].get("peak_mb", 0),
        ]
        for run in runs
    }


def regressions(found, stored):
    for name, (ratio, memory) in found.items():
        if name not in stored:
            yield f"{name} has no stored ratio: run with --store"
            continue
        if ratio > SLOWER * max(stored[name][0], _LEAST_RATIO):
            yield f"{name} takes {ratio} yardsticks, and took {stored[name][0]}"
        if memory > LARGER * stored[name][1] + _SLACK_MB:
            yield f"{name} holds {memory} MB, and held {stored[name][1]}"


def main():
    found = measure()
    if "--store" in sys.argv:
        lines = (f" {json.dumps(name)}: {json.dumps(values)}" for name, values in found.items())
        STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    sys.exit("\n".join(regressions(found, json.loads(STORED.read_text()))) or 0)


if __name__ == "__main__":
    main()
