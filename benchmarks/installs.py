"""Install the last commit as a wheel, an sdist and a git URL, each afresh, and run the main job in it.

python benchmarks/installs.py PYTHON... [--study STUDY] [--scaffolds]

It needs uv. With --scaffolds, a new plugin of each kind is installed and checked in the last environment.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from viaspace.plugins import KINDS

ROOT = Path(__file__).resolve().parents[1]
SMALL_STUDY = """\
model = "two-loop-oscillator"
parameters = { k4 = [1, 25], k5 = [1, 25], k7 = [0.4, 10] }
cost = { use = "period", variable = "Rp", range = [0.9, 1.1] }
explore = { rel_error = 0.1 }
"""


def run(*command: object, folder: Path) -> str:
    return subprocess.run(
        [*map(str, command)], cwd=folder, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def installed(source: str, python: str, folder: Path) -> Path:
    """The `viaspace` command of a new environment that holds no extras."""
    folder.mkdir()
    run("uv", "venv", "-q", "--python", python, folder=folder)
    run("uv", "pip", "install", "-q", "--python", ".venv", source, folder=folder)
    return folder / ".venv" / ("Scripts" if os.name == "nt" else "bin") / "viaspace"


def check_scaffolds(viaspace: Path, folder: Path) -> None:
    for kind in KINDS:
        run(viaspace, "plugins", "new", kind, f"my-{kind}", "--out", kind, folder=folder)
    run("uv", "pip", "install", "-q", "--python", ".venv", *(f"./{kind}" for kind in KINDS), folder=folder)
    for kind in KINDS:
        print(run(viaspace, "plugins", "check", f"my-{kind}", folder=folder).splitlines()[0], flush=True)


def main(pythons: list[str], study: str, scaffolds: bool, scratch: Path) -> None:
    (scratch / "small.toml").write_text(SMALL_STUDY)
    run("git", "clone", "-q", ROOT, "clone", folder=scratch)
    run("uv", "build", "-q", "--out-dir", scratch, folder=scratch / "clone")
    sources = {
        "wheel": str(next(scratch.glob("*.whl"))),
        "sdist": str(next(scratch.glob("*.tar.gz"))),
        "git": f"git+{(scratch / 'clone').as_uri()}",
    }
    for number, python in enumerate(pythons):
        for name, source in sources.items():
            viaspace = installed(source, python, folder := scratch / f"{name}-{number}")
            result = json.loads(run(viaspace, "explore", study, "--out", "run", "--json", folder=folder))
            version = run(viaspace.with_name("python"), "-V", folder=folder).strip()
            print(
                f"{version}, {name}: {result['volume']:.4g} ± {result['volume_error']:.2g} from "
                f"{result['evaluations']:,} evaluations",
                flush=True,
            )
    if scaffolds:
        check_scaffolds(viaspace, folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+")
    parser.add_argument(
        "--study", default="../small.toml", help="by default, three parameters of the oscillator"
    )
    parser.add_argument("--scaffolds", action="store_true")
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), scratch=Path(scratch))
