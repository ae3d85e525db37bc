"""Read the demo corpus: Home Assistant's interface strings, as translated by its community."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import polars as pl

from tamis.corpus.tables import make_pairs
from tamis.errors import UserError
from tamis.text.languages import Languages

# The groups are the component and the language.
TRANSLATION_FILE = re.compile(r"homeassistant/components/([^/]+)/translations/([^/]+)\.json")


def read_demo(wheel: Path, languages: Languages) -> pl.DataFrame:
    """Return a pair for each key that has a string in both languages.

    A pair's `origin` is its Home Assistant component, and its `line` is its position within that
    component.
    """
    with ZipFile(wheel) as archive:
        files: dict[str, dict[str, str]] = {}  # by language, and then by component
        for name in archive.namelist():
            if match := TRANSLATION_FILE.fullmatch(name):
                component, language = match.groups()
                files.setdefault(language, {})[component] = name
        src_files = _in_language(files, languages.src)
        tgt_files = _in_language(files, languages.tgt)
        components = []
        for component in sorted(src_files.keys() & tgt_files.keys()):
            src = dict(_strings(json.loads(archive.read(src_files[component]))))
            tgt = dict(_strings(json.loads(archive.read(tgt_files[component]))))
            keys = [key for key in src if key in tgt]
            sources = [src[key] for key in keys]
            targets = [tgt[key] for key in keys]
            components.append(make_pairs(sources, targets, component))
    if not components:
        raise UserError(
            f"The demo has no string in both {languages.src} and {languages.tgt}. "
            "Choose another corpus.src or corpus.tgt."
        )
    return pl.concat(components)


def _in_language(files: dict[str, dict[str, str]], code: str) -> dict[str, str]:
    """Return each component's file in this language. Refuse a language that the demo lacks."""
    for language, by_component in files.items():
        if language.lower() == code.lower().replace("_", "-"):
            return by_component
    raise UserError(
        f"The demo has no language {code}. Set corpus.src and corpus.tgt to two of: "
        f"{', '.join(sorted(files))}."
    )


def _strings(tree: dict[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[Any, str]]:
    """Yield each string in nested objects, with the keys that lead to it."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _strings(value, (*path, key))
        else:
            yield (*path, key), value
