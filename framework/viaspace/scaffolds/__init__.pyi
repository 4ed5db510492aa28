from .package import Package as Package
from .package import scaffold as scaffold
