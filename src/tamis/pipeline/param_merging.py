"""Merge a new release's default params into a project's params, and keep the user's values."""

from typing import Any, NamedTuple

# This stands for the value of a key that a file does not have.
ABSENT = object()
# A project keeps these params even if their default changes, since its results and its other params
# are for that choice.
KEPT = {("model", "preset")}


class ParamChange(NamedTuple):
    """This is a param or a section that a new release has added, removed or given a new default."""

    path: tuple[Any, ...]  # the parts of the dotted key, such as ("corpus", "seed")
    before: object
    after: object

    @property
    def is_new(self) -> bool:
        """Say whether the earlier release did not have this param."""
        return self.before is ABSENT

    def describe(self) -> str:
        """Return a line that tells the user what has changed."""
        key = ".".join(str(name) for name in self.path)
        if self.after is ABSENT:
            return f"{key} is gone"
        if self.is_new:
            return f"{key} is new"
        return f"{key} is now {self.after}"


def merge_params(
    edited: Any, old: Any, new: Any, section: tuple[Any, ...] = ()
) -> list[ParamChange]:
    """Apply the differences between two releases' default params to `edited`, and return them.

    `old` and `new` are the defaults. `edited` is the project's params as nested dicts, and is
    changed in place. A param that the user has changed stays as it is, and is not returned. The
    merge goes by keys, not by lines, because `dvc exp run -S` reformats the lines.
    """
    changes = []
    for name in {**new, **old}:
        current = edited.get(name, ABSENT)
        before = old.get(name, ABSENT)
        after = new.get(name, ABSENT)
        if all(isinstance(value, dict) for value in (current, before, after)):
            changes += merge_params(current, before, after, (*section, name))
        elif current == before and before != after and (*section, name) not in KEPT:
            if after is ABSENT:
                del edited[name]
            else:
                edited[name] = after
            changes.append(ParamChange((*section, name), before, after))
    return changes
