"""Run the commands of the manual's pages, each page in an empty folder: `python docs/tutorials.py [PAGE]...`.

A block whose first line is `# file: NAME` is saved under that name. Other `bash` and `python` blocks are run
in order, and a page's Python blocks share their variables. The rest are only shown.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import loky
from markdown_it import MarkdownIt

DOCS = Path(__file__).resolve().parent
FILE_MARK = "# file:"
SECONDS_ALLOWED = 600


def program(page: Path) -> str:
    """The page's steps as one Python program; empty if it has none to run."""
    steps, has_commands = ["import pathlib as _pathlib, subprocess as _subprocess"], False
    for block in MarkdownIt().parse(page.read_text("utf-8")):
        if block.type != "fence":
            continue
        first, _, rest = block.content.partition("\n")
        if first.startswith(FILE_MARK):
            name = first.removeprefix(FILE_MARK).strip()
            content = rest if block.info == "text" else block.content  # a table has no comments
            steps.append(f"_pathlib.Path({name!r}).write_text({content!r}, 'utf-8')")
        elif block.info == "bash":
            steps.append(
                f"_subprocess.run(['bash', '-exo', 'pipefail', '-c', {block.content!r}], check=True)"
            )
            has_commands = True
        elif block.info == "python":
            in_place = "\n" * (block.map[0] + 1) + block.content  # a traceback then gives the page's lines
            steps.append(f"exec(compile({in_place!r}, {str(page)!r}, 'exec'))")
            has_commands = True
    return "\n".join(steps) if has_commands else ""


def passes(page: Path) -> bool:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [sys.executable, "-u", "-c", program(page)],
            cwd=folder,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=SECONDS_ALLOWED,
        )
    outcome = f"FAILED\n{done.stdout}" if done.returncode else "passed"
    print(f"{page.name} ({time.monotonic() - began:.0f} s): {outcome}", flush=True)
    return not done.returncode


if __name__ == "__main__":
    pages = [Path(name).resolve() for name in sys.argv[1:]] or sorted(DOCS.glob("*.md"))
    with ThreadPoolExecutor(loky.cpu_count()) as pool:
        outcomes = list(pool.map(passes, filter(program, pages)))
    sys.exit(not (outcomes and all(outcomes)))
