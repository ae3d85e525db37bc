"""Decorators that compile Numba kernels, and cache the compiled code once for each machine."""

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

# An array that a kernel takes. It is contiguous, unless the kernel says otherwise.
Array = Any


@cache
def _folder_hash(folder: Path) -> str:
    """Return a hash of a folder of kernels, since a kernel may call any helper there.

    The folder's name counts too, because compiled code names the module that it came from.
    """
    trees = (ast.parse(path.read_bytes()) for path in sorted(folder.glob("*.py")))
    content = "/".join(folder.parts[-2:]) + "".join(map(ast.dump, trees))
    return hashlib.sha256(content.encode()).hexdigest()[:16]


class _ByContent(caching.UserWideCacheLocator):  # type: ignore[misc]
    """This tells Numba to find a kernel's cache by the hash of its source code.

    By default, Numba identifies code by its file's path and modification time. Each DVC experiment
    has its own copy of the library, which would then be compiled anew.
    """

    def get_cache_path(self) -> str:
        name = f"{self.get_source_stamp()}-{numba.__version__}"
        return str(user_cache_path("tamis") / "kernels" / name)

    def get_source_stamp(self) -> str:
        return _folder_hash(Path(self._py_file).parent)

    def get_disambiguator(self) -> str:
        return "0"


class _Storage(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """This is Numba's storage of compiled code, with `_ByContent` to choose its folder."""

    _locator_classes = (_ByContent,)


class _LockedCache(caching.FunctionCache):  # type: ignore[misc]
    """This is Numba's cache of one function, with a file lock around each read and write.

    Without the lock, two processes that save at once could give one file name to the code for two
    different argument types.
    """

    _impl_class = _Storage

    def load_overload(self, *arguments: Any) -> Any:
        with FileLock(Path(self.cache_path, "lock")):
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        with FileLock(Path(self.cache_path, "lock")):
            super().save_overload(*arguments)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that is inlined into the kernels that call it.

    It is compiled without Numba's runtime, which would count the references to each array in every
    call. So it cannot allocate arrays.
    """
    return numba.njit(function, nogil=True, error_model="numpy", forceinline=True, _nrt=False)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls, and keep its code in the user's cache folder.

    A kernel releases the GIL. Like a helper, it cannot allocate arrays.
    """
    compiled = numba.njit(function, nogil=True, error_model="numpy", _nrt=False)
    # There is no locator if the cache folder cannot be written to.
    locator = _ByContent.from_function(function, inspect.getfile(function))
    if locator:
        compiled._cache = _LockedCache(function)
    return compiled
