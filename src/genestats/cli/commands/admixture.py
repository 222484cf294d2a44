"""genestats admixture: fractions, timing and sex bias from local-ancestry tracts."""

from pathlib import Path
from typing import Annotated, Any

import typer

import genestats as gs
from genestats.cli.common import (
    Columns,
    Output,
    Plot,
    Seed,
    command_group,
    emit,
    parse_pairs,
    save_plot,
)
from genestats.core.checks import check_choice
from genestats.core.errors import InputError
from genestats.core.findings import Findings, notice

app = command_group("admixture", "Admixture proportions and timing from local-ancestry tracts.")

Files = Annotated[list[Path], typer.Argument(help="RFMix .msp.tsv, FLARE VCF, BED or a table.")]
Map = Annotated[Path | None, typer.Option("--map", help="Genetic map, or chromosome lengths.")]
Unit = Annotated[str | None, typer.Option(help="bp, cm or morgan, if the columns do not say.")]
Human = Annotated[
    bool | None, typer.Option(help="Whether chromosome 23 is X. Default: judged from the names.")
]
_REPAIRS = ("mirrored", "phase", "labels")


@app.command()
def fit(
    files: Files,
    genetic_map: Map = None,
    unit: Unit = None,
    by: Annotated[str, typer.Option(help="population, person or haplotype.")] = "population",
    method: Annotated[str, typer.Option(help="likelihood, absorbed or switches.")] = "likelihood",
    min_length_cm: Annotated[float, typer.Option(help="Shortest tract reliably detected.")] = 0.0,
    pulses: Annotated[int, typer.Option(min=1, max=2, help="With 2, also test against 1.")] = 1,
    source: Annotated[str | None, typer.Option(help="Ancestry of the second pulse.")] = None,
    new_source: Annotated[bool, typer.Option("--new-source", help="It was no founder.")] = False,
    repair: Annotated[
        list[str] | None,
        typer.Option(help="mirrored, phase or labels. Repeatable. The rest are only reported."),
    ] = None,
    n_bootstrap: Annotated[
        int | None, typer.Option(help="Default: 1000, or 199 for 2 pulses.")
    ] = None,
    human: Human = None,
    column: Columns = None,
    seed: Seed = 0,
    output: Output = None,
    plot: Plot = None,
    painting: Annotated[Path | None, typer.Option(help="Picture of the first person.")] = None,
) -> None:
    """Estimate ancestry fractions and the generations since admixture."""
    if pulses == 2 and (by, method) != ("population", "likelihood"):
        raise InputError("Two pulses are fitted to the population, by likelihood.")
    if pulses == 1 and (source or new_source):
        raise InputError("--source and --new-source describe a second pulse: add --pulses 2.")
    repairs = [check_choice(name, _REPAIRS, "--repair") for name in repair or ()]
    tracts = gs.admixture.read_tracts(
        files, genetic_map=genetic_map, unit=unit, columns=parse_pairs(column), human=human
    )
    tracts, found = _check(tracts, repairs)
    options = {"min_length_cm": min_length_cm, "rng": seed}
    options |= {} if n_bootstrap is None else {"n_bootstrap": n_bootstrap}
    if pulses == 1:
        result = gs.admixture.fit(tracts, by=by, method=method, **options)
    else:
        result = gs.admixture.fit_two_pulses(
            tracts, source=source, new_source=new_source, **options
        )
    save_plot(result.plot, plot)
    save_plot(tracts.plot, painting)
    emit(result.to_frame(), output, found + result.findings + [notice("t", result.convention)])


@app.command("sex-bias")
def sex_bias(
    files: Files,
    ancestry: Annotated[str, typer.Option(help="The ancestry whose founders are counted.")],
    genetic_map: Map = None,
    unit: Unit = None,
    t: Annotated[float | None, typer.Option(help="Time since the pulse, if it is recent.")] = None,
    male: Annotated[
        list[str] | None, typer.Option(help="A man listed with two X. Repeatable.")
    ] = None,
    human: Human = None,
    column: Columns = None,
    seed: Seed = 0,
    output: Output = None,
) -> None:
    """Estimate an ancestry's share of the female and of the male founders."""
    tracts = gs.admixture.read_tracts(
        files, genetic_map=genetic_map, unit=unit, columns=parse_pairs(column), human=human
    )
    result = gs.admixture.sex_bias(tracts, ancestry, t=t, males=male or (), rng=seed)
    emit(result.to_frame(), output, result.findings)


def _check(tracts: Any, repairs: list[str]) -> tuple[Any, Findings]:
    """Run each detector, and the repairs that were asked for."""
    mirrored = gs.admixture.find_mirrored_tracts(tracts)
    if "mirrored" in repairs:
        tracts = gs.admixture.relabel_tracts(tracts, mirrored)
    phase = gs.admixture.find_phase_switches(tracts)
    if "phase" in repairs:
        tracts = gs.admixture.rephase(tracts, phase)
    labels = gs.admixture.find_inverted_labels(tracts)
    if "labels" in repairs and labels.chrom is not None:
        tracts = gs.admixture.invert_labels(tracts, labels.chrom, ancestries=labels.ancestries)
    found = mirrored.findings + phase.findings + labels.findings
    seen = zip(_REPAIRS, (len(mirrored.table), len(phase.table), labels.chrom), strict=True)
    if left := [
        f"--repair {name}" for name, any_found in seen if any_found and name not in repairs
    ]:
        message = f"The tracts have faults that were not repaired: consider {' '.join(left)}."
        found += [notice("unrepaired", message, doubtful=True)]
    return tracts, found
