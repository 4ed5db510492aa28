from .box import Box as Box
from .box import Parameter as Parameter
from .cost import Cost as Cost
from .cost import Setup as Setup
from .loading import load_study as load_study
from .study import Study as Study
from .writing import init as init
from .writing import study_text as study_text
