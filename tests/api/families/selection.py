"""Ordinary calls of `selection`."""

import pandas as pd

import genestats as gs
from tests.api.studies import POPULATION, call, columns


def _time_series(s):
    return columns(s.samples, counts="count", totals="total", generations="generation")


EXAMPLES = {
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

COMMANDS = {
    "selection scan": lambda s: [
        *(s.file("loci.tsv", s.loci.to_frame()), "--population-size", 200, "--ploidy", 1)
    ],
}
