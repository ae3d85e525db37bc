"""The versions of Tamis's code and of its libraries.

Stamps record them, and a cluster's workers must have the same as the command.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import tamis
from tamis.common.files import fingerprint

# The folder of the package `tamis`.
LIBRARY = Path(tamis.__file__).parent
# A module that writes a page has its templates in a folder of this name beside it.
TEMPLATES = "templates"
# Another version of one of these might give other hashes, pieces or bytes.
LIBRARIES = ("polars", "pyarrow", "numpy", "numba", "sentencepiece", "ftfy")
# In a stamp, this comes before the name of a library.
LIBRARY_PREFIX = "library "
# A training's result may change with these, as it does with its seed.
TRAINING_LIBRARIES = ("torch", "numpy", "numba")


def library_stamp(names: Iterable[str]) -> dict[str, str]:
    """Return a stamp's entries for these libraries: the version of each that is installed."""
    versions = {}
    for name in sorted(names):
        with suppress(PackageNotFoundError):
            versions[LIBRARY_PREFIX + name] = version(name)
    return versions


def training_versions() -> list[str]:
    """Return the name and version of each library that may change a training's result.

    It is a list, because DVC leaves lists out of its tables of metrics.
    """
    return [f"{name} {version(name)}" for name in TRAINING_LIBRARIES]


@cache
def library_versions() -> dict[str, str]:
    """Return the version of each library that may change the result of a step on a corpus."""
    return {name: version(name) for name in LIBRARIES}


def code_fingerprint() -> str:
    """Return a hash of Tamis's modules and page templates, as they are on disk at this moment."""
    modules = (path for path in LIBRARY.rglob("*.py") if LIBRARY / "template" not in path.parents)
    files = sorted([*modules, *LIBRARY.rglob(f"{TEMPLATES}/*.*")])
    contents = (bytes(path.relative_to(LIBRARY)) + path.read_bytes() for path in files)
    return fingerprint(b"\0".join(contents))


@cache
def first_code_fingerprint() -> str:
    """Return `code_fingerprint` as it was when this process first asked for it.

    A process keeps the modules that it has imported, so a later edit does not change what it runs.
    """
    return code_fingerprint()


@cache
def installation() -> dict[str, str]:
    """Return the versions that a cluster's workers must share with the command, by name."""
    return {"Tamis": first_code_fingerprint()} | library_versions()
