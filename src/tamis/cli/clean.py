"""Run `tamis clean`, and print its counts."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tamis.api import clean
from tamis.cleaning.commands.clean import REVIEW
from tamis.cleaning.driver import summary
from tamis.common.progress import say, show
from tamis.errors import UserError


def clean_and_print(
    files: list[str], out: Path, changes: list[str], as_json: bool, **options: Any
) -> None:
    """Clean the files into `out`, and print the counts. `changes` are the values of `-S`."""
    # If a key is given twice, the last value counts. So a user can append the `-S` options that the
    # review page suggests to an earlier command.
    params = dict(_parse_change(change) for change in changes)
    counts = clean(files, out=out, params=params, **options)
    show(json.dumps(counts, indent=2, ensure_ascii=False) if as_json else summary(counts))
    say(f"The results are in {out}. To review them, open {out / REVIEW}")


def _parse_change(change: str) -> tuple[str, object]:
    """Return the key and the YAML value of KEY=VALUE. DVC's prefix + or ++ on a key is ignored."""
    key, equals_sign, value = change.partition("=")
    if equals_sign:
        with suppress(YAMLError):
            return key.strip().lstrip("+"), YAML(typ="safe", pure=True).load(value)
    raise UserError(
        f"-S {change} cannot be read. Write KEY=VALUE, as in filter.strict.max_words=80."
    )
