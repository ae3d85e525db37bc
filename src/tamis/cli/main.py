"""The `tamis` command, put together from the groups in `declarations/`."""

import gc
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from tamis.cli.declarations import comparing, corpus, language_models, project, translation
from tamis.errors import plain_errors

# The commands by the heading that they have in the help, in the order in which it lists them.
GROUPS: dict[str, list[Callable[..., None]]] = {
    "Projects": [project.init, project.plan, project.upgrade, project.enable, project.disable],
    "Parallel corpora": [corpus.audit, corpus.clean],
    "Translation models": [translation.translate, translation.attention, translation.export],
    "Scores and comparisons": [comparing.summary, comparing.compare, comparing.study],
    "Language models": [
        language_models.generate,
        language_models.perplexity,
        language_models.tokens,
        language_models.estimate,
    ],
}


def _with_bare_flags(params: list[Any]) -> list[Any]:
    """Keep the help from showing `<bool>` beside each flag, as if the flag took a value."""
    for param in params:
        if getattr(param, "is_flag", False):
            param.metavar = ""
    return params


class TamisGroup(TyperGroup):
    """This is `tamis` itself, whose help lists the commands."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))


class TamisCommand(TyperCommand):
    """A command refuses an option that is given twice, and shows errors without a traceback."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _with_bare_flags(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Of an option that is given twice, Typer would take the last value and say nothing.
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            may_repeat = option.multiple or getattr(option, "is_flag", False)
            if given.count(option) > 1 and not may_repeat:
                ctx.fail(f"{option.opts[0]} is given more than once, but takes one value.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        # Imports and readers make millions of objects, which Python would search for cycles far
        # too often.
        gc.set_threshold(200_000)
        with plain_errors():
            return super().invoke(ctx)


app = typer.Typer(
    cls=TamisGroup,
    help="Check and clean a corpus, use the models that `dvc repro` trains, and compare them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for heading, commands in GROUPS.items():
    for command in commands:
        app.command(cls=TamisCommand, rich_help_panel=heading)(command)
