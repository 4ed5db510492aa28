"""An exploration in its run folder."""

from viaspace.runs import load as load
from viaspace.runs import write_page as draw

__all__ = ["draw", "load"]
