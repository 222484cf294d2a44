"""Ordinary calls of `selection`."""

import pandas as pd

import genestats as gs
from tests.api.studies import POPULATION, call, columns


def _time_series(s):
    return columns(s.samples, counts="count", totals="total", generations="generation")


def _eigenstrat(s):
    people = s.dated_samples.assign(steppe=lambda t: t.index % 7 / 7)
    s.file("old.ind", "".join(f"{name} U group\n" for name in people["sample"]))
    s.file("old.snp", "rs1 1 0.0 100 A G\nrs2 1 0.0 200 C T\n")
    calls = s.cohort[1].dosage[:, :2].astype(int).T
    return s.file("old.geno", "".join("".join(map(str, row)) + "\n" for row in calls)), people


EXAMPLES = {
    "selection.cmh": lambda s: call(s.loci, population_size=200, ploidy=1),
    "selection.read_eigenstrat": lambda s: call(*_eigenstrat(s)),
    "selection.stream_eigenstrat": lambda s: call(*_eigenstrat(s)),
    "selection.trend_given_ancestry": lambda s: call(
        gs.selection.read_eigenstrat(*_eigenstrat(s), ancestry="steppe")
    ),
    "selection.TimeSeries": lambda s: call(**_time_series(s), error_rate=s.samples["error"]),
    "selection.compare": lambda s: call(
        gs.selection.fit(**_time_series(s), **POPULATION),
        gs.selection.fit(s.loci.select(s.loci.variants.index[0]), **POPULATION),
    ),
    "selection.estimate_population_size": lambda s: call(s.loci, ploidy=1),
    "selection.estimate_population_size/moments": lambda s: call(s.loci, ploidy=1, method="jonas"),
    "selection.fit": lambda s: call(**_time_series(s), error_rate=s.samples["error"], **POPULATION),
    "selection.loglik": lambda s: call(**_time_series(s), s=0.05, **POPULATION),
    "selection.polarise": lambda s: call(s.ancient),
    "selection.read_counts": lambda s: call(s.loci.to_frame()),
    "selection.read_size_schedule": lambda s: call(
        pd.DataFrame({"start": [0, 11], "end": [10, 30], "Ne": [100, 400]})
    ),
    "selection.read_sync": lambda s: call(s.sync, [0, 10]),
    "selection.read_vcf": lambda s: call(s.vcf, s.dated_samples),
    "selection.scan": lambda s: call(s.loci, **POPULATION),
    "selection.simulate": lambda s: call(s=0.05, generations=[0, 10], totals=50, **POPULATION),
    "selection.split_error_rate": lambda s: call(s.ancient, instrument_error=0.01),
    "selection.stream_sync": lambda s: call(s.sync, [0, 10]),
    "selection.stream_vcf": lambda s: call(s.vcf, s.dated_samples),
    "selection.to_generations": lambda s: call(
        [6500, 6000, 5000], years_per_generation=28, direction="backward"
    ),
}

RESTORING_OPTIONS = {f"selection.{name}": {"rare_start": False} for name in ("fit", "scan")}
RESTORING_FLAGS = {"selection scan": ["--no-rare-start"]}

COMMANDS = {
    "selection cmh": lambda s: [s.sync, "--generations", "0,10"],
    "selection trend": lambda s: [
        *(_eigenstrat(s)[0], "--samples", s.file("people.tsv", _eigenstrat(s)[1])),
        *("--ancestry", "steppe"),
    ],
    "selection scan": lambda s: [
        *(s.file("loci.tsv", s.loci.to_frame()), "--population-size", 200, "--ploidy", 1)
    ],
}
