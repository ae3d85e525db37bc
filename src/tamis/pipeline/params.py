"""Read params.yaml into settings classes, with errors that name the line and the remedy."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast, overload

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tamis.common.files import read_record
from tamis.common.settings import Affects, marked_keys
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.param_merging import merge_params
from tamis.text.lines import read_lines

T = TypeVar("T")

# The *template* is the set of files that `tamis init` gives a new project. This folder has it, as
# symlinks to this repository's own files. A wheel gets copies instead of the symlinks.
TEMPLATE = Path(__file__).parents[1] / "template"
# In this file, a project keeps an unedited copy of the template that it last received.
# `tamis upgrade` needs that copy to tell the user's edits from a new release's changes.
RECORD = ".tamis.json"
RECORD_VERSION = 1
VALIDATION = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)
# In a section that has presets, every nested mapping is a preset, except for this one.
NOT_A_PRESET = "lm.gpt.train"


class _Fault(NamedTuple):
    """A fault is one of pydantic's validation errors, with the dotted key that it is about."""

    key: str
    details: ErrorDetails


class Params:
    """This reads the values of a params.yaml by dotted key, and checks each against a type.

    The object remembers which keys were read. So it can name the keys that nothing uses, and the
    values that a result depends on. If `shown_as` is given, errors show that path instead of
    `path`.
    """

    def __init__(self, path: Path, shown_as: Path | None = None) -> None:
        self._path = shown_as or path
        with path.open("rb") as stream:
            self._text = "".join(read_lines(stream, str(self._path)))
        self._tree = _parse_yaml(self._text, self._path)
        self._overridden: list[str] = []
        # This maps each key that was read to its raw value in the file, before validation.
        self._read: dict[str, Any] = {}
        # This maps each param and section that was read to its type's annotations, such as
        # `Affects`.
        self._marks: dict[str, tuple[object, ...]] = {}

    @overload
    def get(self, key: str, kind: type[T]) -> T: ...

    @overload
    def get(self, key: str, kind: object) -> Any: ...

    def get(self, key: str, kind: object) -> Any:
        """Return the param or the section at a dotted key, validated as the type `kind`."""
        value = self._lookup(key)
        try:
            # Pydantic refuses a config for a dataclass, but a dataclass inside a tuple inherits the
            # tuple's config. So the value is wrapped in a tuple.
            [settings] = TypeAdapter(tuple[kind], config=VALIDATION).validate_python([value])  # type: ignore[valid-type]
        except ValidationError as error:
            raise self._explain(key, error) from None
        self._marks.update(marked_keys(key, kind))
        for leaf, setting in _leaves(key, settings):
            written = self._written(leaf)
            self._read[leaf] = written
            # Pydantic takes false for 0, but whoever writes `max_words: false` does not mean 0.
            if isinstance(written, bool) and not isinstance(setting, bool):
                raise self.error(leaf, f"is {written}, but should be a number")
        return settings

    @property
    def tree(self) -> dict[str, Any]:
        """Return the whole file as nested mappings, without checking it."""
        return self._children("")

    def override(self, key: str, value: object) -> None:
        """Set a value in this object, but not in the file. It is checked when it is read."""
        section, _, name = key.rpartition(".")
        node = self._node(section)
        if not isinstance(node, dict):
            raise self.error(section, "has no params inside it")
        node[name] = value
        self._overridden.append(key)

    def with_values(self, changes: Mapping[str, object]) -> "Params":
        """Return a copy with these values overridden, in which no key counts as read yet."""
        other = deepcopy(self)
        other._read = {}
        for key, value in changes.items():
            other.override(key, value)
        return other

    def presets(self, section: str) -> list[str]:
        """Return the names of a section's presets, which are the mappings nested in the section."""
        children = self._children(section)
        mappings = [name for name, child in children.items() if isinstance(child, dict)]
        return [name for name in mappings if f"{section}.{name}" != NOT_A_PRESET]

    def preset_name(self, section: str) -> str:
        """Return the value of a section's param `preset`, which must name one of its presets."""
        key = f"{section}.preset"
        name = self.get(key, str)
        offered = self.presets(section)
        if name not in offered:
            raise self.error(key, f"is {name!r}, but must be one of {', '.join(offered)}")
        return name

    def preset(self, section: str, kind: type[T]) -> T:
        """Return the settings of the preset that a section has chosen."""
        return self.get(f"{section}.{self.preset_name(section)}", kind)

    def reject_unread(self) -> None:
        """Raise for the first key that has not been read. Call it once all settings are read."""
        key = next(self._unread_keys(""), None)
        if key is None:
            return
        section, _, name = key.rpartition(".")
        similar = _closest(name, set(self._children(section)) - {name})
        remedy = f"Did you mean {similar}?" if similar else "Remove it."
        raise UserError(f"{self._place(key)}: {key} is not a param of Tamis. {remedy}")

    def values_read(self, without: Sequence[Affects] = ()) -> dict[str, Any]:
        """Return the values that were read, as a flat dict with dotted keys.

        A param is left out if it, or a section around it, is annotated with an effect in `without`.
        """
        skipped = tuple(
            f"{key}." for key, marks in self._marks.items() if set(marks) & set(without)
        )
        return {
            key: value for key, value in self._read.items() if not f"{key}.".startswith(skipped)
        }

    def changed_on_disk(self) -> list[str]:
        """Return the keys that were read and have since been changed in the file.

        Params that affect only speed do not count.
        """
        if self._path.read_bytes() == self._text.encode():
            return []
        on_disk = Params(self._path)
        read = self.values_read(without=[Affects.SPEED])
        return [key for key, value in read.items() if on_disk._written(key) != value]

    def error(self, key: str, complaint: str) -> UserError:
        """Return an error that gives the line and the key, followed by the complaint."""
        return UserError(f"{self._place(key)}: {key} {complaint}.")

    def _lookup(self, key: str) -> Any:
        """Return the unchecked value at a key, which must exist."""
        section, _, name = key.rpartition(".")
        siblings = self._children(section)
        if name not in siblings:
            raise self._missing(key)
        return siblings[name]

    def _node(self, section: str) -> Any:
        """Return the unchecked value of a section. The empty name stands for the whole file."""
        return self._lookup(section) if section else self._tree

    def _written(self, key: str) -> Any:
        """Return the unchecked value at a key, or None if the file does not have the key."""
        section, _, name = key.rpartition(".")
        return self._children(section).get(name)

    def _children(self, section: str) -> dict[str, Any]:
        """Return the entries of a section by name. A list's items are named by their index."""
        node = self._node(section)
        if isinstance(node, list):
            return {str(index): item for index, item in enumerate(node)}
        if isinstance(node, dict):
            return {str(name): value for name, value in node.items()}
        return {}

    def _unread_keys(self, section: str) -> Iterator[str]:
        """Yield the unread keys in a section. A wholly unread subsection is yielded as one key."""
        for name in self._children(section):
            key = f"{section}.{name}".removeprefix(".")
            if any(read.startswith(key + ".") for read in self._read):
                yield from self._unread_keys(key)
            elif key not in self._read:
                yield key

    def _missing(self, key: str) -> UserError:
        """Return the error for a missing key. It points to a similar key, if there is one."""
        section, dot, name = key.rpartition(".")
        if typo := _closest(name, self._children(section)):
            place = self._place(section + dot + typo)
            return UserError(f"{place}: {key} is missing. Is {typo} a slip for {name}?")
        return self.error(
            key,
            "is missing. Add it. A project made by `tamis init` gets a new release's params from "
            "`tamis upgrade`, and a clone of Tamis gets them from git",
        )

    def _explain(self, key: str, error: ValidationError) -> UserError:
        """Turn pydantic's errors about the value at `key` into one error for the user."""
        faults = [_Fault(self._key_of(details, key), details) for details in error.errors()]
        key, details = max(faults, key=_relevance)
        if details["type"] == "missing":
            return self._missing(key)
        if details["type"] == "unexpected_keyword_argument":
            return self.error(key, "is not a param of Tamis. Check its spelling")
        if details["type"] == "value_error":
            return UserError(f"{self._place(key)}: in {key}, {details['ctx']['error']}.")
        expected = dict.fromkeys(
            _expectation(fault.details) for fault in faults if fault.key == key
        )
        return self.error(key, f"is {details['input']!r}, but should be {' or '.join(expected)}")

    def _key_of(self, details: ErrorDetails, key: str) -> str:
        """Return the full dotted key of a pydantic error that arose in validating `key`.

        The error's `loc` path mixes keys with the names of a union's members. So only those steps
        of the path are kept that exist as keys in the file.
        """
        # The first step is the index in the tuple that `get` wraps around the value.
        steps = [str(step) for step in details["loc"][1:]]
        missing_name = steps.pop() if details["type"] == "missing" else None
        for step in steps:
            if step in self._children(key):
                key = f"{key}.{step}"
        return key if missing_name is None else f"{key}.{missing_name}"

    def _place(self, key: str) -> str:
        """Return where a key was set: the file and its line, or the command's options.

        A key that the file lacks gets the line of the nearest section around it.
        """
        if any(f"{key}.".startswith(f"{overridden}.") for overridden in self._overridden):
            return "In the options"
        node = YAML().load(self._text)  # This loader keeps the line of each key.
        place = str(self._path)
        for name in key.split("."):
            if not isinstance(node, dict) or name not in node:
                break
            place = f"{self._path}, line {cast(Any, node).lc.key(name)[0] + 1}"
            node = node[name]
        return place


def default_params() -> Params:
    """Return the params for a command that DVC does not run, such as `tamis clean`.

    They come from params.yaml if the current folder is a project, and otherwise from the defaults
    that ship with Tamis. A project from an earlier release gets the params that `tamis upgrade`
    would give it, but its file is not changed.
    """
    template = Params((TEMPLATE / layout.PARAMS).resolve())
    if not (Path("stages/source.py").exists() and layout.PARAMS.exists()):
        return template
    params = Params(layout.PARAMS)
    recorded = recorded_files(Path()).get(layout.PARAMS.name)
    if recorded is not None:
        merge_params(params._tree, YAML(typ="safe").load(recorded), template.tree)
    return params


def recorded_files(root: Path) -> dict[str, str]:
    """Return the files that `tamis init` or `tamis upgrade` last gave a project, before any edits.

    The result maps each path to its text. It is empty for a folder that `tamis init` did not make.
    """
    if not (root / RECORD).exists():
        return {}
    return read_record(root / RECORD, "files", RECORD_VERSION, f"Restore it: git checkout {RECORD}")


def _parse_yaml(text: str, path: Path) -> Any:
    try:
        # This is YAML 1.2, as in DVC: `1e-4` is a number, and `no` is Norwegian's code, not false.
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        problem = getattr(error, "problem", "not YAML")
        raise UserError(f"{place}: {problem}. Check the indentation and quotes.") from None


def _relevance(fault: _Fault) -> tuple[int, bool]:
    """Return a sort key that is highest for the validation error that the user should see.

    A union type reports an error for each of its members, and the error with the deepest key is for
    the member that the user meant. At equal depth, an error from Tamis's own checks wins.
    """
    return fault.key.count("."), fault.details["type"] == "value_error"


def _expectation(details: ErrorDetails) -> str:
    """Return what pydantic expected, in words that can follow "should be"."""
    if details["type"] == "dataclass_type":
        return "a section of params"
    return details["msg"].removeprefix("Input should be ").partition(", unable")[0]


def _leaves(key: str, settings: object) -> Iterator[tuple[str, object]]:
    """Yield the dotted key and the value of each single param in nested settings."""
    if dataclasses.is_dataclass(settings):
        for field in dataclasses.fields(settings):
            yield from _leaves(f"{key}.{field.name}", getattr(settings, field.name))
    else:
        yield key, settings


def _closest(name: str, others: Iterable[str]) -> str | None:
    """Return the one of `others` that looks most like `name`, if any is close. Case is ignored."""
    by_lowercase = {other.lower(): other for other in others}
    matches = get_close_matches(name.lower(), by_lowercase, n=1, cutoff=0.75)
    return by_lowercase[matches[0]] if matches else None
