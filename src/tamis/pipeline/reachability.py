"""Find the top-level definitions of Tamis that a stage's script can reach, without running it.

The search reads syntax trees. It follows the names that a definition uses, and absolute imports.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from tamis.common.installation import LIBRARY

# A reference is a module and a name in it. For `import x`, the module is empty and the name is x.
Reference = tuple[str, str]

# The search does not enter this function, which wraps every stage. It only checks and reports, so
# its code changes no output.
FRAME = ("tamis.pipeline.stage", "run_stage")
# A module's statements that define nothing are kept under this name. They run on every import.
ALWAYS = ""
# These fields of a syntax tree do not count as code. A return annotation has no effect, and the
# other fields either differ between versions of Python or are redundant.
IGNORED_FIELDS = {"returns", "type_comment", "kind", "ctx"}


@dataclass
class Definition:
    """A definition describes the top-level statements of a module that bind one name."""

    # The syntax trees as a list of words, without docstrings.
    code: list[str] = field(default_factory=list)
    # Each name that the code uses, with the attribute that follows it: ("layout", "RAW").
    names: set[tuple[str, str]] = field(default_factory=set)
    # What the statements import, at the top level or inside a function.
    imports: list[Reference] = field(default_factory=list)


def reached_from(script: Path) -> dict[str, set[str]]:
    """Return, for each module, the names of the definitions that a script uses, directly or not."""
    script_module = f"stages.{script.stem}"
    reached: dict[str, set[str]] = defaultdict(set)
    waiting = [(script_module, ALWAYS)]
    while waiting:
        module, name = waiting.pop()
        if (module, name) == FRAME:
            continue
        path = script if module == script_module else locate_module(module)
        if not path:
            continue
        definitions = definitions_in(path)
        if name in definitions and name not in reached[module]:
            reached[module].add(name)
            waiting += _references_of(definitions[name], module, definitions)
    return reached


def _references_of(
    definition: Definition, module: str, definitions: dict[str, Definition]
) -> list[Reference]:
    """Return all that a definition may refer to. `definitions` has all definitions of `module`."""
    references = [(module, ALWAYS), *definition.imports]
    for name, attribute in definition.names:
        references.append((module, name))
        if name in definitions:
            for source in definitions[name].imports:
                references += _references_into(".".join(source), attribute)
    return references


def _references_into(module: str, attribute: str) -> Iterator[Reference]:
    """Yield the definitions meant by `module.attribute`, if `module` is a module of Tamis.

    `layout.RAW` refers to that one definition. If `attribute` is empty, the module is used as a
    whole, so all its definitions are yielded. For a package, so are those of all its modules.
    """
    path = locate_module(module)
    if not path:
        return
    if attribute:
        yield module, attribute
        return
    files = path.parent.glob("*.py") if path.stem == "__init__" else [path]
    for file in files:
        inner_module = module if file == path else f"{module}.{file.stem}"
        for name in definitions_in(file):
            yield inner_module, name


@cache
def definitions_in(path: Path) -> dict[str, Definition]:
    """Parse a Python file, and return its top-level definitions and imports by name."""
    definitions: dict[str, Definition] = defaultdict(Definition, {ALWAYS: Definition()})
    for statement in ast.parse(path.read_bytes(), path).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in statement.names:
                source = (getattr(statement, "module", ""), alias.name)
                definition = definitions[alias.asname or alias.name.partition(".")[0]]
                definition.code += source
                definition.imports.append(source)
        else:
            for name in _names_defined_by(statement):
                _describe(statement, definitions[name])
    return dict(definitions)


def _names_defined_by(statement: ast.stmt) -> list[str]:
    """Return the names that a statement binds, with `ALWAYS` for anything but binding a name."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return [ALWAYS]
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    # A target such as `a, b` has its parts in `elts`.
    nodes = [node for target in targets for node in getattr(target, "elts", [target])]
    return [node.id if isinstance(node, ast.Name) else ALWAYS for node in nodes]


def _describe(node: Any, definition: Definition, attribute: str = "") -> None:
    """Add a syntax tree to a definition's code, and note the names and imports that it uses.

    `attribute` is the attribute that is accessed on this node: "RAW" for `layout` in `layout.RAW`.
    """
    kind = type(node)
    if kind is ast.Expr and isinstance(node.value, ast.Constant):
        return  # This is a docstring.
    if not isinstance(node, ast.AST):
        definition.code.append(ascii(node))
        return
    if isinstance(node, ast.Name):
        definition.names.add((node.id, attribute))
    elif isinstance(node, ast.ImportFrom):
        definition.imports += [(node.module or "", alias.name) for alias in node.names]
    elif isinstance(node, ast.Import):
        definition.imports += [("", alias.name) for alias in node.names]
    definition.code.append(kind.__name__)
    # Of a function's parameter only the name counts, and not the annotation.
    field_names = ["arg"] if kind is ast.arg else node._fields
    for field_name in field_names:
        value = getattr(node, field_name, None)
        if value in (None, []) or field_name in IGNORED_FIELDS:
            continue
        definition.code.append(field_name)
        children = value if isinstance(value, list) else [value]
        for child in children:
            _describe(child, definition, getattr(node, "attr", ""))
    definition.code.append(")")


@cache
def locate_module(module: str) -> Path | None:
    """Return the file of a module or a package of Tamis, or None for any other name."""
    package, *inner = module.split(".")
    # On a case-insensitive disk, the class `Params` would otherwise be taken for params.py.
    if package != "tamis" or not module.islower():
        return None
    stem = LIBRARY.joinpath(*inner)
    for path in (stem / "__init__.py", stem.with_suffix(".py")):
        if path.is_file():
            return path
    return None
