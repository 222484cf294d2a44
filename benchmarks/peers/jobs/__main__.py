"""Run every job, or those named: ``python -m benchmarks.peers.jobs [NAME ...]``."""

import contextlib
import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks import harness
from benchmarks.peers.jobs import counts, genotypes, tables

JOBS = {job.__name__: job for job in [*genotypes.JOBS, *counts.JOBS, *tables.JOBS]}
NOTES = """Each side is its whole process or processes, from start-up to the written table, with
    compiled code cached. A side that takes under 20 s gets the best of three runs. One to two
    seconds of each of our commands is start-up, which decides the smallest jobs. The scripts in
    NumPy, pandas and polars are written for these files, and check nothing."""


def best(*sides):
    """Run the sides in turn, so that a busy spell of the machine slows both."""
    runs = [[] for _ in sides]
    for _ in range(3):
        for commands, own in zip(sides, runs, strict=True):
            if not own or own[0].seconds < 20:
                own.append(harness.run_program(["bash", "-ec", commands], "."))
    return map(min, runs)


def run(name):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        job = JOBS[name]()
        harness.run_program(["bash", "-ec", job.ours], ".")  # compiles
        ours, theirs = best(job.ours, job.theirs)
        row = harness.race(job.work, job.peer, ours.seconds, theirs.seconds, 1, job.compare())
    return row | {"family": job.family, "ours_gb": ours.gigabytes, "peer_gb": theirs.gigabytes}


def main(*names):
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    path = harness.RESULTS / "jobs" / "all.json"
    rows = (
        {row["job"]: row for row in json.loads(path.read_text())["rows"]} if path.exists() else {}
    )
    for name in names or JOBS:
        rows[name] = {"job": name} | run(name)
        harness.publish("jobs", "all", [rows[name] for name in JOBS if name in rows], NOTES)


main(*sys.argv[1:])
