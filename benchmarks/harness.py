"""Shared by the side-by-side runs and the calibrations, which write benchmarks/results/."""

import gzip
import json
import os
import platform
import re
import subprocess
import sys
import time
import tracemalloc
import warnings
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from genestats.core import GenestatsWarning
from genestats.core.atomic import write_text
from genestats.core.plain import to_plain

RESULTS = Path(__file__).parent / "results"
_ENVIRONMENT = {
    **{f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")},
    "POLARS_MAX_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "",  # without cached bytecode, imports take three times as long
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
}


def reference_dir():
    if "GENESTATS_DATA_DIR" not in os.environ:
        sys.exit("Set GENESTATS_DATA_DIR to the folder that holds reference/.")
    return Path(os.environ["GENESTATS_DATA_DIR"]) / "reference"


def unpacked(name, folder):
    """Copy a folder of reference files, without their gzip, as PLINK needs them."""
    for path in (reference_dir() / name).iterdir():
        if path.suffix == ".gz":
            Path(folder, path.stem).write_bytes(gzip.decompress(path.read_bytes()))
        elif path.is_file():
            Path(folder, path.name).write_bytes(path.read_bytes())
    return Path(folder)


def one_thread():
    """Hold BLAS and the kernels to one thread, and silence findings, for the rest of the run."""
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the limit reaches it)

    threadpool_limits(1)
    numba.set_num_threads(1)
    warnings.simplefilter("ignore", GenestatsWarning)


def cpu_seconds(function, repeats=3, warm_up=True):
    """Return the least CPU time of several calls, and the result."""
    if warm_up:
        function()
    times = []
    for _ in range(repeats):
        started = time.process_time()
        result = function()
        times.append(time.process_time() - started)
    return min(times), result


def peak_bytes(function):
    """Return the most memory that a call holds at once, kernels' arrays included."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run_r(code, folder):
    """Run R in a folder. Its last line of output is JSON; cpu(expr) gives CPU seconds."""
    prelude = "cpu <- function(expr) sum(system.time(expr)[1:2])\n"
    return _run([os.environ.get("GENESTATS_RSCRIPT", "Rscript")], "peer.R", prelude + code, folder)


def run_python(code, folder, environment="GENESTATS_PEER_PYTHON"):
    """Run Python in a peer's own environment. Its last line of output is JSON."""
    return _run([os.environ.get(environment, sys.executable)], "peer.py", code, folder)


def _run(command, name, code, folder):
    Path(folder, name).write_text(code)
    done = subprocess.run(
        [*command, name], cwd=folder, env=os.environ | _ENVIRONMENT, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"The peer failed:\n{done.stderr[-3000:]}")
    return json.loads(done.stdout.strip().splitlines()[-1])


class Usage(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def run_program(command, folder):
    """Run a program on one thread, and return its CPU time, peak memory and output."""
    # A child's peak starts from its parent's, so a small process in between does the measuring.
    timer = (
        "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:]);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print('\\n', used.ru_utime + used.ru_stime, used.ru_maxrss / 1e6); sys.exit(status)"
    )
    done = subprocess.run(
        [sys.executable, "-c", timer, *map(str, command)],
        cwd=folder,
        env=os.environ | _ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout[-1500:]}{done.stderr[-3000:]}")
    output, _, used = done.stdout.rstrip().rpartition("\n")
    return Usage(*map(float, used.split()), output)


def run_job(job, folder, warm_up=""):
    """Time our own Python in a process of its own, after its imports and a small `warm_up`."""
    code = (
        "import time, warnings, numpy as np, pandas as pd, pyarrow, genestats as gs\n"
        f"warnings.simplefilter('ignore'); pyarrow.set_cpu_count(1)\n{warm_up}\n"
        f"started = time.process_time()\n{job}\nprint(time.process_time() - started)"
    )
    used = run_program([sys.executable, "-c", code], folder)
    output, _, seconds = used.output.rstrip().rpartition("\n")
    return Usage(float(seconds), used.gigabytes, output)


def race(work, peer, ours, theirs, target, agreement):
    """One row of the speed page. `agreement` says how the two answers compared."""
    row = {"work": work, "peer": peer, "ours_s": ours, "peer_s": theirs, "ratio": theirs / ours}
    return row | {"target": target, "agreement": agreement}


def figure(what, value, target=""):
    """One row for a figure that is not a race, such as peak memory. All three are text."""
    return {"what": what, "value": value, "target": target}


def accuracy(setting, method, estimate, truth, lower=None, upper=None, pvalue=None):
    """One row of the calibration page, from arrays with a value per simulation.

    The rejection rate is the share of p-values under 0.05: give them where the null is true.
    """
    estimate = np.asarray(estimate, float)
    known = np.isfinite(estimate)
    row = {"setting": setting, "method": method, "runs": len(estimate)}
    row |= {"failed": int((~known).sum()), "truth": np.mean(truth)}
    row["bias"] = np.mean((estimate - truth)[known])
    if lower is not None:
        row["coverage"] = np.mean(
            ((np.asarray(lower) <= truth) & (truth <= np.asarray(upper)))[known]
        )
    if pvalue is not None:
        row["rejection"] = np.mean(np.asarray(pvalue)[known] < 0.05)
    return row


def publish(page, family, rows, notes=""):
    """Store and print rows for the manual: `page` is "jobs", "speed" or "calibration"."""
    record = to_plain({"machine": _machine(), "notes": " ".join(notes.split()), "rows": rows})
    write_text(RESULTS / page / f"{family}.json", json.dumps(record, indent=1) + "\n")
    for row in record["rows"]:
        print(
            "  ".join(
                f"{k}={v:.4g}" if isinstance(v, float) else f"{k}={v}" for k, v in row.items()
            )
        )


def _machine():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores"
