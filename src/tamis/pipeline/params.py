"""Read params.yaml into settings classes, with errors that name the line and the remedy."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, cast, overload

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tamis.common.files import read_record
from tamis.common.settings import Affects, marked_keys
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.text.lines import read_lines

T = TypeVar("T")

# Its entries are links to the files that this repository runs. A wheel gets copies.
TEMPLATE = Path(__file__).parents[1] / "template"
# The template as a project got it. `tamis upgrade` tells the user's edits from ours by that.
RECORD, RECORD_VERSION = ".tamis.json", 1
ABSENT = object()
VALIDATION = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class Params:
    """The file's values by dotted key. It remembers which ones were read."""

    def __init__(self, path: Path, shown_as: Path | None = None) -> None:
        with path.open("rb") as stream:
            self._path = path = shown_as or path
            self._text = "".join(read_lines(stream, str(path)))
        try:
            # YAML 1.2, as in DVC: `1e-4` is a number and `no` is Norwegian.
            self._tree = YAML(typ="safe", pure=True).load(self._text)
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            place = f"{path}, line {mark.line + 1}" if mark else path
            problem = getattr(error, "problem", "not YAML")
            raise UserError(f"{place}: {problem}. Check the indentation and quotes.") from None
        self._changed: list[str] = []
        self._read: dict[str, Any] = {}
        self._marks: dict[str, tuple[object, ...]] = {}

    @overload
    def get(self, key: str, kind: type[T]) -> T: ...

    @overload
    def get(self, key: str, kind: object) -> Any: ...

    def get(self, key: str, kind: object) -> Any:
        value = self._lookup(key)
        try:
            # A dataclass takes no config of its own, but inherits a tuple's.
            [settings] = TypeAdapter(tuple[kind], config=VALIDATION).validate_python([value])  # type: ignore[valid-type]
        except ValidationError as error:
            raise self._explain(key, error) from None
        self._marks.update(marked_keys(key, kind))
        for leaf, setting in _leaves(key, settings):
            self._read[leaf] = written = self._written(leaf)
            # Pydantic takes false for 0, but whoever writes `max_words: false` does not mean 0.
            if isinstance(written, bool) and not isinstance(setting, bool):
                raise self.error(leaf, f"is {written}, but should be a number")
        return settings

    @property
    def tree(self) -> dict[str, Any]:
        """The whole file, unchecked."""
        return self._children("")

    def override(self, key: str, value: object) -> None:
        """For this process alone. The value is checked when it is read."""
        section, _, name = key.rpartition(".")
        if not isinstance(node := self._lookup(section) if section else self._tree, dict):
            raise self.error(section, "has no params inside it")
        node[name] = value
        self._changed.append(key)

    def with_values(self, changes: Mapping[str, object]) -> "Params":
        """A copy, of which nothing has been read."""
        other = deepcopy(self)
        other._read = {}
        for key, value in changes.items():
            other.override(key, value)
        return other

    def presets(self, section: str) -> list[str]:
        """The names of the mappings in a section."""
        children = self._children(section)
        mappings = [name for name, child in children.items() if isinstance(child, dict)]
        return [name for name in mappings if f"{section}.{name}" != "lm.gpt.train"]

    def preset_name(self, section: str) -> str:
        key = f"{section}.preset"
        name = self.get(key, str)
        if name not in (offered := self.presets(section)):
            raise self.error(key, f"is {name!r}, but must be one of {', '.join(offered)}")
        return name

    def preset(self, section: str, kind: type[T]) -> T:
        return self.get(f"{section}.{self.preset_name(section)}", kind)

    def reject_unread(self) -> None:
        """Once every setting has been read, any key that is left over is a mistake."""
        for key in self._unread_keys(""):
            section, _, name = key.rpartition(".")
            similar = _closest(name, set(self._children(section)) - {name})
            remedy = f"Did you mean {similar}?" if similar else "Remove it."
            raise UserError(f"{self._place(key)}: {key} is not a param of Tamis. {remedy}")

    def values_read(self, without: Sequence[Affects] = ()) -> dict[str, Any]:
        free = tuple(f"{key}." for key, marks in self._marks.items() if set(marks) & set(without))
        return {key: value for key, value in self._read.items() if not f"{key}.".startswith(free)}

    def changed_on_disk(self) -> list[str]:
        """The keys that were read here and now have another value in the file."""
        if self._path.read_bytes() == self._text.encode():
            return []
        now = Params(self._path)
        read = self.values_read(without=[Affects.SPEED])
        return [key for key, value in read.items() if now._written(key) != value]

    def error(self, key: str, complaint: str) -> UserError:
        return UserError(f"{self._place(key)}: {key} {complaint}.")

    def _lookup(self, key: str) -> Any:
        section, _, name = key.rpartition(".")
        if name not in (siblings := self._children(section)):
            raise self._missing(key)
        return siblings[name]

    def _written(self, key: str) -> Any:
        """None for a key that is left out, as one with a default may be."""
        section, _, name = key.rpartition(".")
        return self._children(section).get(name)

    def _children(self, section: str) -> dict[str, Any]:
        node = self._lookup(section) if section else self._tree
        if isinstance(node, list):
            return {str(index): item for index, item in enumerate(node)}
        return {str(name): value for name, value in node.items()} if isinstance(node, dict) else {}

    def _unread_keys(self, section: str) -> Iterator[str]:
        for name in self._children(section):
            key = f"{section}.{name}".removeprefix(".")
            if any(read.startswith(key + ".") for read in self._read):
                yield from self._unread_keys(key)
            elif key not in self._read:
                yield key

    def _missing(self, key: str) -> UserError:
        section, dot, name = key.rpartition(".")
        if typo := _closest(name, self._children(section)):
            place = self._place(section + dot + typo)
            return UserError(f"{place}: {key} is missing. Is {typo} a slip for {name}?")
        return self.error(key, "is missing. Add it (the manual's page Params lists every param)")

    def _explain(self, key: str, error: ValidationError) -> UserError:
        faults = [self._located(key, fault) for fault in error.errors()]
        # A union reports a fault for each of its members. The deepest is the one that was meant.
        key, first = max(faults, key=lambda f: (f[0].count("."), f[1]["type"] == "value_error"))
        if first["type"] == "missing":
            return self._missing(key)
        if first["type"] == "unexpected_keyword_argument":
            return self.error(key, "is not a param of Tamis. Check its spelling")
        if first["type"] == "value_error":
            return UserError(f"{self._place(key)}: in {key}, {first['ctx']['error']}.")
        wanted = {
            "a section of params"
            if fault["type"] == "dataclass_type"
            else fault["msg"].removeprefix("Input should be ").partition(", unable")[0]: None
            for place, fault in faults
            if place == key
        }
        return self.error(key, f"is {first['input']!r}, but should be {' or '.join(wanted)}")

    def _located(self, key: str, fault: ErrorDetails) -> tuple[str, ErrorDetails]:
        """A fault's location mixes keys with the names of union members. Keep the keys."""
        steps = [str(step) for step in fault["loc"][1:]]
        missing = [steps.pop()] if fault["type"] == "missing" else []
        for step in steps:
            if step in self._children(key):
                key = f"{key}.{step}"
        return ".".join([key, *missing]), fault

    def _place(self, key: str) -> str:
        """The file, and the line of the key or of the nearest section around it."""
        if any(f"{key}.".startswith(f"{changed}.") for changed in self._changed):
            return "In the options"
        node, place = YAML().load(self._text), str(self._path)
        for name in key.split("."):
            if not isinstance(node, dict) or name not in node:
                break
            place = f"{self._path}, line {cast(Any, node).lc.key(name)[0] + 1}"
            node = node[name]
        return place


def default_params() -> Params:
    """Return what commands use outside a pipeline: the project's file, or else the package's.

    A project of an earlier release gets the params that `tamis upgrade` would give it.
    """
    template = Params((TEMPLATE / layout.PARAMS).resolve())
    if not (Path("stages/source.py").exists() and layout.PARAMS.exists()):
        return template
    params = Params(layout.PARAMS)
    if (recorded := recorded_files(Path()).get(layout.PARAMS.name)) is not None:
        list(merge_params(params._tree, YAML(typ="safe").load(recorded), template.tree))
    return params


def recorded_files(root: Path) -> dict[str, str]:
    """Return the template as `tamis init` or `tamis upgrade` gave it to a project, if one did."""
    if not (root / RECORD).exists():
        return {}
    return read_record(root / RECORD, "files", RECORD_VERSION, f"Restore it: git checkout {RECORD}")


def merge_params(edited: Any, old: Any, new: Any, section: str = "") -> Iterator[str]:
    """Key by key, since `dvc exp run -S` rewrites the lines. What the user has set stays."""
    for name in {**new, **old}:
        mine, before, after = (tree.get(name, ABSENT) for tree in (edited, old, new))
        if all(isinstance(value, dict) for value in (mine, before, after)):
            yield from merge_params(mine, before, after, f"{section}{name}.")
        elif mine == before != after:
            if after is ABSENT:
                del edited[name]
                yield f"{section}{name} is gone"
            else:
                edited[name] = after
                yield f"{section}{name} is " + ("new" if before is ABSENT else f"now {after}")


def _leaves(key: str, settings: object) -> Iterator[tuple[str, object]]:
    if dataclasses.is_dataclass(settings):
        for field in dataclasses.fields(settings):
            yield from _leaves(f"{key}.{field.name}", getattr(settings, field.name))
    else:
        yield key, settings


def _closest(name: str, others: Iterable[str]) -> str | None:
    by_lowercase = {other.lower(): other for other in others}
    matches = get_close_matches(name.lower(), by_lowercase, n=1, cutoff=0.75)
    return by_lowercase[matches[0]] if matches else None
