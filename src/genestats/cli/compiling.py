"""``genestats compile``: fill the cache of compiled code by running small jobs."""

import tempfile
import warnings

import numpy as np
import pandas as pd
import typer

import genestats as gs


def compile_ahead() -> None:
    """Compile the usual jobs' kernels now, for a cluster or a container."""
    from genestats.mixtures.signatures.catalogues import CHANNELS

    with warnings.catch_warnings(), tempfile.TemporaryDirectory() as folder:
        warnings.simplefilter("ignore", gs.GenestatsWarning)
        for case in gs.solvers.cases():
            typer.echo(case, err=True)
            gs.solve(case, gs.solvers.simulate(case, f"{folder}/{case}"))
        typer.echo("cohorts and mixtures", err=True)
        cohort, study = gs.gwas.simulate(300, n_variants=600), gs.mixtures.simulate()
        cohort.genotypes.dosage[0] = np.nan
        clean = gs.gwas.quality_control(cohort.genotypes, max_missing=1).genotypes
        gs.gwas.pca(gs.gwas.prune(clean), 2)
        for trait in "height", "disease":
            gs.gwas.scan(clean, cohort.people[trait])
        gs.survival.scan(clean, cohort.people, time="age", event="disease")
        gs.mixtures.deconvolve(study.mixed, study.reference)
        counts = pd.DataFrame(study.reference.to_numpy()[:, :96].round(), columns=CHANNELS)
        gs.mixtures.fit_signatures(counts, counts)
