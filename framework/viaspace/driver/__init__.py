"""The one driver: it maps a task over rows of numbers in workers, and journals the answers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
