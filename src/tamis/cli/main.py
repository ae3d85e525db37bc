"""The commands and their options. Each imports its work only when it runs, so help is quick."""

from pathlib import Path
from typing import Annotated

import typer

from tamis.decoding.settings import MAX_BEAM
from tamis.errors import plain_errors

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def tamis() -> None:
    """Use the translation models that `dvc repro` trains."""


@app.command()
def translate(
    file: Annotated[
        Path | None, typer.Argument(help="UTF-8 text. Standard input if left out.")
    ] = None,
    model: Annotated[Path, typer.Option(metavar="DIR", help="The model's folder.")] = Path(
        "models/final"
    ),
    beam: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_BEAM, metavar="N", help="Instead of decode.beam; 1 is greedy."),
    ] = None,
) -> None:
    """Translate text: one line out for each line in."""
    with plain_errors():
        from tamis.cli.translate import translate_input

        translate_input(file, model, beam)


@app.command()
def summary() -> None:
    """Show the last run's scores, a few of its translations, and what to try next."""
    with plain_errors():
        from tamis.cli.summary import print_summary

        print_summary()
