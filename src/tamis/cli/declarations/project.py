"""The commands that make a project and keep it current."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

PipelineName = Annotated[
    Literal["translation", "lm"],
    Argument(metavar="PIPELINE", help="The pipeline: translation, or lm for language models."),
]


def init(
    folder: Annotated[
        Path,
        Argument(
            metavar="FOLDER", help="The project's folder. It may exist, if it has no pipeline yet."
        ),
    ],
    train: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="Your training pairs: a file of pairs, a prefix (a for a.en and a.fr), a folder "
            "or a glob. Repeat the option for several.",
        ),
    ] = None,
    valid: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="Your validation pairs. By default they are held out of the training pairs.",
        ),
    ] = None,
    test: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="Your test pairs. By default they are held out of the training pairs.",
        ),
    ] = None,
    src: Annotated[
        str | None, Option(metavar="CODE", help="The language to translate from, such as en.")
    ] = None,
    tgt: Annotated[
        str | None, Option(metavar="CODE", help="The language to translate into, such as fr.")
    ] = None,
    text: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE|DIR",
            help="Your text for the language models. Repeat the option for several.",
        ),
    ] = None,
) -> None:
    """Make a new project, with git and DVC set up.

    Without a corpus of your own, the project trains on the demo corpus.
    """
    from tamis.project.creation import create_project

    splits = {"train": train, "valid": valid, "test": test}
    corpus = {split: names for split, names in splits.items() if names}
    create_project(folder, corpus, src, tgt, text or [])


def plan(
    minutes: Annotated[
        float,
        Option(metavar="N", min=0, help="How long the next `dvc repro` may take, with scoring."),
    ],
) -> None:
    """Set the training budget to what this machine can do in a given time.

    It prepares the data, times the model, and writes train.max_tokens into params.yaml.
    """
    from tamis.cli.plan import plan_budget

    plan_budget(minutes)


def upgrade() -> None:
    """Update this project's files to the installed Tamis, and keep your edits."""
    from tamis.project.upgrade import upgrade_project

    upgrade_project(Path())


def enable(pipeline: PipelineName) -> None:
    """Switch on the translation or the language-model pipeline.

    If the other one has never run in this project, it is switched off.
    """
    from tamis.project.switching import enable_pipeline

    enable_pipeline(Path(), pipeline)


def disable(pipeline: PipelineName) -> None:
    """Switch off a pipeline that you do not use.

    DVC then stops looking for its outputs. `tamis enable` switches it on again.
    """
    from tamis.project.switching import disable_pipeline

    disable_pipeline(Path(), pipeline)
