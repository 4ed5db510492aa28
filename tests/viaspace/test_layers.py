"""import-linter reads only `.py` files, so it cannot see where a package's lazily loaded names come from."""

import ast
import configparser
import graphlib
import re
from collections import defaultdict
from pathlib import Path

import pytest

import viaspace

ROOT = Path(viaspace.__file__).parent
SOURCES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def home(module, name):
    """The module that `from module import name` really reads."""
    if module in SOURCES and (stub := SOURCES[module].with_suffix(".pyi")).exists():
        for node in ast.parse(stub.read_text("utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.module and name in [n.name for n in node.names]:
                return home(f"{module}.{node.module}" if node.level else node.module, name)
    return f"{module}.{name}" if f"{module}.{name}" in SOURCES else module


def imported(module):
    """Wherever the import stands: at the top, in a function, or under TYPE_CHECKING."""
    for node in ast.walk(ast.parse(SOURCES[module].read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (home(node.module, each.name) for each in node.names)
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.Attribute) and re.fullmatch(r"viaspace(\.\w+)*", ast.unparse(node.value)):
            yield home(ast.unparse(node.value), node.attr)


EDGES = {(module, other) for module in SOURCES for other in imported(module) if other in SOURCES}


def test_lazy_names_are_followed_to_their_modules():
    assert ("viaspace.cli.runs", "viaspace.runs.storage") in EDGES


@pytest.mark.parametrize("package", [name for name, path in SOURCES.items() if path.stem == "__init__"])
def test_the_parts_of_a_package_form_no_circle(package):
    graph = defaultdict(set)
    for edge in EDGES:
        if all(each.startswith(f"{package}.") for each in edge):
            source, target = (each.removeprefix(f"{package}.").partition(".")[0] for each in edge)
            graph[source] |= {target} - {source}
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(graph)  # or it names the circle


def test_no_lazy_name_leads_to_a_higher_layer():
    contracts = configparser.ConfigParser()
    contracts.read(Path(__file__).parents[2] / ".importlinter")
    rows = contracts["importlinter:contract:layers"]["layers"].strip().splitlines()
    depth = {f"viaspace.{name.strip()}": row for row, names in enumerate(rows) for name in names.split("|")}
    upwards = []
    for edge in sorted(EDGES):
        source, target = (".".join(each.split(".")[:2]) for each in edge)
        if "viaspace" not in (source, target) and source != target and depth[source] >= depth[target]:
            upwards.append(" -> ".join(edge))
    assert not upwards, "\n".join(upwards)
