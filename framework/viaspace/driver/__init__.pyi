from .evaluations import Evaluations as Evaluations
from .evaluations import Status as Status
from .evaluations import Task as Task
from .journal import Journal as Journal
from .mapping import Diverged as Diverged
from .mapping import Driver as Driver
from .workers import Execution as Execution
