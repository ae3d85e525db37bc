"""The table formats share these helpers for records with named fields.

The source and the target are fields of the record itself, or of a nested object that is called
`translation`.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from tamis.corpus.formats.base import Fields
from tamis.corpus.formats.rows import Mend
from tamis.text.languages import Languages

# Data sets on the Hugging Face Hub keep the two sides inside a field of this name.
NESTING_FIELD = "translation"


class WrittenNumber(str):
    """This is a JSON number, kept as text so that a sentence "1.50" does not become "1.5"."""

    __slots__ = ()


class ObjectRecord(NamedTuple):
    """This is one record with all its named fields, from which it can be written back."""

    values: dict[str, Any]
    sides: Collection[str | None]  # the names of the source and the target, in lower case

    def fields(self, mend: Mend, languages: Languages) -> dict[str, Any]:
        """Return the fields, with the source and the target repaired."""

        def mended(name: str, value: Any) -> Any:
            if name.lower() == NESTING_FIELD and isinstance(value, dict):
                return {inner: mended(inner, text) for inner, text in value.items()}
            # A `WrittenNumber` is left alone, or it would come back in quotes.
            return mend(value) if name.lower() in self.sides and type(value) is str else value

        return {name: mended(name, value) for name, value in self.values.items()}


def flattened(record: dict[Any, Any]) -> dict[Any, Any]:
    """Return the record with the fields of its `translation` object moved up to the top level."""
    for name in record:
        if name.lower() == NESTING_FIELD and isinstance(record[name], dict):
            return {key: value for key, value in record.items() if key != name} | record[name]
    return record


def as_json(value: Any, spread: bool = False) -> str:
    """Return a value as one line of JSON, or with `spread` as one line for each record in it."""
    if isinstance(value, WrittenNumber):
        return value
    if isinstance(value, Mapping):
        fields = (f"{as_json(name)}: {as_json(inner, spread)}" for name, inner in value.items())
        return "{" + ", ".join(fields) + "}"
    if isinstance(value, list):
        items = map(as_json, value)
        if spread and value and isinstance(value[0], dict | list):
            return "[\n" + ",\n".join(items) + "\n]"
        return "[" + ", ".join(items) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)


def as_cells(fields: Fields, names: Sequence[str]) -> list[str]:
    """Return a record as a row of text, with a cell for each name. A missing field is empty."""
    values = flattened(dict(fields))
    cells = []
    for name in names:
        value = values.get(name)
        if value is None:
            cells.append("")
        elif isinstance(value, dict | list | bool):
            cells.append(as_json(value))
        else:
            cells.append(str(value))
    return cells
