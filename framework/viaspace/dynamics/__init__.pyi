from .cycles import Cycle as Cycle
from .cycles import Swings as Swings
from .interpolation import vertex as vertex
from .oscillation import CycleRule as CycleRule
from .oscillation import find_cycle as find_cycle
from .survey import Behaviour as Behaviour
from .survey import survey as survey
