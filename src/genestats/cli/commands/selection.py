"""Selection from allele-frequency time series."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import genestats as gs
from genestats.cli.common import (
    Checkpoint,
    Columns,
    Output,
    Plot,
    Scheduler,
    command_group,
    connect,
    emit,
    parse_pairs,
    save_plot,
)
from genestats.core.errors import InputError

app = command_group("selection", "Selection from allele-frequency time series.")

_OPTIONS_OF = {
    "table": ("column", "total", "years_per_generation", "pool_chromosomes"),
    "VCF": ("column", "samples", "calls", "years_per_generation"),
    "sync file": ("generations", "replicates", "pool_chromosomes"),
}


def _option(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, **settings)


@app.command()
def scan(
    file: Annotated[Path, typer.Argument(help="A table of counts, a VCF or BCF, or a sync file.")],
    population_size: Annotated[
        str, _option("Individuals, or a table of gen_start, gen_end and N.", metavar="N|TABLE")
    ],
    ploidy: Annotated[int, _option("1 or 2.")],
    samples: Annotated[Path | None, _option("For a VCF: a table of samples and dates.")] = None,
    calls: Annotated[
        str | None, _option("For a VCF: auto (the default), genotypes, pseudo_haploid or reads.")
    ] = None,
    years_per_generation: Annotated[float | None, _option("For dates in years.")] = None,
    generations: Annotated[str | None, _option("For a sync file, by pool: 0,15,0,15.")] = None,
    replicates: Annotated[str | None, _option("For a sync file, by pool: a,a,b,b.")] = None,
    pool_chromosomes: Annotated[
        str | None, _option("Chromosomes in every pool, or for a sync file by pool.")
    ] = None,
    total: Annotated[int | None, _option("Size of every sample, if a table has none.")] = None,
    error_rate: Annotated[
        float | None, _option("Chance of a miscall; replaces the file's.")
    ] = None,
    instrument_error: Annotated[
        float | None, _option("Split error rates into this and C-to-T or G-to-A damage.")
    ] = None,
    polarise: Annotated[
        bool, _option("Count derived alleles; leave out loci without a matching outgroup allele.")
    ] = False,
    dominance: Annotated[float, _option("h, for diploids.")] = 0.5,
    mutation_rate: Annotated[float, _option("Per generation, each way.")] = 0.0,
    start_generation: Annotated[int | None, _option("Default: the first sample's.")] = None,
    initial: Annotated[
        str, _option("uniform, uniform_counts, new_mutation or a frequency.")
    ] = "uniform",
    method: Annotated[str, _option("auto, exact or lattice.")] = "auto",
    s_bounds: Annotated[tuple[float, float], _option("The range of s to search.")] = (-0.5, 1.0),
    sumstats: Annotated[
        Path | None, _option("Also write the loci with status ok as summary statistics.")
    ] = None,
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
    scheduler: Scheduler = None,
    checkpoint: Checkpoint = None,
) -> None:
    """Estimate s at every locus, with profile intervals and q-values.

    Fitnesses are 1, 1+s for haploids and 1, 1+hs, 1+s for diploids, by copies of the effect allele.
    """
    size = _number_or_text(population_size)
    if isinstance(size, str):
        size = gs.selection.read_size_schedule(size)
    chunks = _read(
        file,
        column=column,
        total=total,
        samples=samples,
        calls=calls,
        years_per_generation=years_per_generation,
        generations=generations,
        replicates=replicates,
        pool_chromosomes=pool_chromosomes,
    )
    if error_rate is not None:
        chunks = (replace(chunk, error_rate=error_rate) for chunk in chunks)
    if polarise:
        chunks = gs.selection.polarise(chunks, unmatched="drop")
    if instrument_error is not None:
        chunks = gs.selection.split_error_rate(chunks, instrument_error=instrument_error)
    with connect(scheduler) as executor:
        result = gs.selection.scan(
            chunks,
            population_size=size,
            ploidy=ploidy,
            dominance=dominance,
            mutation_rate=mutation_rate,
            start_generation=start_generation,
            initial=_number_or_text(initial),
            method=method,
            s_bounds=s_bounds,
            executor=executor,
            checkpoint=checkpoint,
        )
    about = f"note: Fitnesses are {result.scheme}; {result.approximation} likelihood."
    typer.echo(about, err=True)
    emit(result.to_frame(), output, result.findings)
    if sumstats is not None:
        result.sumstats.write(sumstats)
    save_plot(result.plot, plot)


def _read(file: Path, **options: Any) -> Iterable[Any]:
    """Open the file as the kind that its name or the options say."""
    given = {name: value for name, value in options.items() if value is not None}
    suffixes = {suffix.lower() for suffix in file.suffixes[-2:]}
    if suffixes & {".vcf", ".bcf"} or "samples" in given:
        kind, needed = "VCF", "samples"
    elif ".sync" in suffixes or "generations" in given:
        kind, needed = "sync file", "generations"
    else:
        kind, needed = "table", None
    for name in sorted(given.keys() - set(_OPTIONS_OF[kind])):
        raise InputError(f"--{name.replace('_', '-')} does not apply to a {kind}: leave it out.")
    if needed and needed not in given:
        raise InputError(f"A {kind} has no dates: give them with --{needed}.")
    if "column" in given:
        given["columns"] = parse_pairs(given.pop("column"))
    for name in given.keys() & _OPTIONS_OF["sync file"]:
        items = [item.strip() for item in given[name].split(",")]
        given[name] = items if len(items) > 1 or name == "generations" else items[0]
    if kind == "VCF":
        return gs.selection.stream_vcf(file, **given)
    if kind == "sync file":
        return gs.selection.stream_sync(file, **given)
    pools = given.pop("pool_chromosomes", None)
    if isinstance(pools, list):
        raise InputError("For a table, give one --pool-chromosomes, or a column of that name.")
    data = gs.selection.read_counts(file, **given)
    return [data if pools is None else replace(data, pool_chromosomes=pools)]


def _number_or_text(value: str) -> Any:
    try:
        return float(value)
    except ValueError:
        return value
