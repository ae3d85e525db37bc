"""Edit the text of a project's params.yaml, and keep its comments."""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from tamis.pipeline.param_merging import ParamChange, merge_params


def dump_params(tree: Any) -> str:
    """Return params as YAML text, with the comments that ruamel.yaml's round-trip loader kept."""
    yaml = YAML()
    yaml.width = 4096  # No line is wrapped.
    yaml.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    text = io.StringIO()
    yaml.dump(tree, text)
    return text.getvalue()


def with_value(text: str, key: str, value: int) -> str:
    """Return the text of params with one word or number replaced, and all else as it was."""
    *sections, name = key.split(".")
    row, column = _section(YAML().load(text), sections).lc.value(name)
    lines = text.split("\n")
    lines[row] = lines[row][:column] + re.sub(r"^[^\s,}]+", str(value), lines[row][column:])
    return "\n".join(lines)


def upgraded_params(edited: str, old: str, new: str) -> tuple[str, list[ParamChange]]:
    """Return the upgraded text of a project's params.yaml, and a list of the changes made.

    `edited` is the project's text. `old` and `new` are the templates: the default params.yaml of
    the old and the new release. If the user has added no comments, the result is `new` with the
    user's values, so it has the new order and comments. Otherwise the file keeps its layout.
    """
    tree = YAML().load(edited)
    changes = merge_params(tree, YAML().load(old), YAML().load(new))
    if _comments(edited) <= _comments(old):
        template = YAML().load(new)
        _set_values(template, _values(dump_params(tree)))
        return dump_params(template), changes
    return _with_new_comments(tree, changes, new), changes


def _comments(text: str) -> set[str]:
    return {comment.strip() for comment in re.findall(r"#.*", text)}


def _set_values(section: Any, values: dict[Any, Any]) -> None:
    """Give a section of the template exactly these keys and values, and keep its comments."""
    for name in section.keys() - values.keys():
        del section[name]
    for name, value in values.items():
        if isinstance(section.get(name), dict) and isinstance(value, dict):
            _set_values(section[name], value)
        elif name not in section or section[name] != value:
            section[name] = value


def _with_new_comments(tree: Any, changes: list[ParamChange], new: str) -> str:
    """Return the text of merged params, with the lines of each added param copied from `new`.

    `new` is the text of the new release's params.yaml, so an added param gets its comments and its
    position from there. If the user's layout does not allow that, only the values are added.
    """
    with_values_only = dump_params(tree)
    added = [change.path for change in changes if change.is_new]
    for *sections, name in added:
        del _section(tree, sections)[name]
    with_comments = dump_params(tree)
    try:
        for *sections, name in added:
            with_comments = _copy_param(new, with_comments, sections, name)
        is_same = _values(with_comments) == _values(with_values_only)
    except (YAMLError, LookupError, TypeError):
        # The lines did not fit in, as in a section that is written as {a: 1, b: 2}.
        is_same = False
    return with_comments if is_same else with_values_only


def _values(text: str) -> Any:
    return YAML(typ="safe", pure=True).load(text)


def _section(tree: Any, names: list[Any]) -> Any:
    for name in names:
        tree = tree[name]
    return tree


def _copy_param(template: str, text: str, sections: list[Any], name: Any) -> str:
    """Return `text` with the lines of one param or section copied into it from `template`.

    `name` is the entry's own key, and `sections` are the keys of the sections around it. The lines
    go after the nearest entry that precedes them in `template` and that `text` has too. If there is
    no such entry, they go at the start of the section.
    """
    source = _section(YAML().load(template), sections)
    target = _section(YAML().load(text), sections)
    template_lines = template.splitlines()
    lines = text.splitlines()

    names = list(source)
    earlier_names = [other for other in names[: names.index(name)] if other in target]
    if earlier_names:
        row, column = target.lc.key(earlier_names[-1])
        position = _end_of_entry(lines, row)
    else:
        row, column = target.lc.key(next(iter(target), None))
        position = _start_of_entry(lines, row)

    row, template_column = source.lc.key(name)
    start = _start_of_entry(template_lines, row)
    if earlier_names and not template_lines[start - 1].strip():
        start -= 1  # The blank line before a section comes with it.
    copied = template_lines[start : _end_of_entry(template_lines, row)]
    indent = " " * column
    lines[position:position] = [indent + line[template_column:] if line else "" for line in copied]
    return "".join(f"{line}\n" for line in lines)


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def _start_of_entry(lines: list[str], row: int) -> int:
    """Return the index of the first comment line right above the key in `row`, or else `row`."""
    comment_start = " " * _indentation(lines[row]) + "#"
    while row > 0 and lines[row - 1].startswith(comment_start):
        row -= 1
    return row


def _end_of_entry(lines: list[str], row: int) -> int:
    """Return the index just past the last line that belongs to the key in `row`."""
    column = _indentation(lines[row])
    end = row + 1
    for number in range(row + 1, len(lines)):
        line = lines[number]
        if not line.strip():
            continue
        # The items of a list may be indented only as far as its key.
        if _indentation(line) <= column and not line.startswith(" " * column + "- "):
            break
        end = number + 1
    return end
