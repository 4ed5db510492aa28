from .fit_result import Fit as Fit
from .fitting import fit as fit
