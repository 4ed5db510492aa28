"""Plugins that are one Python file, as `--plugin` names them."""

import hashlib
import importlib.util
import os
import sys
import traceback
from pathlib import Path

import cloudpickle
import pluggy

from viaspace.errors import UserError
from viaspace.plugins.component import Component
from viaspace.plugins.registry import installed


def load_file(path: str | os.PathLike[str]) -> None:
    """Run a Python file, and offer what its hooks return and the named components that it defines."""
    file = Path(path).resolve()
    name = f"viaspace_file_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    specification = importlib.util.spec_from_file_location(name, file)
    if not file.is_file() or specification is None or specification.loader is None:
        raise UserError(f"The plugin '{path}' is not a Python file. Give the path of a .py file.")
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    try:
        specification.loader.exec_module(module)
    except Exception as error:
        lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == str(file)]
        place = f" in line {lines[-1]}" if lines else ""  # a SyntaxError names its line itself
        raise UserError(f"The plugin '{path}' fails{place}: {type(error).__name__}: {error}") from error
    cloudpickle.register_pickle_by_value(module)  # workers may not see the file
    try:
        installed().add(module, str(file))
    except pluggy.PluginValidationError as error:
        raise UserError(f"The plugin '{path}' has a wrong hook: {error}") from None
    for value in vars(module).values():
        defined_here = isinstance(value, type) and issubclass(value, Component) and value.__module__ == name
        if defined_here and "name" in vars(value):
            installed().add_class(value, str(file))
