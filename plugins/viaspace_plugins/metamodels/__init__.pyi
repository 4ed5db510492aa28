from .hcplsr import NWayHCPLSR as NWayHCPLSR
from .local_ridge import ClassicalLocalRidge as ClassicalLocalRidge
from .local_ridge import InverseLocalRidge as InverseLocalRidge
from .npls import NPLS as NPLS
from .polynomial import PolynomialHCPLSR as PolynomialHCPLSR
