"""Tables as people save them: the clean grid of any file, and time series laid out in it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
