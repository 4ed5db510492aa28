"""The progress bar: on standard error, and silent unless that is a terminal or a notebook."""

import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn


class ProgressBar:
    def __init__(self, label: str, total: int | None) -> None:
        console = Console(stderr=True)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.completed:,.0f} at {task.fields[rate]:,.0f}/s"),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not (console.is_terminal or console.is_jupyter),
        )
        self._line = self._bar.add_task(label, total=total, rate=0)
        self._began, self._evaluated = time.monotonic(), 0

    def start(self) -> None:
        self._bar.start()

    def stop(self) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def describe(self, label: str, total: int | None = None) -> None:
        """Change the label and, where it is known better now, the expected number of evaluations."""
        self._bar.update(self._line, description=label, total=total)

    def advance(self, count: int) -> None:
        if self._bar.disable:
            return
        self._evaluated += count
        rate = self._evaluated / max(time.monotonic() - self._began, 1e-3)
        self._bar.update(self._line, advance=count, rate=rate)

    def skip(self, count: int) -> None:
        """Count evaluations that came from the journal, and so say nothing of the rate."""
        self._bar.update(self._line, advance=count)
