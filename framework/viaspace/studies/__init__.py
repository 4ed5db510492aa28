"""Studies: a model, the box of its varied parameters, and what counts as working."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
