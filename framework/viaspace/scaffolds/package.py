"""The files of a new plugin package."""

import os
import re
from dataclasses import dataclass, replace
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any, Self

from viaspace.errors import UserError
from viaspace.plugins import installed
from viaspace.plugins.hooks import PLURALS
from viaspace.plugins.listing import usage
from viaspace.runs import Result
from viaspace.runs.files import require_new, write_new

PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "{distribution}"
version = "0.1.0"
description = "The {kind} '{name}' for viaspace"
readme = "README.md"
requires-python = ">=3.11"
dependencies = ["numpy", "pydantic", "viaspace>={version}"]

[project.entry-points.viaspace]
{name} = "{module}"

[tool.hatch.build.targets.wheel]
packages = ["src/{module}"]

[tool.pytest.ini_options]
pythonpath = ["src"]
"""
README = """\
# {distribution}

The {kind} `{name}` for viaspace. {usage}

```console
pip install -e . pytest
viaspace plugins show {name}
viaspace plugins check {name}
pytest
```
"""
HOOK = """

@viaspace.hookimpl
def viaspace_{plural}() -> list[type[viaspace.Component]]:
    return [{title}]
"""
TESTS = '''\
from viaspace.testing import Contract

from {module} import {title}


class Test{title}(Contract):
    """Each check of `viaspace plugins check` is one test. Add a class for each set of options."""

    component = {title}()
'''


@dataclass(frozen=True, repr=False)
class Package(Result):
    """A plugin package: the text of its `files` by their paths, and the `folder` once they are written."""

    name: str
    distribution: str
    files: dict[str, str]
    folder: Path | None = None

    def write(self, folder: str | os.PathLike[str]) -> Self:
        """Write the files into a new or empty folder."""
        require_new(folder, or_empty=True)
        write_new({Path(folder, name): text for name, text in self.files.items()})
        return replace(self, folder=Path(folder))

    def summary(self) -> dict[str, Any]:
        return {**vars(self), "files": list(self.files)}

    def describe(self) -> str:
        listed = "".join(f"\n  {name}" for name in self.files)
        if self.folder is None:
            return f"{self.distribution}:{listed}"
        return (
            f'Wrote {self.folder}:{listed}\nGo on with\n  pip install -e "{self.folder.resolve()}"\n'
            f"  viaspace plugins check {self.name}"
        )


def scaffold(kind: str, name: str) -> Package:
    """An installable package with a working component of that kind and name, and its tests."""
    taken = {offer.component.name: offer.plugin for offer in installed().offers(kind)}
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name) or len(name) > 60:
        raise UserError(
            f"'{name}' cannot name a package. Use up to 60 letters, digits and hyphens: my-{kind}."
        )
    if name in taken:
        raise UserError(f"'{taken[name]}' offers the {kind} '{name}' already. Choose another name.")
    words = re.split("[-_]", name.lower())
    words = words[1:] if words[0] == "viaspace" and words[1:] and words[1][0].isalpha() else words
    title = "".join(map(str.capitalize, words)).removesuffix(kind.capitalize()) + kind.capitalize()
    if words in (["plugins"], ["models"]):  # viaspace's own import packages
        words.append(kind)
    module, distribution = "_".join(["viaspace", *words]), "-".join(["viaspace", *words])
    source = (files("viaspace.scaffolds.kinds") / f"{kind}.py").read_text("utf-8")
    source = source.replace("Example", title).replace('"example"', f'"{name}"')
    facts = {"kind": kind, "name": name, "title": title, "module": module, "distribution": distribution}
    texts = {
        "pyproject.toml": PROJECT.format(**facts, version=version("viaspace")),
        "README.md": README.format(**facts, usage=usage(kind, name)),
        f"src/{module}/__init__.py": source + HOOK.format(**facts, plural=PLURALS[kind]),
        f"tests/test_{module}.py": TESTS.format(**facts),
    }
    return Package(name, distribution, texts)
