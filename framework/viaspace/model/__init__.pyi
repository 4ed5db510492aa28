from .loading import load_model as load_model
from .model import Model as Model
from .model import Quantity as Quantity
from .simulation import Simulation as Simulation
from .simulator import Simulator as Simulator
from .simulator import SolverOptions as SolverOptions
from .sources import bundled_descriptions as bundled_descriptions
