"""The contract of each kind of component, as checks for `viaspace plugins check` and for pytest."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
