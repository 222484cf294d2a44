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
    "VCF": ("column", "samples", "calls", "years_per_generation", "ancestry"),
    ".geno file": ("column", "samples", "calls", "years_per_generation", "ancestry"),
    "sync file": ("generations", "replicates", "pool_chromosomes"),
}


def _option(text: str, **settings: Any) -> Any:
    return typer.Option(help=text, **settings)


File = Annotated[
    Path, typer.Argument(help="A table of counts, a VCF or BCF, a .geno file or a sync file.")
]
Samples = Annotated[Path | None, _option("For a VCF or .geno file: a table of samples and dates.")]
Calls = Annotated[
    str | None, _option("auto (the default), genotypes, pseudo_haploid, likelihoods or reads.")
]
Years = Annotated[float | None, _option("For dates in years.")]
Generations = Annotated[str | None, _option("For a sync file, by pool: 0,15,0,15.")]
Replicates = Annotated[str | None, _option("For a sync file, by pool: a,a,b,b.")]
Pools = Annotated[str | None, _option("Chromosomes in every pool, or for a sync file by pool.")]
Ancestry = Annotated[
    list[str] | None, _option("A column of --samples with an ancestry share or a PC. Repeatable.")
]
Neutral = Annotated[Path | None, _option("Ids of neutral loci, one a line. Default: all loci.")]
Calibrate = Annotated[bool, _option("Add p-values and q-values corrected for inflation.")]
QQ = Annotated[Path | None, _option("Save a Q-Q plot.")]
Windows = Annotated[Path | None, _option("Also write a table of windows.")]
WindowSize = Annotated[int, _option("For --windows.")]
_SIZE = _option("Individuals, or a table of gen_start, gen_end and N.", metavar="N|TABLE")


@app.command()
def scan(
    file: File,
    population_size: Annotated[str, _SIZE],
    ploidy: Annotated[int, _option("1 or 2.")],
    samples: Samples = None,
    calls: Calls = None,
    years_per_generation: Years = None,
    generations: Generations = None,
    replicates: Replicates = None,
    pool_chromosomes: Pools = None,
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
    rare_start: Annotated[bool, _option("Widen the intervals of alleles that start rare.")] = True,
    ancestry: Ancestry = None,
    neutral: Neutral = None,
    calibrate: Calibrate = False,
    qq: QQ = None,
    windows: Windows = None,
    window_bp: WindowSize = 100_000,
) -> None:
    """Estimate s at every locus, with profile intervals and q-values.

    Fitnesses are 1, 1+s for haploids and 1, 1+hs, 1+s for diploids, by copies of the effect allele.
    """
    size, ids = _size(population_size), _ids(neutral)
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
        ancestry=ancestry,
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
            rare_start=rare_start,
            neutral=ids,
            executor=executor,
            checkpoint=checkpoint,
        )
    about = f"note: Fitnesses are {result.scheme}; {result.approximation} likelihood."
    typer.echo(about, err=True)
    _write(result, output, plot, ids, calibrate, qq, windows, window_bp)
    if sumstats is not None:
        result.sumstats.write(sumstats)


@app.command()
def cmh(
    file: File,
    generations: Generations = None,
    replicates: Replicates = None,
    pool_chromosomes: Pools = None,
    samples: Samples = None,
    calls: Calls = None,
    population_size: Annotated[str | None, _SIZE] = None,
    ploidy: Annotated[int, _option("1 or 2.")] = 2,
    between: Annotated[
        tuple[int, int] | None, _option("The generations to compare. Default: first and last.")
    ] = None,
    neutral: Neutral = None,
    calibrate: Calibrate = False,
    qq: QQ = None,
    windows: Windows = None,
    window_bp: WindowSize = 100_000,
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Run the Cochran-Mantel-Haenszel test, with drift and pools if given a population size."""
    design = {"generations": generations, "replicates": replicates, "samples": samples}
    chunks = _read(file, column=column, calls=calls, pool_chromosomes=pool_chromosomes, **design)
    size, ids = population_size and _size(population_size), _ids(neutral)
    result = gs.selection.cmh(
        chunks, between=between, population_size=size, ploidy=ploidy, neutral=ids
    )
    _write(result, output, plot, ids, calibrate, qq, windows, window_bp)


@app.command()
def trend(
    file: File,
    samples: Samples,
    ancestry: Ancestry,
    calls: Calls = None,
    years_per_generation: Years = None,
    neutral: Neutral = None,
    calibrate: Calibrate = False,
    qq: QQ = None,
    windows: Windows = None,
    window_bp: WindowSize = 100_000,
    column: Columns = None,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Test for a trend in time that a change in ancestry does not explain."""
    design = {"samples": samples, "ancestry": ancestry, "calls": calls, "column": column}
    chunks, ids = _read(file, years_per_generation=years_per_generation, **design), _ids(neutral)
    result = gs.selection.trend_given_ancestry(chunks, neutral=ids)
    _write(result, output, plot, ids, calibrate, qq, windows, window_bp)


def _write(
    result: Any,
    output: Path | None,
    plot: Path | None,
    neutral: Any,
    calibrate: bool,
    qq: Path | None,
    windows: Path | None,
    window_bp: int,
) -> None:
    table, shown = result.to_frame(), result
    if calibrate:
        shown = result.calibrated(neutral)
        table = table.assign(calibrated_pvalue=shown.pvalue, calibrated_qvalue=shown.qvalue)
    emit(table, output, shown.findings)
    if windows is not None:
        emit(shown.windows(window_bp), windows)
    save_plot(shown.plot, plot)
    save_plot(result.plot_qq, qq)


def _size(text: str) -> Any:
    size = _number_or_text(text)
    return gs.selection.read_size_schedule(size) if isinstance(size, str) else size


def _ids(path: Path | None) -> Any:
    return None if path is None else gs.io.read_table(path, header=False).frame.iloc[:, 0].tolist()


def _read(file: Path, **options: Any) -> Iterable[Any]:
    """Open the file as the kind that its name or the options say."""
    given = {name: value for name, value in options.items() if value is not None}
    suffixes = {suffix.lower() for suffix in file.suffixes[-2:]}
    if suffixes & {".geno", ".snp", ".ind"}:
        kind, needed = ".geno file", "samples"
    elif suffixes & {".vcf", ".bcf"} or "samples" in given:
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
    if kind == ".geno file":
        return gs.selection.stream_eigenstrat(file, **given)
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
