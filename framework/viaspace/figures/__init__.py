"""Every figure of a viable space, as a call that returns a matplotlib figure. None uses pyplot."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
