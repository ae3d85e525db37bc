"""Decide whether two runs are the same, so that one may resume from the other's saves."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from tamis.common.files import flatten, read_json, write_durably

IDENTITY = "identity.json"
# These two params say only where a run ends. They do not change any update before that end.
HALT = "train.halt_at"
EXTEND = "train.extend"
# A message names at most this many changed params, files or modules.
NAMED_CHANGES = 4


@dataclass(frozen=True)
class Identity:
    """An identity is all that decides a run's result: its stage, params, code and data."""

    stage: str
    params: dict[str, Any]  # without those that affect only speed or rounding
    code: dict[str, str]  # hashes, by module
    data: dict[str, str]  # hashes, by file

    @classmethod
    def of(
        cls, stage: str, params: Mapping[str, Any], code: dict[str, str], data: dict[str, str]
    ) -> Self:
        """Return an identity with these params flattened, as they would be read back from JSON."""
        as_stored = json.loads(json.dumps(flatten(params), sort_keys=True))
        return cls(stage, as_stored, code, data)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read the identity of the run in this folder."""
        return cls(**read_json(folder / IDENTITY))

    def write(self, folder: Path) -> None:
        """Write the identity into its run's folder."""
        write_durably(folder / IDENTITY, json.dumps(asdict(self), indent=2).encode())

    @property
    def key(self) -> str:
        """Return a short hash of the identity, which names the run's folder."""
        return hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:12]

    def ending(self, halt_at: int | None, extensions: list[int]) -> Self:
        """Return a copy of this identity with these values of `halt_at` and `extend`."""
        return replace(self, params={**self.params, HALT: halt_at, EXTEND: extensions})

    def passes_through(self, other: "Identity", update: int) -> bool:
        """Say whether this run would reach the state that the run `other` has after `update`.

        If so, this run can resume from that run's save. The two must differ only in `train.halt_at`
        and `train.extend`. This run must not halt before `update`, and its list of extensions must
        begin with all the extensions of `other`.
        """
        is_alike = self.ending(None, []) == other.ending(None, [])
        halt_at = self.params.get(HALT)
        is_reached = not halt_at or update <= halt_at
        own_extensions = self.params.get(EXTEND, [])
        other_extensions = other.params.get(EXTEND, [])
        shares_extensions = own_extensions[: len(other_extensions)] == other_extensions
        return is_alike and is_reached and shares_extensions

    def changes_since(self, old: "Identity") -> str:
        """Describe for the user how the params, data and code differ from those of an older run."""
        changes = []
        for key in _differing_keys(self.params, old.params)[:NAMED_CHANGES]:
            old_value = json.dumps(old.params.get(key))
            new_value = json.dumps(self.params.get(key))
            changes.append(f"{key} was {old_value} and is {new_value}")
        if files := _differing_keys(self.data, old.data):
            changes.append(f"the data changed ({_first_few(files)})")
        if modules := _differing_keys(self.code, old.code):
            changes.append(f"the code changed ({_first_few(modules)})")
        return "; ".join(changes)


def _differing_keys(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    return sorted(key for key in {*one, *other} if one.get(key) != other.get(key))


def _first_few(names: list[str]) -> str:
    listed = ", ".join(names[:NAMED_CHANGES])
    return f"{listed}, …" if len(names) > NAMED_CHANGES else listed
