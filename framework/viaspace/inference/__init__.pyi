from .fit_result import Fit as Fit
from .fitting import fit as fit
from .posterior_result import Posterior as Posterior
from .sampling import posterior as posterior
