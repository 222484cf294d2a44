"""What the solvers make of defects that they were not told of, and of clean studies."""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

import genestats as gs
from benchmarks import harness
from benchmarks.calibration.defects import DEFECTS
from genestats.solvers.registry import RELEASED_IDS


def doubts(solution):
    return Counter(finding.code for finding in solution.findings if finding.doubtful)


def outcome(case, example, stem, damage, usual):
    with tempfile.TemporaryDirectory() as folder:
        for path in (example / "data_files").iterdir():
            shutil.copyfile(path, Path(folder, path.name))
        (path,) = Path(folder).glob(f"{stem}.*")
        separator = "," if ".csv" in path.name else "\t"
        table = pd.read_csv(path, sep=separator)
        try:
            damage(table, np.random.default_rng(0))
        except (KeyError, NameError):  # this example has another layout
            return None
        table.to_csv(path, sep=separator, index=False)
        try:
            solution = gs.solve(case, folder)
        except gs.GenestatsError:
            return "refused"
    if gs.solvers.grade(solution, example / "eval_config.json").passed:
        return "right"
    return "flagged" if doubts(solution) - usual else "silently wrong"


def defects():
    total = Counter()
    for case, own in DEFECTS.items():
        examples = sorted(
            (harness.reference_dir().parent / "cases" / RELEASED_IDS[case]).glob("ex*")
        )
        usual = [doubts(gs.solve(case, example)) for example in examples]
        for name, stem, damage in own:
            seen = Counter()
            for example, before in zip(examples, usual, strict=True):
                if found := outcome(case, example, stem, damage, before):
                    seen[found] += 1
            total += seen
            yield harness.figure(f"{case}: {name}", summary(seen))
    yield harness.figure("All defects", summary(total), "at most 10% silently wrong")


def summary(seen):
    return ", ".join(f"{n} {kind}" for kind, n in sorted(seen.items()))


def clean(seeds):
    for case in DEFECTS:
        passed, alarms = 0, []
        for seed in seeds:
            with tempfile.TemporaryDirectory() as folder:
                solution = gs.solve(case, gs.solvers.simulate(case, folder, seed=seed))
                passed += gs.solvers.grade(solution, Path(folder, "eval_config.json")).passed
            alarms += [[f.message for f in solution.findings if f.doubtful]]
        print(*(f"{case}: {own[0]}\n" for own in alarms if own), file=sys.stderr, end="")
        value = f"{passed} pass, {sum(map(bool, alarms))} warn"
        yield harness.figure(f"{case}: {len(seeds)} sound look-alikes", value, "97% pass, 5% warn")


def main():
    harness.one_thread()
    notes = """Each defect is applied to those of a case's three examples that have its columns. A
    run is right if it passes the case's grading, and flagged if it fails with a warning that the
    sound example lacks. The defects were written before the detectors, whose limits were set on
    sound look-alikes of other seeds."""
    harness.publish("calibration", "studies", [*defects(), *clean(range(5000, 5100))], notes)


if __name__ == "__main__":
    main()
