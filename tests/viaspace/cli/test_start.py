import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

import viaspace

HEAVY = {"roadrunner", "libsbml", "sklearn", "scipy", "tensorly", "xarray", "pandas", "matplotlib"}
ALONE = """
import importlib.metadata as metadata, runpy
own = metadata.distribution("viaspace").entry_points
metadata.entry_points = lambda **selection: own.select(**selection)
runpy.run_module("viaspace", run_name="__main__")
"""


def imported_by(*arguments):
    """Other installed plugins are hidden, as they must be imported to show what they offer."""
    command = [sys.executable, "-X", "importtime", "-c", ALONE, *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}


def test_help_imports_nothing_heavy():
    imported = imported_by("--help")
    assert "typer" in imported and not imported & (HEAVY | {"numpy", "pydantic", "rich"})


def test_help_lists_each_command_under_its_question(cli):
    blocks = cli("--help").stdout.split("\n\n")
    for word, command in [("signals", "identify"), ("viable region", "bands"), ("plugins", "resume")]:
        (block,) = (each for each in blocks if f"\n  {command} " in each)
        assert word in block.splitlines()[0]


def test_plugins_import_their_numerics_only_when_used():
    imported = imported_by("plugins", "list")
    assert "pydantic" in imported and not imported & HEAVY


def test_the_shell_completes_commands():
    asked = {"_VIASPACE_COMPLETE": "complete_bash", "COMP_WORDS": "viaspace plugins ch", "COMP_CWORD": "2"}
    command = [sys.executable, "-m", "viaspace"]
    assert subprocess.run(command, env=os.environ | asked, capture_output=True).stdout.split() == [b"check"]


@pytest.mark.parametrize(
    "stub", sorted(Path(viaspace.__file__).parent.rglob("__init__.pyi")), ids=lambda stub: stub.parent.name
)
def test_every_public_name_exists(stub):
    package = importlib.import_module(
        ".".join(stub.parent.relative_to(Path(viaspace.__file__).parents[1]).parts)
    )
    assert [getattr(package, name) for name in package.__all__]
