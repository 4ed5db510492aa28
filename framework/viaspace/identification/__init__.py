"""Equations from oscillating signals: the kinds of plugin, the run, its result, export and report."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
