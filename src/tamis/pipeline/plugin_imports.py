"""What a plug-in's code imports: the user's other files, and installed libraries."""

import ast
import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from pathlib import Path


@dataclass
class Imports:
    files: set[Path] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)  # that are not the user's own

    @property
    def libraries(self) -> set[str]:
        by_module = packages_distributions() if self.modules else {}
        return {library for name in self.modules for library in by_module.get(name, ())}


def imports_of(plugin: Path) -> Imports:
    """Follow a plug-in's imports, also those inside functions. A package counts as a whole.

    The plug-in must have been loaded, since it may add folders to `sys.path`.
    """
    found, waiting = Imports(), [plugin]
    installed = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    folders = [str(plugin.parent), *map(os.path.abspath, sys.path)]
    own_folders = [Path(folder) for folder in folders if not folder.startswith(installed)]
    while waiting:
        for name in set(_imported_names(waiting.pop())) - sys.stdlib_module_names - {"tamis"}:
            files = _files_of(name, own_folders)
            if not files and name and not find_spec(name):
                # A function may add a folder to the path just before it imports from there.
                below = (path for path in plugin.parent.glob("[!.]*/**") if path.is_dir())
                files = _files_of(name, list(below))
            if not files:
                found.modules.add(name)
            waiting += files - found.files - {plugin}
            found.files |= files - {plugin}
    return found


def _imported_names(path: Path) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return  # if it is ever imported, that names the fault
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=names):
                yield from (alias.name.partition(".")[0] for alias in names)
            case ast.ImportFrom(module=str(module), level=0):
                yield module.partition(".")[0]
            case ast.Call(
                func=ast.Name(id="import_module") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(module)), *_],
            ):
                yield module.partition(".")[0]


def _files_of(name: str, folders: list[Path]) -> set[Path]:
    """Return the Python files of the module or the package that has this name."""
    modules = {folder / f"{name}.py" for folder in folders}
    in_packages = {file for folder in folders for file in (folder / name).rglob("*.py") if name}
    return set(filter(Path.is_file, modules | in_packages))
