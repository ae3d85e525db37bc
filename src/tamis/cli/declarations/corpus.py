"""The commands that check and clean a parallel corpus, without a project."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tamis.cli.declarations.options import AsJson, ClusterAddress
from tamis.errors import plain_errors

SourceCode = Annotated[str, Option(metavar="CODE", help="The source language, such as en.")]
TargetCode = Annotated[str, Option(metavar="CODE", help="The target language, such as fr.")]
Encoding = Annotated[
    str, Option(metavar="NAME", help="The encoding of files that do not declare their own.")
]
SourceColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="The column with the source text, by name or by number from 1."),
]
TargetColumn = Annotated[
    str | None,
    Option(metavar="NAME", help="The column with the target text, by name or by number from 1."),
]


def _column(option: str | None) -> int | str | None:
    """Return a column option as an int if it is a positive whole number, and else unchanged."""
    if option and option.isdecimal() and int(option) > 0:
        return int(option)
    return option


def audit(
    file: Annotated[
        Path, Argument(metavar="FILE", help="The corpus, or the file with its source lines.")
    ],
    target_file: Annotated[
        Path | None,
        Argument(
            metavar="TARGET_FILE", help="The file with the target lines, one for each source line."
        ),
    ] = None,
    *,
    src: SourceCode,
    tgt: TargetCode,
    as_json: AsJson = False,
    encoding: Encoding = "UTF-8",
    src_column: SourceColumn = None,
    tgt_column: TargetColumn = None,
) -> None:
    """Check a corpus for misaligned lines and swapped languages.

    It also shows what the strict filter would drop. No file is changed.

    The exit status is 1 for shifted lines or swapped sides, 2 for unreadable input, and else 0.
    """
    with plain_errors(status=2):
        from tamis.cli.audit import audit_files

        status = audit_files(
            [file, target_file] if target_file else [file],
            src,
            tgt,
            as_json,
            encoding=encoding,
            src_column=_column(src_column),
            tgt_column=_column(tgt_column),
        )
    raise typer.Exit(status)


def clean(
    files: Annotated[
        list[str],
        Argument(
            metavar="FILES",
            help="The corpora to clean. Two files such as a.en and a.fr are the two sides of one.",
        ),
    ],
    src: SourceCode,
    tgt: TargetCode,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write the results to.")],
    preset: Annotated[
        str, Option(metavar="NAME", help="The filter to apply: strict, loose or none.")
    ] = "strict",
    trusted: Annotated[
        list[str] | None,
        Option(
            metavar="FILE", help="Pairs that you know to be clean, to learn the two languages from."
        ),
    ] = None,
    held_out: Annotated[
        list[str] | None,
        Option(
            metavar="FILE", help="A validation or test set. Pairs that overlap with it are dropped."
        ),
    ] = None,
    overrides: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Your own decisions on single pairs, as saved from the review page.",
        ),
    ] = None,
    kind: Annotated[
        str | None,
        Option(
            "--format",
            metavar="NAME",
            help="The format to write: text, tsv, csv, xlsx, jsonl, json, parquet, tmx or po. By "
            "default it is that of the input.",
        ),
    ] = None,
    params: Annotated[
        list[str] | None,
        Option(
            "--set-param",
            "-S",
            metavar="KEY=VALUE",
            help="Change a param, such as filter.strict.max_words=80.",
        ),
    ] = None,
    as_json: AsJson = False,
    encoding: Encoding = "UTF-8",
    src_column: SourceColumn = None,
    tgt_column: TargetColumn = None,
    score_column: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The column with your own score for each pair, by name or by number from 1.",
        ),
    ] = None,
    cluster: ClusterAddress = None,
) -> None:
    """Repair a corpus, and filter out its bad pairs.

    It writes the kept pairs, the rejected pairs, their scores and a page to review them on.
    """
    from tamis.cli.clean import clean_and_print

    clean_and_print(
        files,
        out,
        params or [],
        as_json,
        src=src,
        tgt=tgt,
        preset=preset,
        trusted=trusted or [],
        held_out=held_out or [],
        overrides=overrides,
        format=kind,
        encoding=encoding,
        src_column=_column(src_column),
        tgt_column=_column(tgt_column),
        score_column=_column(score_column),
        cluster=cluster,
    )
