import doctest
import importlib
import inspect
import re
from pathlib import Path

import pytest

import viaspace
import viaspace_plugins

CALLS = sorted(name for name in viaspace.__all__ if inspect.isfunction(getattr(viaspace, name)))
WITH_EXAMPLES = [
    ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__")
    for root in (Path(package.__file__).parent for package in (viaspace, viaspace_plugins))
    for path in sorted(root.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]
EXAMPLES = [
    test
    for module in WITH_EXAMPLES
    for test in doctest.DocTestFinder().find(importlib.import_module(module))
    if test.examples
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_the_example_runs(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(example, out=printed.append).failed, "".join(printed)


@pytest.mark.parametrize("name", CALLS)
def test_a_public_call_explains_each_parameter_and_has_an_example(name):
    call = getattr(viaspace, name)
    text, parameters = inspect.getdoc(call), inspect.signature(call).parameters
    headings = re.findall(r"^(\*{0,2}\w[\w, ]*?)(?: :.*)?\n    \S", text, re.MULTILINE)
    assert set(parameters) <= set(re.findall(r"\w+", " ".join(headings)))
    assert ">>> " in text


def test_every_public_subpackage_is_an_attribute():
    stubs = Path(viaspace.__file__).parent.glob("*/__init__.pyi")
    assert {stub.parent.name for stub in stubs} <= set(viaspace.__all__)
