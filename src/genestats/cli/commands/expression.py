"""genestats expression."""

from functools import partial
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
from genestats.core.checks import check_choice, listing
from genestats.core.errors import InputError
from genestats.core.findings import notice

app = command_group("expression", "Gene-trait association, and differential expression.")


@app.command()
def associate(
    series: Annotated[Path, typer.Argument(help="GEO series matrix, or a .soft file.")],
    annotation: Annotated[
        Path | None,
        typer.Argument(help="Platform .annot, SOFT or table. Without it, probes are tested."),
    ] = None,
    trait: Annotated[
        str | None, typer.Option(help="The characteristic to test. Leave it out to list them.")
    ] = None,
    case: Annotated[
        list[str] | None,
        typer.Option(help="A value of the trait that marks cases; * is any text. Repeatable."),
    ] = None,
    control: Annotated[
        list[str] | None, typer.Option(help="The same for controls. Default: all other values.")
    ] = None,
    condition: Annotated[
        list[str] | None, typer.Option(help="A characteristic to adjust for. Repeatable.")
    ] = None,
    structure: Annotated[
        str, typer.Option(help="Allow for hidden batches by: factors, mixed or none.")
    ] = "factors",
    select: Annotated[str, typer.Option(help="Select genes by: fdr, lasso or stability.")] = "fdr",
    fdr: Annotated[float, typer.Option(help="False discovery rate.")] = 0.05,
    log: Annotated[
        bool | None, typer.Option(help="Take log2 first. Default: if the values look linear.")
    ] = None,
    probes: Annotated[
        str, typer.Option(help="Combine a gene's probes by: mean, brightest or genotex.")
    ] = "mean",
    hgnc: Annotated[Path | None, typer.Option(help="HGNC table, to update the symbols.")] = None,
    column: Columns = None,
    seed: Seed = 0,
    output: Output = None,
    plot: Plot = None,
) -> None:
    """Rank genes by their association with a trait, and draw a volcano plot."""
    expression = gs.expression
    check_choice(select, ("fdr", "lasso", "stability"), "--select")
    if control and not case:
        raise InputError("--control needs --case too.")
    if annotation is None and (hgnc or column or probes != "mean"):
        raise InputError("--probes, --hgnc and --column need the platform's annotation.")
    is_soft = ".soft" in map(str.lower, series.suffixes)
    cohort = (expression.read_soft if is_soft else expression.read_series_matrix)(series)
    if trait is None:
        raise InputError(f"Choose --trait from the characteristics: {_overview(cohort)}.")
    if case:
        name = f"{trait} ({', '.join(case)})"
        cohort = expression.define_trait(cohort, trait, cases=case, controls=control, name=name)
        trait = name
    scale = expression.find_log_scale(cohort)
    if not scale.found if log is None else log:
        cohort = expression.log_transform(cohort, offset=scale.offset)
    if annotation is not None:
        platform = expression.read_platform(
            annotation, platform=cohort.platform, columns=parse_pairs(column)
        )
        aliases = gs.genetics.read_hgnc(hgnc) if hgnc else None
        cohort = expression.map_probes(cohort, platform, method=probes, aliases=aliases)
    cohort = expression.impute(cohort, trait=trait, condition=condition)

    options = {"condition": condition, "structure": structure}
    chosen = tests = expression.associate(cohort, trait, fdr=fdr, **options)
    frame = tests.to_frame()
    if select == "lasso":
        chosen = expression.lasso(cohort, trait, rng=seed, **options)
        frame["coefficient"] = chosen.coefficients
    elif select == "stability":
        chosen = expression.stability_selection(cohort, trait, rng=seed, **options)
        frame["frequency"] = chosen.frequency
    selected = chosen.selected
    frame["selected"] = frame.index.isin(selected)
    frame = frame.loc[[*selected, *frame.index[~frame["selected"]]]]
    frame.insert(0, "rank", range(1, len(frame) + 1))
    save_plot(partial(tests.plot, genes=None if select == "fdr" else selected), plot)
    summary = notice("selection", f"Selected {len(selected):,} of {len(frame):,} by {select}.")
    emit(frame, output, scale.findings + tests.findings + chosen.findings + [summary])


@app.command()
def differential(
    counts: Annotated[
        list[Path], typer.Argument(help="A table of genes by samples, or a file for each sample.")
    ],
    samples: Annotated[Path, typer.Option(help="A table with a row for each sample.")],
    formula: Annotated[str, typer.Option(help="Such as 'patient + treated'.")],
    term: Annotated[str | None, typer.Option(help="The term to test.")] = None,
    contrast: Annotated[
        tuple[str, str, str] | None, typer.Option(metavar="FACTOR LEVEL BASELINE", help="Or this.")
    ] = None,
    method: Annotated[str, typer.Option(help="voom, trend, negbin, log or log_trend.")] = "voom",
    fdr: Annotated[float, typer.Option(help="False discovery rate.")] = 0.05,
    output: Output = None,
    plot: Plot = None,
    plot_kind: Annotated[str, typer.Option(help="volcano, ma, variance or samples.")] = "volcano",
) -> None:
    """Test each gene for differential expression, from RNA-seq counts."""
    check_choice(plot_kind, ("volcano", "ma", "variance", "samples"), "--plot-kind")
    tests = gs.expression.differential(
        counts, formula, data=samples, term=term, contrast=contrast, method=method, fdr=fdr
    )
    save_plot(tests.plot if plot_kind == "volcano" else getattr(tests, f"plot_{plot_kind}"), plot)
    summary = notice("selection", f"{len(tests.selected):,} genes differ for {tests.units}.")
    emit(tests.to_frame(), output, tests.findings + [summary])


def _overview(cohort: Any) -> str:
    columns = cohort.characteristics.items()
    return "; ".join(f"{name} ({listing(c.dropna().unique(), 4)})" for name, c in columns) or "none"
