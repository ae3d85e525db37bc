"""What makes two runs the same run."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from tamis.common.files import flatten, read_json, write_durably

IDENTITY = "identity.json"
HALT, EXTEND = "train.halt_at", "train.extend"
NAMED_CHANGES = 4


@dataclass(frozen=True)
class Identity:
    stage: str
    params: dict[str, Any]  # without those that affect only speed or rounding
    code: dict[str, str]  # hashes, by module
    data: dict[str, str]  # hashes, by file

    @classmethod
    def of(
        cls, stage: str, params: Mapping[str, Any], code: dict[str, str], data: dict[str, str]
    ) -> Self:
        return cls(stage, json.loads(json.dumps(flatten(params), sort_keys=True)), code, data)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(**read_json(folder / IDENTITY))

    def write(self, folder: Path) -> None:
        write_durably(folder / IDENTITY, json.dumps(asdict(self), indent=2).encode())

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:12]

    def ending(self, halt_at: int | None, extensions: list[int]) -> Self:
        return replace(self, params={**self.params, HALT: halt_at, EXTEND: extensions})

    def passes_through(self, other: "Identity", update: int) -> bool:
        """Whether this run would also come to where the other is after that update."""
        mine, others = self.params.get(EXTEND, []), other.params.get(EXTEND, [])
        is_alike = self.ending(None, []) == other.ending(None, [])
        is_reached = update <= (self.params.get(HALT) or update)
        return is_alike and is_reached and mine[: len(others)] == others

    def changes_since(self, old: "Identity") -> str:
        changes = [
            f"{key} was {json.dumps(old.params.get(key))} and is {json.dumps(self.params.get(key))}"
            for key in _differing(self.params, old.params)
        ][:NAMED_CHANGES]
        for what, mine, others in (("data", self.data, old.data), ("code", self.code, old.code)):
            if names := _differing(mine, others):
                more = ", …" if len(names) > NAMED_CHANGES else ""
                changes.append(f"the {what} changed ({', '.join(names[:NAMED_CHANGES])}{more})")
        return "; ".join(changes)


def _differing(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    return sorted(key for key in {*one, *other} if one.get(key) != other.get(key))
