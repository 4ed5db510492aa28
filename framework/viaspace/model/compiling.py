"""Handing SBML to libRoadRunner."""

import roadrunner

from viaspace.errors import UserError


def compiled(sbml: str, name: str) -> roadrunner.RoadRunner:
    roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
    roadrunner.Config.setValue(roadrunner.Config.ROADRUNNER_DISABLE_PYTHON_DYNAMIC_PROPERTIES, True)
    try:
        return roadrunner.RoadRunner(sbml)
    except RuntimeError as error:
        reason = str(error).partition(", at ")[0].strip()
        raise UserError(f"libRoadRunner cannot simulate {name}; the model needs repair. {reason}") from None
