"""The command line. Each command is a thin call of a public function, which it imports when it runs."""

import gc
import logging
import sys

import typer

from viaspace.cli import analyses, explore, fits, identify, metamodel, models, plugins, runs, structures
from viaspace.errors import SimulationFailed, UserError

# Plain help text: drawing it with rich would take longer than everything else together.
app = typer.Typer(
    cls=analyses.Commands,
    help="Find where an SBML model works, fit it to data, identify equations, and build metamodels.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for group in (explore, fits, models, runs, structures, identify, metamodel, plugins):
    app.add_typer(group.app)


def main() -> None:
    gc.set_threshold(100_000)  # by default, the collector walks the libraries again and again as they load
    messages = logging.getLogger("viaspace")
    messages.addHandler(logging.StreamHandler())
    messages.setLevel(logging.INFO)
    messages.propagate = False
    try:
        app(prog_name="viaspace")
    except (UserError, SimulationFailed) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # and once more at exit
