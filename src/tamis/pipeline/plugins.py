"""A user's own measures and metrics, from the Python files that `plugins` in params.yaml names."""

import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
from itertools import starmap
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tamis.common.discovery import MARK
from tamis.common.files import fingerprint, resolve
from tamis.common.installation import library_stamp
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.inputs import Files, Input
from tamis.pipeline.params import Params
from tamis.pipeline.plugin_imports import Imports, imports_of
from tamis.pipeline.stage import project_root

_folders: set[str] = set()  # of the plug-ins that were loaded


def plugin_files(params: Params) -> dict[str, Path]:
    """A queued experiment or a study runs its own copy of a file that git tracks."""
    files = {}
    for name in params.get("plugins", list[str] | None) or ():
        places = (resolve(name, root) for root in (Path.cwd(), project_root()))
        if not (path := next(filter(Path.is_file, places), None)):
            raise params.error(
                "plugins", f"has {name}, which is no file. Paths start at {project_root()}"
            )
        files[name] = path
    return files


def _imports(name: str, path: Path) -> Imports:
    _load(name, path, path.read_bytes())
    return imports_of(path)


def _with_imported_files(params: Params) -> Files:
    """Return each plug-in, the modules beside it, and the user's other modules that it imports."""
    return {
        os.path.normpath(Path(name).parent / os.path.relpath(file, path.parent)): file
        for name, path in plugin_files(params).items()
        for file in (path, *sorted({*path.parent.glob("*.py"), *_imports(name, path).files}))
    }


def plugin_libraries(params: Params) -> dict[str, str]:
    """Return the versions of the libraries that plug-ins import."""
    imports = starmap(_imports, plugin_files(params).items())
    return library_stamp({library for each in imports for library in each.libraries})


PLUGINS = Input(layout.TRANSLATION.stamp("plugins"), _with_imported_files)
PLUGIN_LIBRARIES = layout.TRANSLATION.stamp("plugin-libraries")


@dataclass(frozen=True)
class Plugin:
    file: str
    path: Path
    function: Any
    lock: Lock = field(default_factory=Lock)  # batches are scored in threads
    start: Path | None = None  # on a worker, where the command's relative paths start

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        return _on_a_worker, (
            _EARLIER,
            self.file,
            self.path,
            self.path.read_bytes(),
            self.name,
            Path.cwd(),
        )

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def line(self) -> int:
        return inspect.unwrap(self.function).__code__.co_firstlineno

    @property
    def version(self) -> str:
        """Return a hash of the plug-in's file, and of the user's modules that it imports."""
        files = self.path, *sorted(imports_of(self.path).files)
        return fingerprint(b"".join(map(Path.read_bytes, files)))

    def error(self, complaint: str) -> UserError:
        return UserError(f"{self.file}, line {self.line}: {self.name} {complaint}.")

    def numbers(self, size: int, *arguments: Any) -> NDArray[np.float64]:
        with (
            self.lock,
            chdir(self.start) if self.start else nullcontext(),
            _explained(self.file, self.path, self.line),
        ):
            found = self.function(*arguments)
            if isinstance(found, pl.Expr):
                found = arguments[0].select(found).to_series()
        try:
            numbers = np.array(list(found) if isinstance(found, Iterator) else found, float)
        except (TypeError, ValueError):
            raise self.error(f"must return numbers, not {found!r:.60}") from None
        if numbers.shape != (size,):
            count = " by ".join(map(str, numbers.shape)) or ("no" if found is None else "1")
            raise self.error(f"returned {count} numbers for {size} lines. Return one for each")
        return numbers


def marked_functions(params: Params, kind: str, taken: list[str]) -> list[Plugin]:
    plugins: list[Plugin] = []
    for file, path in plugin_files(params).items():
        for function in _load(file, path, path.read_bytes()):
            if getattr(function, MARK)[0] == kind:
                plugins.append(plugin := Plugin(file, path, function))
                if plugin.name in taken or not plugin.name.isidentifier():
                    raise plugin.error(f"is taken, or is no name. Give this {kind} another")
                taken = [*taken, plugin.name]
    return plugins


class _EarlierPlugins:
    """A worker outlives edits to the modules that plug-ins import, and serves other projects.

    So it forgets those when it unpickles this, which is once for all plug-ins of a step.
    """

    def __reduce__(self) -> tuple[object, tuple[()]]:
        return _forget_plugins, ()


def _forget_plugins() -> None:
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        tops = (os.path.join(folder, name.partition(".")[0]) for folder in _folders)
        if any(file.startswith((f"{top}.", top + os.sep)) for top in tops):
            del sys.modules[name]
    sys.path[:] = [folder for folder in sys.path if folder not in _folders]
    importlib.invalidate_caches()
    _load.cache_clear()


def _on_a_worker(_: None, file: str, path: Path, content: bytes, name: str, start: Path) -> Plugin:
    with _changing_folder, chdir(start):
        functions = _load(file, path, content)
    function = next(each for each in functions if each.__name__ == name)
    return Plugin(file, path, function, _changing_folder, start)


_EARLIER, _changing_folder = _EarlierPlugins(), Lock()


@cache
def _load(file: str, path: Path, content: bytes) -> list[Any]:
    """Each version of a file runs once. A function that it only imports is not its own."""
    module = ModuleType(f"tamis_plugin_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    sys.path.append(str(path.parent))
    _folders.add(str(path.parent))
    with _explained(file, path):
        exec(compile(content, str(path), "exec"), vars(module))
    marked = [f for f in vars(module).values() if inspect.isfunction(f) and hasattr(f, MARK)]
    if not (functions := [f for f in dict.fromkeys(marked) if f.__module__ == module.__name__]):
        raise UserError(f"{file} has no function with @measure or @metric from tamis.api. Add one.")
    return functions


@contextmanager
def _explained(file: str, path: Path, line: int = 1) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        line = next(filter(None, [*lines[::-1], getattr(error, "lineno", line), line]))
        cause = f"{type(error).__name__}: {error}".strip().splitlines()[0]
        raise UserError(f"{file}, line {line}: the plug-in failed ({cause}). Mend it.") from None
