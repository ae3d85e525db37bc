"""Find what a plug-in's code imports: the user's other files, and installed libraries."""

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
    """These are a plug-in's imports: the user's own `files`, and the names of other `modules`."""

    files: set[Path] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)

    @property
    def libraries(self) -> set[str]:
        """Return the names of the installed distributions that provide the modules."""
        by_module = packages_distributions() if self.modules else {}
        return {library for name in self.modules for library in by_module.get(name, ())}


def imports_of(plugin: Path) -> Imports:
    """Return all that a plug-in imports, also inside functions and through the user's modules.

    If one of the user's packages is imported, all its files count. The plug-in must have been
    loaded already, since it may add folders to `sys.path`.
    """
    imports = Imports()
    user_folders = _user_folders(plugin)
    waiting = [plugin]
    while waiting:
        names = set(_imported_names(waiting.pop())) - sys.stdlib_module_names - {"tamis"}
        for name in names:
            files = _files_of(name, user_folders)
            if not files and name and not find_spec(name):
                # A function may add a folder to the path just before it imports from there.
                subfolders = [path for path in plugin.parent.glob("[!.]*/**") if path.is_dir()]
                files = _files_of(name, subfolders)
            if not files:
                imports.modules.add(name)
            new_files = files - imports.files - {plugin}
            waiting += new_files
            imports.files |= new_files
    return imports


def _user_folders(plugin: Path) -> list[Path]:
    """Return the folders that a plug-in can import from, except those of Python's installation."""
    installed = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    folders = [str(plugin.parent), *(os.path.abspath(folder) for folder in sys.path)]
    return [Path(folder) for folder in folders if not folder.startswith(installed)]


def _imported_names(path: Path) -> Iterator[str]:
    """Yield the top-level package of each absolute import and `import_module` call in a file."""
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return  # If the file is ever imported, the import will report the error.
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
    candidates = {folder / f"{name}.py" for folder in folders}
    if name:
        candidates |= {file for folder in folders for file in (folder / name).rglob("*.py")}
    return {path for path in candidates if path.is_file()}
