"""Many runs of a model at once: the contract of a simulator, and what a cost sees of it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
