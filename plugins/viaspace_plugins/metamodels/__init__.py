"""The built-in metamodellers, and their scikit-learn estimators, which are imported at first use."""

import lazy_loader

from viaspace_plugins.metamodels.methods import viaspace_metamodellers as viaspace_metamodellers

# Not __dir__: pluggy reads every name that it lists, which would import scikit-learn.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
