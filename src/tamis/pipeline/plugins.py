"""Load a user's own measures and metrics, from the files that the param `plugins` names."""

import importlib
import inspect
import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import chdir, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cache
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

# The folders of the plug-ins that this process has loaded. They are also on `sys.path`.
_plugin_folders: set[str] = set()
# All threads of a worker share one current folder, so only one at a time may change it.
_current_folder_lock = Lock()


def plugin_files(params: Params) -> dict[str, Path]:
    """Return the path of each plug-in, by the name that the params give it.

    A queued experiment or a study runs in a copy of the project. That copy, the current folder, is
    searched before the original, so the run uses its own version of a file that git tracks.
    """
    files = {}
    for name in params.get("plugins", list[str] | None) or ():
        path = resolve(name, Path.cwd())
        if not path.is_file():
            path = resolve(name, project_root())
        if not path.is_file():
            raise params.error(
                "plugins", f"has {name}, which is no file. Paths start at {project_root()}"
            )
        files[name] = path
    return files


def _imports(name: str, path: Path) -> Imports:
    """Load a plug-in, and return what it imports."""
    _load(name, path, path.read_bytes())
    return imports_of(path)


def _with_imported_files(params: Params) -> Files:
    """Return the plug-in files, the modules beside them, and the user's modules they import."""
    files = {}
    for name, path in plugin_files(params).items():
        modules = {*path.parent.glob("*.py"), *_imports(name, path).files}
        for file in (path, *sorted(modules)):
            # The name is built from the plug-in's name in the params, so it is the same on every
            # machine.
            file_name = Path(name).parent / os.path.relpath(file, path.parent)
            files[os.path.normpath(file_name)] = file
    return files


def plugin_libraries(params: Params) -> dict[str, str]:
    """Return the versions of the libraries that plug-ins import."""
    libraries: set[str] = set()
    for name, path in plugin_files(params).items():
        libraries |= _imports(name, path).libraries
    return library_stamp(libraries)


PLUGINS = Input(layout.TRANSLATION.stamp("plugins"), _with_imported_files)
PLUGIN_LIBRARIES = layout.TRANSLATION.stamp("plugin-libraries")


@dataclass(frozen=True)
class Plugin:
    """A plug-in is one function of the user's that is decorated with `@measure` or `@metric`."""

    file: str  # This is the file's name as the params give it, for messages.
    path: Path
    function: Any
    # Batches are scored in threads, and the user's function may not be thread-safe.
    lock: Lock = field(default_factory=Lock)
    # On a worker, this is the command's current folder, which the function is run in.
    command_folder: Path | None = None

    def __reduce__(self) -> tuple[object, tuple[object, ...]]:
        """Pickle the plug-in as its file's content, which a cluster's worker loads again."""
        content = self.path.read_bytes()
        return _load_on_worker, (
            _WORKER_RESET,
            self.file,
            self.path,
            content,
            self.name,
            Path.cwd(),
        )

    @property
    def name(self) -> str:
        """Return the function's name, which is also the name of the measure or the metric."""
        return self.function.__name__

    @property
    def line(self) -> int:
        """Return the line of the file at which the function's definition starts."""
        return inspect.unwrap(self.function).__code__.co_firstlineno

    @property
    def version(self) -> str:
        """Return a hash of the plug-in's file, and of the user's modules that it imports."""
        files = self.path, *sorted(imports_of(self.path).files)
        return fingerprint(b"".join(file.read_bytes() for file in files))

    def error(self, complaint: str) -> UserError:
        """Return an error that gives the function's file, line and name before the complaint."""
        return UserError(f"{self.file}, line {self.line}: {self.name} {complaint}.")

    def numbers(self, size: int, *arguments: Any) -> NDArray[np.float64]:
        """Call the function, and return its result as an array. It must have `size` numbers.

        If the function returns a Polars expression, the expression is evaluated on the first
        argument.
        """
        in_folder = chdir(self.command_folder) if self.command_folder else nullcontext()
        with self.lock, in_folder, _explained(self.file, self.path, self.line):
            result = self.function(*arguments)
            if isinstance(result, pl.Expr):
                result = arguments[0].select(result).to_series()
        try:
            numbers = np.array(list(result) if isinstance(result, Iterator) else result, float)
        except (TypeError, ValueError):
            raise self.error(f"must return numbers, not {result!r:.60}") from None
        if numbers.shape == (size,):
            return numbers
        if numbers.shape:
            count = " by ".join(str(length) for length in numbers.shape)
        else:
            count = "no" if result is None else "1"
        raise self.error(f"returned {count} numbers for {size} lines. Return one for each")


def marked_functions(params: Params, kind: str, taken: list[str]) -> list[Plugin]:
    """Return the plug-ins of one kind, "measure" or "metric".

    Their names must differ from each other, and from the built-in names in `taken`.
    """
    plugins = []
    names = set(taken)
    for file, path in plugin_files(params).items():
        for function in _load(file, path, path.read_bytes()):
            if getattr(function, MARK)[0] != kind:
                continue
            plugin = Plugin(file, path, function)
            if plugin.name in names or not plugin.name.isidentifier():
                raise plugin.error(f"is taken, or is no name. Give this {kind} another")
            names.add(plugin.name)
            plugins.append(plugin)
    return plugins


class _WorkerReset:
    """Unpickling this object makes a worker forget the plug-ins that it has loaded before.

    A worker runs for long. Meanwhile the user may edit a module that a plug-in imports, or send
    work from another project. All pickled plug-ins refer to one instance of this class, so the
    reset happens only once for each step.
    """

    def __reduce__(self) -> tuple[object, tuple[()]]:
        return _forget_plugins, ()


_WORKER_RESET = _WorkerReset()


def _forget_plugins() -> None:
    """Unload the plug-ins and the modules that were imported from their folders."""
    for name, module in list(sys.modules.items()):
        # This avoids `module.__file__`, which would make a lazy module import itself.
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        # If the module `a.b` came from a plug-in folder, its file is `a.py` or lies under `a/`
        # there.
        stems = [os.path.join(folder, name.partition(".")[0]) for folder in _plugin_folders]
        if any(file.startswith((f"{stem}.", stem + os.sep)) for stem in stems):
            del sys.modules[name]
    sys.path[:] = [folder for folder in sys.path if folder not in _plugin_folders]
    importlib.invalidate_caches()
    _load.cache_clear()


def _load_on_worker(
    _reset: None, file: str, path: Path, content: bytes, name: str, command_folder: Path
) -> Plugin:
    """Rebuild a pickled plug-in on a worker.

    `_reset` is unused. It comes first so that `_WorkerReset` is unpickled before the plug-in loads.
    """
    with _current_folder_lock, chdir(command_folder):
        functions = _load(file, path, content)
    function = next(function for function in functions if function.__name__ == name)
    return Plugin(file, path, function, _current_folder_lock, command_folder)


@cache
def _load(file: str, path: Path, content: bytes) -> list[Any]:
    """Run a plug-in's file, and return its functions that have `@measure` or `@metric`.

    The result is cached, so each version of a file runs once. A decorated function that the file
    only imports is left out.
    """
    module = ModuleType(f"tamis_plugin_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))
    _plugin_folders.add(str(path.parent))
    with _explained(file, path):
        exec(compile(content, str(path), "exec"), vars(module))
    functions = [
        value
        for value in vars(module).values()
        if inspect.isfunction(value)
        and hasattr(value, MARK)
        and value.__module__ == module.__name__
    ]
    if not functions:
        raise UserError(f"{file} has no function with @measure or @metric from tamis.api. Add one.")
    return list(dict.fromkeys(functions))  # A function may have several names.


@contextmanager
def _explained(file: str, path: Path, default_line: int = 1) -> Iterator[None]:
    """Turn any failure of a plug-in's code in the block into an error that names its line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        line = _failing_line(error, path) or default_line
        cause = f"{type(error).__name__}: {error}".strip().splitlines()[0]
        raise UserError(f"{file}, line {line}: the plug-in failed ({cause}). Mend it.") from None


def _failing_line(error: BaseException, path: Path) -> int | None:
    """Return the number of the line in `path` at which an error arose, or None if it is unknown."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == str(path) and frame.lineno:
            return frame.lineno
    return getattr(error, "lineno", None)
