"""Commands that take any run folder."""

import typer

import viaspace
from viaspace.cli import options

app = typer.Typer()


@app.command()
def resume(
    run: options.Run,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    assignments: options.Set = None,
    plugin: options.Plugin = None,
    as_json: options.Json = False,
) -> None:
    """Finish an interrupted run, or continue one to a smaller error."""
    settings = options.settings(assignments)
    options.show(viaspace.resume(run, workers=workers, executor=scheduler, settings=settings), as_json)


@app.command()
def report(run: options.Run, plugin: options.Plugin = None, as_json: options.Json = False) -> None:
    """Draw a run's report again."""
    path = viaspace.report(run)
    if as_json:
        options.print_json({"report": path})
    else:
        print(path)
