from .comparing import compare as compare
from .comparison import Comparison as Comparison
from .racing.exporting import structure as structure
from .racing.result import Race as Race
