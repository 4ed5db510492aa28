"""What joins the jobs: an exploration with its analyses and its report, and a comparison of several."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
