"""Commands that read time series, identify their equations and export them."""

from pathlib import Path
from typing import Annotated, Any

import typer

import viaspace
from viaspace.cli import options

app = typer.Typer()

Table = Annotated[Path, typer.Argument(metavar="TABLE", help="Time series in a CSV, TSV or xlsx file.")]
Period = Annotated[float | None, typer.Option(help="The period, in the table's unit; by default fitted.")]
Unlog = Annotated[str | None, typer.Option(metavar="2|10|e", help="Undo a logarithm to this base.")]
Detrend = Annotated[bool, typer.Option("--detrend", help="Remove drift and damping.")]
SignalsIn = Annotated[str | None, typer.Option(metavar="rows|columns", help="Which way the signals run.")]
TimeColumn = Annotated[str | None, typer.Option(metavar="NAME", help="The column of times.")]
TimeStep = Annotated[float | None, typer.Option(help="The time between samples, if the table has no times.")]
Dot = Annotated[str | None, typer.Option(metavar="replicate|decimal", help="What the 1 of a header 2.1 is.")]
Decimal = Annotated[str | None, typer.Option(metavar="point|comma", help="The decimal mark.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]
PoolRepeats = Annotated[bool, typer.Option("--pool-repeats", help="Take signals of one name as replicates.")]


def _given(context: typer.Context) -> dict[str, Any]:
    """The flags that were given and that are options of the Python call, which has the same names."""
    from viaspace.identification import IdentifyOptions

    flags = {name: value for name, value in context.params.items() if name in IdentifyOptions.model_fields}
    return {
        name: value
        for name, value in flags.items()
        if value is not None and value is not False and value != ()
    }


@app.command()
def inspect_data(
    context: typer.Context,
    table: Table,
    period: Period = None,
    unlog: Unlog = None,
    detrend: Detrend = False,
    signals_in: SignalsIn = None,
    time_column: TimeColumn = None,
    time_step: TimeStep = None,
    dot: Dot = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    pool_repeats: PoolRepeats = False,
    out: Annotated[Path | None, typer.Option(help="A CSV file to write the table of rhythms to.")] = None,
    assignments: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Show how a table of time series is read, and each signal's period, phase, amplitude and q-value."""
    options.show(
        viaspace.inspect_data(table, out=out, settings=options.settings(assignments), **_given(context)),
        as_json,
    )


@app.command()
def identify(
    context: typer.Context,
    table: Table,
    period: Period = None,
    max_order: Annotated[
        int | None, typer.Option(help="The highest power of a signal; by default 2.")
    ] = None,
    max_drivers: Annotated[
        int | None, typer.Option(help="The most drivers in one equation: 1, the default, or 2.")
    ] = None,
    primary: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A signal to explain; may be repeated.")
    ] = None,
    driver: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A driver to try; may be repeated.")
    ] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option("--pair", metavar="PRIMARY:DRIVER", help="A pair to test; may be repeated."),
    ] = None,
    max_signals: Annotated[
        int | None, typer.Option(help="Use this many signals, those with most harmonics; by default 36.")
    ] = None,
    identifier: Annotated[
        str | None, typer.Option(metavar="NAME", help="ranking (the default) or mode-decomposition.")
    ] = None,
    enumerator: Annotated[
        str | None, typer.Option(metavar="NAME", help="The class of equations; by default two-term.")
    ] = None,
    unlog: Unlog = None,
    detrend: Detrend = False,
    signals_in: SignalsIn = None,
    time_column: TimeColumn = None,
    time_step: TimeStep = None,
    dot: Dot = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    pool_repeats: PoolRepeats = False,
    out: options.Out = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Rank the equations that could link each pair of oscillating signals."""
    from viaspace.runs import fresh_path

    result = viaspace.identify(
        table,
        max_order=max_order,
        max_drivers=max_drivers,
        seed=seed,
        workers=workers,
        executor=scheduler,
        out=out or fresh_path(table.stem),
        settings=options.settings(assignments),
        **_given(context),
    )
    options.show(result, as_json)


@app.command()
def export(
    run: options.Run,
    primary: Annotated[
        str | None, typer.Option(metavar="NAME", help="Export this signal's equation alone.")
    ] = None,
    driver: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its driver; by default the best.")
    ] = None,
    rank: Annotated[int, typer.Option(help="Which of that pair's equations.")] = 1,
    signals: Annotated[
        list[str] | None,
        typer.Option("--signal", metavar="NAME", help="A member of the system; by default all."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The folder to write into; by default RUN/models.")] = None,
    as_json: options.Json = False,
) -> None:
    """Write identified equations as SBML with a study: a closed system, or one driven equation."""
    from viaspace import identification

    exported = identification.export(
        run, primary, driver, rank=rank, signals=signals or (), out=out or run / "models"
    )
    options.show(exported, as_json)
