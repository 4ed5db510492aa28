from .compiled import BatchSimulator as BatchSimulator
from .compiled import CompiledModel as CompiledModel
from .compiled import Observe as Observe
from .runs import Runs as Runs
from .runs import Steps as Steps
from .serial import SerialModel as SerialModel
from .serial import SingleRun as SingleRun
