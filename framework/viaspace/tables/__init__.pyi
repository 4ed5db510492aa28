from .grid import Grid as Grid
from .grid import read_grid as read_grid
from .grid import read_table as read_table
from .layout import Layout as Layout
from .layout import read_signals as read_signals
from .signals import Signals as Signals
from .times import parse_time as parse_time
