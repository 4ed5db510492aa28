"""From data to parameters: best fits and their profiles, posteriors, and the evidence."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
