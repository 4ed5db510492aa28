"""Running a component's checks: all at once for a report, or one by one under pytest."""

import importlib
import inspect
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from viaspace.errors import UserError
from viaspace.plugins import Component
from viaspace.plugins.hooks import PLURALS
from viaspace.plugins.listing import named
from viaspace.runs import Result
from viaspace.settings import overridden
from viaspace.testing.trial import Check, StudySource, Trial, documented, storable


class Contract:
    """Subclass this as `Test...` in a pytest file and set `component`. Each check is then one test."""

    component: ClassVar[Component]
    study: ClassVar[StudySource] = None
    """The study that it is tried on; by default a Brusselator of X, Y and a, b, c."""

    def pytest_generate_tests(self, metafunc: Any) -> None:
        if "contract_check" in metafunc.fixturenames:
            metafunc.parametrize("contract_check", _checks(self.component), ids=lambda each: each.__name__)

    def test_contract(self, contract_check: Check) -> None:
        contract_check(Trial(self.component, self.study))


@dataclass(frozen=True, repr=False)
class CheckReport(Result):
    """Each check with its `component`, its `demand`, whether it `passed`, and else the `problem`."""

    checks: list[dict[str, Any]]

    @property
    def passed(self) -> bool:
        return all(each["passed"] for each in self.checks)

    def summary(self) -> dict[str, Any]:
        return {"passed": self.passed, "checks": self.checks}

    def describe(self) -> str:
        lines = []
        for component in dict.fromkeys(each["component"] for each in self.checks):
            own = [each for each in self.checks if each["component"] == component]
            lines.append(
                f"The {component} passes {sum(each['passed'] for each in own)} of {len(own)} checks."
            )
            lines += [
                f"  ok      {each['demand']}"
                if each["passed"]
                else f"  FAILED  {each['demand']}\n          {each['problem']}"
                for each in own
            ]
        return "\n".join(lines)


def check(
    component: str | Component | type[Component],
    *,
    kind: str | None = None,
    study: StudySource = None,
    options: Mapping[str, Any] | None = None,
) -> CheckReport:
    """Test a component, a class or all components of one name against the contract of their kind.

    A class or name takes `options`. Those of a cost also come from the `study`, if that uses it, and one that
    is required and not given takes the first of its field's `examples`.
    """
    if isinstance(component, Component):
        components = [component]
    else:
        classes = (
            [each.component for each in named(component, kind)] if isinstance(component, str) else [component]
        )
        components = [_built(each, study, options or {}) for each in classes]
    trials = [Trial(each, study) for each in components]
    return CheckReport([_outcome(each, trial) for trial in trials for each in _checks(trial.component)])


def _checks(component: Component) -> list[Check]:
    contract = importlib.import_module(f"viaspace.testing.{PLURALS[component.kind]}")
    return [documented, storable, *contract.CHECKS]


def _built(component: type[Component], study: StudySource, options: Mapping[str, Any]) -> Component:
    fields = component.model_fields.items()
    table = {name: field.examples[0] for name, field in fields if field.is_required() and field.examples}
    if study is not None:
        from viaspace.studies import load_study

        stated = dict(load_study(study).table.get("cost", {}))
        if component.kind == "cost" and stated.pop("use", None) == component.name:
            table = stated
    try:
        return component.parse(overridden(table, options))
    except UserError as error:
        raise UserError(
            f"The {component.kind} '{component.name}' cannot be checked with these options. {error} "
            "Give them with --set KEY=VALUE, or give a cost its --study."
        ) from None


def _outcome(step: Check, trial: Trial) -> dict[str, Any]:
    problem = None
    try:
        step(trial)
    except (AssertionError, UserError) as error:
        problem = str(error) or _located(error)
    except Exception as error:
        problem = _located(error)
    return {
        "component": f"{trial.component.kind} '{trial.component.name}'",
        "check": step.__name__,
        "demand": inspect.getdoc(step),
        "passed": problem is None,
        "problem": problem,
    }


def _located(error: Exception) -> str:
    """The error, with the line at which the framework's call went wrong in other code."""
    framework = Path(__file__).parents[1]
    frames = traceback.extract_tb(error.__traceback__)
    outside = [at for at in frames if not Path(at.filename).is_relative_to(framework)]
    own = [at for at in outside if at.filename == outside[0].filename]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
