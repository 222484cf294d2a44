"""genestats.qtl beside R/qtl2: ``python -m benchmarks.peers.qtl``."""

import json
import tempfile
import time
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pandas as pd

from benchmarks.harness import cpu_seconds, figure, one_thread, peak_bytes, publish, race, run_r
from genestats import qtl
from genestats.qtl.hmm.designs import get_design

PEER = "R/qtl2"
PEER_CHROMOSOMES, PEER_PERMUTATIONS = 4, 5
SMALL_DESIGNS = ["bc", "f2", "dh", "riself", "risib", "riself4", "risib4", "riself8", "risib8"]
SMALL_DESIGNS += ["magic19", "genril5", "do", "haploid", "dh6", "riself16", "ail", "genail4", "hs"]
SMALL_DESIGNS += ["dof1", "hsf1"]
LOAD = """
suppressMessages(library(qtl2))
save <- function(x, name) writeBin(as.numeric(x), name)
show <- function(...) cat(jsonlite::toJSON(list(...), auto_unbox = TRUE, digits = NA), "\n")
"""


def export(cross, folder, trait=None):
    """Write a cross in the peer's format."""
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    letters = np.array(["A", "H", "B", "-"])
    control = {"crosstype": cross.design, "geno": "geno.csv", "gmap": "gmap.csv", "sep": ","}
    control |= {"na.strings": ["-"], "genotypes": {"A": 1, "H": 2, "B": 3}}
    if cross.design in ("dh", "haploid", "riself", "risib"):
        control["genotypes"] = {"A": 1, "B": 2}
    for name, calls in {"geno": cross.genotypes, "founder_geno": cross.founders}.items():
        if name == "geno" or len(calls) > 2:
            rows = [["id", *calls.columns], *np.c_[calls.index, letters[calls.to_numpy()]]]
            (folder / f"{name}.csv").write_text("".join(",".join(row) + "\n" for row in rows))
            control[name] = f"{name}.csv"
    cross.markers.set_axis(["chr", "pos"], axis=1).to_csv(folder / "gmap.csv")
    tables = {"sex": cross.is_male.map({True: "male", False: "female"})} if cross.x_chrom else {}
    if cross.cross_info.shape[1]:
        tables["cross_info"] = cross.cross_info.add_prefix("c")
    elif cross.design == "riself4":
        tables["cross_info"] = cross.cross_info.assign(a=1, b=2, c=3, d=4)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv")
        control[name] = {"file": f"{name}.csv"}
    if cross.x_chrom:
        control["x_chr"] = cross.x_chrom
        control["sex"] |= {"male": "male", "female": "female"}
    if trait is not None:
        trait.to_csv(folder / "pheno.csv")
        control["pheno"] = "pheno.csv"
    (folder / "cross.json").write_text(json.dumps(control))


def gap(ours, path):
    return np.abs(np.ravel(ours, "F") - np.fromfile(path)).max()


def probabilities(design, n, n_markers, work, target, folder):
    cross = qtl.simulate(design, n=n, n_markers=n_markers, n_chromosomes=20).cross
    export(cross.select(chromosomes=1), folder)
    code = """cross <- read_cross2("cross.json")
    seconds <- cpu(pr <- calc_genoprob(cross, error_prob = 0.002))
    save(pr[[1]], "probs"); show(seconds = seconds)"""
    theirs = run_r(LOAD + code, folder)["seconds"] * 20
    ours, _ = cpu_seconds(lambda: qtl.founder_probs(cross).nbytes, repeats=5)
    first = qtl.founder_probs(cross, lazy=True)["1"]
    agreement = f"probabilities within {gap(first, Path(folder, 'probs')):.0e}"
    peak = peak_bytes(lambda: qtl.founder_probs(cross)) / (20 * first.nbytes)
    return [
        race(work, PEER, ours, theirs, target, agreement),
        figure(f"{work}: peak memory over output", f"{peak:.2f}", "under 1.3"),
        figure(f"{work}: two threads over one, by wall time", thread_gain(cross), "1.7x"),
    ]


def thread_gain(cross):
    if numba.config.NUMBA_NUM_THREADS < 2:
        return "not measured on one core"
    seconds = {1: [], 2: []}
    for threads in [1, 2] * 5:
        numba.set_num_threads(threads)
        started = time.perf_counter()
        probs = qtl.founder_probs(cross)
        seconds[threads].append(time.perf_counter() - started)
        del probs
    numba.set_num_threads(1)
    return f"{min(seconds[1]) / min(seconds[2]):.2f}x"


def scans(folder):
    simulated = qtl.simulate("risib8", n=500, n_markers=5000, n_chromosomes=20)
    rng = np.random.default_rng(0)
    loci = rng.choice(simulated.cross.markers.index, 30)
    trait = sum(simulated.genetic_value(locus, rng.normal(0, 0.2, 8)) for locus in loci)
    trait += rng.normal(size=500)
    timed = simulated.cross.select(chromosomes=range(1, PEER_CHROMOSOMES + 1))
    export(timed, folder, trait)
    code = f"""cross <- read_cross2("cross.json")
    pr <- calc_genoprob(cross, error_prob = 0.002)
    kinship <- cpu(loco <- calc_kinship(pr, "loco")); save(loco[[1]], "kinship")
    overall <- Reduce(`+`, loco) / length(loco)
    scan <- min(replicate(3, cpu(save(scan1(pr, cross$pheno, loco), "loco"))))
    one <- min(replicate(3, cpu(save(scan1(pr, cross$pheno, overall), "overall"))))
    once <- min(replicate(3, cpu(est_herit(cross$pheno, overall))))
    few <- cpu(scan1perm(pr, cross$pheno, loco, n_perm = 1))
    more <- cpu(scan1perm(pr, cross$pheno, loco, n_perm = 1 + {PEER_PERMUTATIONS}))
    times <- 20 / length(loco)
    show(kinship = kinship * times, loco = scan * times, overall = once + (one - once) * times,
         permutations = (few + (more - few) * 999 / {PEER_PERMUTATIONS}) * times)"""
    theirs = run_r(LOAD + code, folder)
    probs, part = qtl.founder_probs(simulated.cross), qtl.founder_probs(timed)
    ours, loco = cpu_seconds(lambda: qtl.kinship(probs, loco=True))
    agreement = f"within {gap(qtl.kinship(part, loco=True)['1'], Path(folder, 'kinship')):.0e}"
    work = "Leave-one-out kinship, 500 x 5,000"
    rows = [race(work, PEER, ours, theirs["kinship"], 30, agreement)]
    for key, name in {"loco": "leave-one-out", "overall": "overall"}.items():
        kinship = loco if key == "loco" else qtl.kinship(probs)
        ours, _ = cpu_seconds(partial(qtl.scan, probs, trait, kinship=kinship))
        lod = qtl.scan(part, trait, kinship=qtl.kinship(part, loco=key == "loco")).lod
        work = f"Mixed-model scan, 500 x 5,000, {name} kinship"
        agreement = f"LOD within {gap(lod, Path(folder, key)):.0e}"
        rows.append(race(work, PEER, ours, theirs[key], 3, agreement))
    ours, _ = cpu_seconds(lambda: qtl.permute(probs, trait, kinship=loco), 2, warm_up=False)
    agreement = "another scheme: see the calibration page"
    work = "1,000 mixed-model permutations, 500 x 5,000"
    rows.append(race(work, PEER, ours, theirs["permutations"], 100, agreement))
    lazy = qtl.founder_probs(simulated.cross, lazy=True)
    peak = peak_bytes(lambda: qtl.scan(lazy, trait, kinship=loco)) / probs.nbytes
    return [*rows, figure("Lazy scan: peak memory over all probabilities", f"{peak:.2f}")]


def other_models(folder):
    """Binary and interaction scans, in an F2 and in 8-way lines."""
    rows, rng = [], np.random.default_rng(1)
    for design in ("f2", "risib8"):
        cross = qtl.simulate(design, n=500, n_markers=2000, n_chromosomes=8).cross
        data = pd.DataFrame(rng.random((500, 2)) < 0.4, cross.ids, ["y", "diet"]).astype(float)
        export(cross, Path(folder, design), data.assign(z=rng.normal(size=500)))
        data = pd.read_csv(Path(folder, design, "pheno.csv"), index_col=0)
        code = """cross <- read_cross2("cross.json"); p <- cross$pheno; diet <- p[, 2, drop = FALSE]
        pr <- calc_genoprob(cross, error_prob = 0.002)
        show(Binary = cpu(save(scan1(pr, p[, 1], addcovar = diet, model = "binary"), "Binary")),
             Interaction = cpu(save(scan1(pr, p[, 3], intcovar = diet), "Interaction")))"""
        theirs, probs = run_r(LOAD + code, Path(folder, design)), qtl.founder_probs(cross)
        options = {"Binary": {"family": "binomial"}, "Interaction": {"interactive": data["diet"]}}
        for (name, option), trait in zip(options.items(), "yz", strict=True):
            ours, found = cpu_seconds(
                partial(qtl.scan, probs, data[trait], covariates=data["diet"], **option)
            )
            agreement = f"LOD within {gap(found.lod, Path(folder, design, name)):.0e}"
            rows.append(
                race(f"{name} scan, {design}, 500 x 2,000", PEER, ours, theirs[name], 5, agreement)
            )
    return rows


def many_traits(folder):
    simulated = qtl.simulate("risib8", n=300, n_markers=2000, n_chromosomes=8)
    probs, rng = qtl.founder_probs(simulated.cross), np.random.default_rng(2)
    kinship = qtl.kinship(probs, loco=True)
    genetic = np.linalg.cholesky(2 * qtl.kinship(probs)) @ rng.normal(size=(300, 1000))
    traits = pd.DataFrame(genetic * rng.random(1000) + rng.normal(size=(300, 1000)), probs.ids)
    export(simulated.cross, folder, traits.iloc[:, :20].add_prefix("t"))
    code = """cross <- read_cross2("cross.json"); pr <- calc_genoprob(cross, error_prob = 0.002)
    loco <- calc_kinship(pr, "loco"); one <- cpu(scan1(pr, cross$pheno[, 1], loco))
    show(seconds = one + (cpu(save(scan1(pr, cross$pheno, loco), "many")) - one) * 999 / 19)"""
    theirs = run_r(LOAD + code, folder)["seconds"]
    ours, found = cpu_seconds(lambda: qtl.scan(probs, traits, kinship=kinship), 1)
    agreement = f"LOD within {gap(found.lod.iloc[:, :20], Path(folder, 'many')):.0e}"
    rows = [
        race("Mixed-model scan of 1,000 traits, 300 x 2,000", PEER, ours, theirs, 10, agreement)
    ]
    plain = cpu_seconds(lambda: qtl.scan(probs, traits), 1)[0]
    for share in (0.02, 0.05):
        gaps = traits.mask(rng.random(traits.shape) < share)
        for name, related, base in (("with", kinship, ours), ("without", None, plain)):
            seconds = cpu_seconds(partial(qtl.scan, probs, gaps, kinship=related), 1, False)[0]
            what = f"Time with {share:.0%} of values missing over none, {name} kinship"
            rows.append(figure(what, f"{seconds / base:.1f}", "under 3"))
    return rows


def every_design(folder):
    """Compare probabilities in small crosses, with the X where there is one."""
    crosses = {}
    for design in SMALL_DESIGNS:
        with_x = get_design(design).x is not None
        options = {"n": 20, "n_markers": 60, "n_chromosomes": 2, "error_rate": 0.02}
        crosses[design] = qtl.simulate(design, with_x=with_x, **options).cross
        export(crosses[design], Path(folder, design))
    code = f"""for (design in c({str(SMALL_DESIGNS)[1:-1]})) {{
      cross <- read_cross2(file.path(design, "cross.json"))
      map <- insert_pseudomarkers(cross$gmap, step = 2)
      pr <- calc_genoprob(cross, map, error_prob = 0.01, map_function = "kosambi")
      save(unlist(pr), file.path(design, "probs"))
    }}; show(done = TRUE)"""
    run_r(LOAD + code, folder)
    gaps = []
    for design, cross in crosses.items():
        probs = qtl.founder_probs(cross, error_rate=0.01, map_function="kosambi", step_cm=2)
        parts = [probs[chrom] for chrom in probs.chromosomes]
        if get_design(design).has_tester:  # the peer gives both sexes the same eight states
            parts[-1] = probs.founder_shares("X")
        ours = np.concatenate([part.ravel("F") for part in parts])
        gaps.append(gap(ours, Path(folder, design, "probs")))
    what = f"Probabilities in {len(gaps)} designs: largest difference from {PEER}"
    return [figure(what, f"{max(gaps):.0e}", "1e-8")]


def main():
    one_thread()
    with tempfile.TemporaryDirectory() as folder:
        rows = every_design(folder)
        for design, mating in (("risib8", "sib mating"), ("riself8", "selfing")):
            work = f"8-way RIL by {mating}, 1,000 x 10,000"
            rows += probabilities(design, 1000, 10_000, work, 50, folder)
        rows += probabilities("do", 500, 5000, "Diversity Outbred, 500 x 5,000", 100, folder)
        rows += scans(folder) + other_models(folder) + many_traits(folder)
    notes = f"""Simulated crosses of 20 equal chromosomes; scans are of 8-way RILs. The peer takes
    chromosomes one by one, so its times are scaled from the first one for the HMM, and from the
    first {PEER_CHROMOSOMES} for kinship and scans. Its permutations are scaled from the cost of
    {PEER_PERMUTATIONS} further ones, and its scan of many traits from 20."""
    publish("speed", "qtl", rows, notes)


if __name__ == "__main__":
    main()
