"""Bring a project's params up to a new release's template, and keep what the user has set."""

from typing import Any, NamedTuple

# This stands for the value of a key that a file does not have.
ABSENT = object()


class ParamChange(NamedTuple):
    """A change is a param or a section that a new release has added, removed or set anew."""

    path: tuple[Any, ...]  # These are the names of the sections around it, and then its own.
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
    """Apply the changes from the `old` template to the `new` one to `edited`, and return them.

    `edited` is the tree of the project's params, and is changed in place. A param that the user
    has changed stays as it is. The merge goes by keys, not by lines, because `dvc exp run -S`
    rewrites the lines.
    """
    changes = []
    for name in {**new, **old}:
        current = edited.get(name, ABSENT)
        before = old.get(name, ABSENT)
        after = new.get(name, ABSENT)
        if all(isinstance(value, dict) for value in (current, before, after)):
            changes += merge_params(current, before, after, (*section, name))
        elif current == before and before != after:
            if after is ABSENT:
                del edited[name]
            else:
                edited[name] = after
            changes.append(ParamChange((*section, name), before, after))
    return changes
