"""From a viable space to an answer: the contract of an analysis, and each installed one under its name."""

import lazy_loader

_declared, _names, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name in __all__ or name.startswith("_"):
        return _declared(name)
    from viaspace.analyses.calls import offered

    return offered(name)


def __dir__() -> list[str]:
    from viaspace.analyses.calls import offered_names

    return [*_names(), *offered_names()]
