"""The viable space of a study or a cost function: its volume, and uniform points from it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
