"""The versions of Tamis's code and of its libraries.

A stage's stamp (a file with hashes of the stage's code) records these versions. A cluster's workers
must have the same versions as the command that uses them.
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
# A module that writes an HTML page keeps its Jinja templates in a sibling folder of this name.
TEMPLATES = "templates"
# Another version of one of these libraries might change hashes, subword pieces or output bytes.
LIBRARIES = ("polars", "pyarrow", "numpy", "numba", "sentencepiece", "ftfy")
# In a stamp, the key for a library's version is this prefix and the library's name.
LIBRARY_PREFIX = "library "
# Another version of one of these libraries may change a trained model, as another seed would.
TRAINING_LIBRARIES = ("torch", "numpy", "numba")


def library_stamp(names: Iterable[str]) -> dict[str, str]:
    """Return the installed versions of these libraries, as entries for a stamp.

    An entry looks like {"library numpy": "2.1.0"}. A library that is not installed is left out.
    """
    versions = {}
    for name in sorted(names):
        with suppress(PackageNotFoundError):
            versions[LIBRARY_PREFIX + name] = version(name)
    return versions


def training_versions() -> list[str]:
    """Return the name and version of each library that may change a training's result.

    The result is a list and not a dict, because DVC leaves lists out of its tables of metrics.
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
