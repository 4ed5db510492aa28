from .checking import CheckReport as CheckReport
from .checking import Contract as Contract
from .checking import check as check
