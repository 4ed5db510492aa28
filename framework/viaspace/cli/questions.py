"""`viaspace --help`, with the commands under the questions that they answer."""

from typing import Any

from typer.core import TyperGroup

ANALYSES = "What does a run's viable region tell?"
QUESTIONS = {
    "What does the model do?": ["inspect", "simulate", "models"],
    "Where in parameter space does it work?": ["init", "explore"],
    "What do data say about its parameters?": ["fit", "posterior", "suggest"],
    ANALYSES: [],
    "Which structure works best?": ["compare", "structure", "knockouts"],
    "Which equations could have produced these signals?": ["inspect-data", "identify", "export"],
    "How do parameters and trajectories determine each other?": ["sweep", "metamodel", "predict"],
    "Runs and plugins:": ["resume", "report", "plugins"],
}


class ByQuestion(TyperGroup):
    """A command that no question names is an analysis."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        names = self.list_commands(ctx)
        others = [name for name in names if not any(name in each for each in QUESTIONS.values())]
        for question, listed in (QUESTIONS | {ANALYSES: others}).items():
            commands: dict[str, Any] = {name: self.get_command(ctx, name) for name in listed if name in names}
            formatter.write(f"\n{question}\n")
            with formatter.indentation():
                formatter.write_dl(
                    [(f"{name:12}", each.get_short_help_str(200)) for name, each in commands.items()]
                )
