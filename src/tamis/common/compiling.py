"""Compile a Numba kernel once for each machine."""

import ast
import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from filelock import FileLock
from numba.core import caching
from platformdirs import user_cache_path

Array = Any  # contiguous, unless a kernel says otherwise


@cache
def _version(folder: Path) -> str:
    """Return a hash of a folder of kernels, since a kernel may call any helper there.

    The folder's name counts too, because compiled code names the module that it came from.
    """
    trees = (ast.parse(path.read_bytes()) for path in sorted(folder.glob("*.py")))
    content = "/".join(folder.parts[-2:]) + "".join(map(ast.dump, trees))
    return hashlib.sha256(content.encode()).hexdigest()[:16]


class _ByContent(caching.UserWideCacheLocator):  # type: ignore[misc]
    """Numba goes by a file's path and time, so each experiment's copy would be compiled anew."""

    def get_cache_path(self) -> str:
        return str(
            user_cache_path("tamis") / "kernels" / f"{self.get_source_stamp()}-{numba.__version__}"
        )

    def get_source_stamp(self) -> str:
        return _version(Path(self._py_file).parent)

    def get_disambiguator(self) -> str:
        return "0"


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_ByContent,)


class _LockedCache(caching.FunctionCache):  # type: ignore[misc]
    """Two processes that save at once could give the code for two types one file name."""

    _impl_class = _Storage

    def load_overload(self, *arguments: Any) -> Any:
        with FileLock(Path(self.cache_path, "lock")):
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        with FileLock(Path(self.cache_path, "lock")):
            super().save_overload(*arguments)


def helper(function: Callable[..., Any]) -> Any:
    """Without Numba's runtime, which would count references to each array in every call."""
    return numba.njit(function, nogil=True, error_model="numpy", forceinline=True, _nrt=False)


def kernel(function: Callable[..., Any]) -> Any:
    compiled = numba.njit(function, nogil=True, error_model="numpy", _nrt=False)
    if _ByContent.from_function(
        function, inspect.getfile(function)
    ):  # there is a folder to write to
        compiled._cache = _LockedCache(function)
    return compiled
