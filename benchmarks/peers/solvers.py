"""How long each solver takes, first and warm, against importing the dependencies."""

import os
import subprocess
import sys
import tempfile
import time

import genestats as gs
from benchmarks.harness import figure, publish

DEPENDENCIES = (
    "numpy, scipy.stats, pandas, numba, statsmodels.api, sklearn.linear_model, formulaic, "
    "matplotlib.pyplot, typer, rich, jinja2, yaml"
)
POISSON = "import genestats as gs; gs.stats.fit_glm([2, 1, 4], [[1], [1], [1]], family='poisson')"


def seconds(*arguments, repeats=3, **environment):
    # Without cached bytecode the imports take three times as long, which flatters the ratio.
    environment["PYTHONDONTWRITEBYTECODE"] = ""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return min(times)


def main():
    imports, rows = seconds("-c", f"import {DEPENDENCIES}"), []
    for case in gs.solvers.cases():
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
            command = "-m", "genestats", "solve", case, gs.solvers.simulate(case, folder)
            first = seconds(*command, repeats=1, NUMBA_CACHE_DIR=cache)
            warm = seconds(*command, NUMBA_CACHE_DIR=cache)
        rows.append(
            {
                "Case": f"`{case}`",
                "First call (s)": f"{first:.1f}",
                "Warm (s)": f"{warm:.1f}",
                "Warm over imports (target: under 3)": f"{warm / imports:.1f}",
            }
        )
    package = seconds("-c", "import genestats", repeats=5)
    rows.append(figure("Start Python and import the dependencies", f"{imports:.2f} s"))
    rows.append(figure("Start Python and import genestats", f"{package:.3f} s", "under 0.1 s"))
    shown = seconds("-m", "genestats", "gwas", "scan", "--help")
    rows.append(figure("Print a command's help", f"{shown:.3f} s", "under 0.3 s"))
    with tempfile.TemporaryDirectory() as cache:
        first, warm = (seconds("-c", POISSON, repeats=1, NUMBA_CACHE_DIR=cache) for _ in range(2))
    rows.append(figure("Compile for a first Poisson fit", f"{first - warm:.1f} s", "under 5 s"))
    notes = f"""Wall time of `genestats solve` in a new process, on a simulated look-alike. The
    first call compiles into an empty cache. The imports are {DEPENDENCIES}."""
    publish("speed", "solvers", rows, notes)


if __name__ == "__main__":
    main()
