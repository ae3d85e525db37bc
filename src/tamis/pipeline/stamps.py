"""How a stage depends on code: through a stamp, a file with a hash for each module that it runs.

Only the definitions that a stage's script can reach count, without comments and docstrings. A stamp
is the same whether Tamis is in `src/` or installed, so one dvc.yaml serves both. It also has the
version of each other library that those definitions use.
"""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from tamis.common.files import fingerprint, read_json, short_hash, write_json
from tamis.common.installation import (
    LIBRARY,
    TEMPLATES,
    code_fingerprint,
    first_code_fingerprint,
    library_stamp,
)

# It only checks and reports, so a change to it changes no output.
FRAME = ("tamis.pipeline.stage", "run_stage")
# A module that reaches this function depends on the templates beside it.
WRITE_PAGE = "write_page"
# A training is not repeated for another version of a library. Its metrics name the versions.
TRAINING = ("tamis.training.loop", "train")
# Another version of one of these changes no result, or only its rounding.
UNSTAMPED_LIBRARIES = {
    *("torch", "numba", "llvmlite", "safetensors", "tensorboard", "huggingface_hub"),
    *("cloudpickle", "distributed", "dvc", "dvc_data", "filelock", "pathspec", "platformdirs"),
    *("psutil", "pydantic", "pydantic_core", "rich", "ruamel", "tamis", "xopen"),
}
# Annotations of functions do nothing. The others differ between Pythons, or not at all.
IGNORED_FIELDS = {"returns", "type_comment", "kind", "ctx"}
ALWAYS = ""  # the name of a module's statements that define nothing

Reference = tuple[str, str]  # a module, and a name in it


@dataclass
class Definition:
    code: list[str] = field(default_factory=list)
    names: set[tuple[str, str]] = field(default_factory=set)  # each with the attribute that follows
    imports: list[Reference] = field(default_factory=list)


def code_stamp(script: Path) -> dict[str, str]:
    hashes, libraries = _cached_analysis(script)
    return hashes | library_stamp(libraries)


def _cached_analysis(script: Path) -> tuple[dict[str, str], list[str]]:
    """It is kept in the cache folder, or each stage of each run would parse the library."""
    code = first_code_fingerprint()
    key = short_hash(f"{code} {script.stem} ".encode() + script.read_bytes())
    kept = user_cache_path("tamis") / "stamps" / f"{key}.json"
    with suppress(OSError, ValueError):
        return read_json(kept)
    reached = reached_from(script)
    found = _hashes_of(reached, script), _libraries_used(reached, script)
    if code_fingerprint() == code:
        with suppress(OSError):
            write_json(kept, found)
    return found


def _libraries_used(reached: dict[str, set[str]], script: Path) -> list[str]:
    if TRAINING[1] in reached.get(TRAINING[0], ()):
        return []
    imported = {
        (source or name).partition(".")[0]
        for module, names in reached.items()
        for used in names
        for source, name in _definitions(_locate(module) or script)[used].imports
    }
    return sorted(imported - UNSTAMPED_LIBRARIES - sys.stdlib_module_names)


def _hashes_of(reached: dict[str, set[str]], script: Path) -> dict[str, str]:
    stamp = {}
    for module, names in sorted(reached.items()):
        definitions = _definitions(_locate(module) or script)
        code = (" ".join([name, *definitions[name].code]) for name in sorted(names))
        stamp[module] = fingerprint("\n".join(code).encode())
        if WRITE_PAGE in names and (path := _locate(module)):
            for template in sorted(path.with_name(TEMPLATES).glob("*.*")):
                name = template.relative_to(LIBRARY).as_posix()
                stamp[name] = fingerprint(template.read_text("utf-8").encode())
    return stamp


def reached_from(script: Path) -> dict[str, set[str]]:
    """By module, the names of the definitions that the script refers to, directly or not."""
    start = f"stages.{script.stem}"
    reached: dict[str, set[str]] = defaultdict(set)
    waiting = [(start, ALWAYS)]
    while waiting:
        module, name = reference = waiting.pop()
        if reference == FRAME or not (path := script if module == start else _locate(module)):
            continue
        definitions = _definitions(path)
        if name not in definitions or name in reached[module]:
            continue
        reached[module].add(name)
        waiting += [(module, ALWAYS), *definitions[name].imports]
        for used, attribute in definitions[name].names:
            waiting.append((module, used))
            for source in definitions[used].imports if used in definitions else ():
                waiting += _within(".".join(source), attribute)
    return reached


def _within(module: str, attribute: str) -> Iterator[Reference]:
    """If an imported name is a module: its attribute, or if it is used whole, all that it has."""
    if not (path := _locate(module)):
        return
    if attribute:
        yield module, attribute
        return
    for file in path.parent.glob("*.py") if path.stem == "__init__" else [path]:
        inner = module if file == path else f"{module}.{file.stem}"
        yield from ((inner, name) for name in _definitions(file))


@cache
def _definitions(path: Path) -> dict[str, Definition]:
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
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return [ALWAYS]
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    nodes = (node for target in targets for node in getattr(target, "elts", [target]))
    return [node.id if isinstance(node, ast.Name) else ALWAYS for node in nodes]


def _describe(node: Any, definition: Definition, attribute: str = "") -> None:
    """Add a syntax tree to the definition's code, and note the names that it uses."""
    kind = type(node)
    if kind is ast.Expr and isinstance(node.value, ast.Constant):
        return  # a docstring
    if not isinstance(node, ast.AST):
        definition.code.append(ascii(node))
        return
    if kind is ast.Name:
        definition.names.add((node.id, attribute))  # type: ignore[attr-defined]
    elif isinstance(node, ast.ImportFrom):
        definition.imports += [(node.module or "", alias.name) for alias in node.names]
    elif isinstance(node, ast.Import):
        definition.imports += [("", alias.name) for alias in node.names]
    definition.code.append(kind.__name__)
    for name in ["arg"] if kind is ast.arg else node._fields:
        if (value := getattr(node, name, None)) not in (None, []) and name not in IGNORED_FIELDS:
            definition.code.append(name)
            for child in value if isinstance(value, list) else [value]:
                _describe(child, definition, getattr(node, "attr", ""))
    definition.code.append(")")


@cache
def _locate(module: str) -> Path | None:
    package, *inner = module.split(".")
    # A class such as `Params` is no module, even where the disk ignores case.
    if package != "tamis" or not module.islower():
        return None
    stem = LIBRARY.joinpath(*inner)
    return next(filter(Path.is_file, (stem / "__init__.py", stem.with_suffix(".py"))), None)
