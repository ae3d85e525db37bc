"""How a stage depends on code: through a stamp, a file that lists the hashes of its modules.

A stamp is the same whether Tamis is in `src/` or installed, so one dvc.yaml serves both.
"""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import tamis
from tamis.storage import fingerprint, write_json

STAMPS, LM_STAMPS = Path("data/stamps"), Path("data/lm/stamps")
# The stamps of what users bring. Every other stamp is of code.
FILE_STAMPS = ("user-files", "parent", "parent-sentences", "ready-tokenizer", "in-domain")
LIBRARY = Path(tamis.__file__).parent
# The one module that reads files of its own, and where they are.
PAGES, TEMPLATES = "tamis.experiments.pages", "experiments/templates"


def stage_name(script: Path) -> str:
    """As `dvc repro` takes it."""
    return f"stages/lm/dvc.yaml:{script.stem}" if script.parent.name == "lm" else script.stem


def stamp_path(script: Path) -> Path:
    return (LM_STAMPS if script.parent.name == "lm" else STAMPS) / f"{script.stem}.json"


def write_code_stamps(folder: Path) -> None:
    for script in folder.glob("*.py"):
        if script.stem not in {"__init__", "source"}:
            write_json(stamp_path(script), code_stamp(script))


def code_stamp(script: Path) -> dict[str, str]:
    """A hash of every Tamis module that the script can import, directly or not."""
    hashes: dict[str, str] = {}
    waiting = [script]
    while waiting:
        for module in _imports(waiting.pop()):
            if module not in hashes and (path := _locate(module)):
                hashes[module] = _hash(path)
                waiting.append(path)
    if PAGES in hashes:
        for path in (LIBRARY / TEMPLATES).glob("*.html"):
            hashes[f"{TEMPLATES}/{path.name}"] = _hash(path)
    return dict(sorted(hashes.items()))


@cache
def _hash(path: Path) -> str:
    return fingerprint(path.read_text(encoding="utf-8").encode())


@cache
def _imports(path: Path) -> list[str]:
    """Every name that an import in this file might load as a module, with its packages."""
    names: list[str] = []
    for node in _statements(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return [package for name in names for package in _with_packages(name)]


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Like `ast.walk`, but it skips expressions, which are most of a tree and hold no import."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            yield from _statements(child)


def _with_packages(name: str) -> Iterator[str]:
    while name:
        yield name
        name = name.rpartition(".")[0]


def _locate(module: str) -> Path | None:
    package, *inner = module.split(".")
    # A class such as `Params` is no module, even where the disk ignores case.
    if package != "tamis" or not module.islower():
        return None
    stem = LIBRARY.joinpath(*inner)
    candidates = (stem / "__init__.py", stem.with_suffix(".py"))
    return next((path for path in candidates if path.is_file()), None)
