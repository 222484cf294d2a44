"""Pass rates of the solvers on fresh look-alikes: ``python -m benchmarks.calibration.solvers``."""

import tempfile
from concurrent.futures import ProcessPoolExecutor

import genestats as gs
from benchmarks.harness import one_thread, publish

FRESH_SEEDS = range(50_000, 50_100)
FEW = 10


def passes(case, folder, **options):
    try:
        verdict = gs.solvers.grade(gs.solve(case, folder, **options), f"{folder}/eval_config.json")
    except gs.GenestatsError:
        return False
    return verdict.passed


def rates(case):
    every_repair = list(gs.solvers.get_case(case).repairs)
    solver, naive, large, clean = 0, 0, 0, 0
    for seed in FRESH_SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            gs.solvers.simulate(case, folder, seed=seed)
            solver += passes(case, folder)
            naive += passes(case, folder, skip=every_repair)
    for seed in FRESH_SEEDS[:FEW]:
        with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
            large += passes(case, gs.solvers.simulate(case, first, seed=seed, scale=10))
            clean += passes(case, gs.solvers.simulate(case, second, seed=seed, traps=False))
    return {
        "Case": f"`{case}`",
        f"Solver, of {len(FRESH_SEEDS)}": solver,
        f"Naive, of {len(FRESH_SEEDS)}": naive,
        f"Ten times the records, of {FEW}": large,
        f"No traps, of {FEW}": clean,
    }


def main():
    with ProcessPoolExecutor(initializer=one_thread) as pool:
        rows = list(pool.map(rates, gs.solvers.cases()))
    notes = f"""Instances passed among simulated look-alikes, not the released GeneBench-Pro files.
    Seeds start at {FRESH_SEEDS[0]:,}. The naive analysis is the same solver with every repair
    skipped. The simulators and the solvers were written together, from the cases' known methods."""
    publish("calibration", "solvers", rows, notes)


if __name__ == "__main__":
    main()
