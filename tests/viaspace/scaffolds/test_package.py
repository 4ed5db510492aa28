import json
import subprocess
import sys
import tomllib

import pytest

import viaspace
from viaspace.plugins import KINDS
from viaspace.scaffolds import scaffold


def test_the_package_of_each_kind_passes_its_own_tests(tmp_path):
    folders = [scaffold(kind, f"my-{kind}").write(tmp_path / kind).folder for kind in KINDS]
    sources = " ".join(f"{kind}/src" for kind in KINDS)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-v",
        "-o",
        f"pythonpath={sources}",
        "--rootdir=.",
        "-c",
        "pytest.ini",
    ]
    (tmp_path / "pytest.ini").touch()
    done = subprocess.run([*command, *folders], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    for kind in KINDS:
        assert f"TestMy{kind.capitalize()}::test_contract[repeats] PASSED" in done.stdout


@pytest.mark.parametrize("name", ["demo", "My_Walk2", "class", "viaspace-x", "plugins", "none", "Example"])
def test_any_plain_name_gives_a_module_that_offers_it(name):
    package = scaffold("sampler", name)
    (module,) = tomllib.loads(package.files["pyproject.toml"])["project"]["entry-points"]["viaspace"].values()
    assert module not in ("viaspace_plugins", "viaspace_models")
    names = {"__name__": __name__}
    exec(package.files[f"src/{module}/__init__.py"], names)
    assert [each.name for each in names["viaspace_samplers"]()] == [name]


@pytest.mark.parametrize(
    ("kind", "name", "words"),
    [
        ("samplers", "x", "Did you mean 'sampler'"),
        ("cost", "../x", "cannot name"),
        ("cost", "period", "already"),
    ],
)
def test_mistakes_are_named(kind, name, words):
    with pytest.raises(viaspace.UserError, match=words):
        scaffold(kind, name)


def test_the_command_overwrites_nothing(cli, tmp_path):
    assert json.loads(cli("plugins", "new", "design", "edges", "--json").stdout)["folder"] == "viaspace-edges"
    (tmp_path / "viaspace-edges" / "README.md").write_text("mine")
    assert "exists already" in cli("plugins", "new", "design", "edges", status=2).stderr
    assert (tmp_path / "viaspace-edges" / "README.md").read_text() == "mine"
