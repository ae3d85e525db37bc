"""What must be the same wherever, and whenever, a shard is worked on."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import tamis
from tamis.common.files import fingerprint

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
    """Return the versions of those of these libraries that are installed."""
    versions = {}
    for name in sorted(names):
        with suppress(PackageNotFoundError):
            versions[LIBRARY_PREFIX + name] = version(name)
    return versions


def training_versions() -> list[str]:
    """It is a list, which DVC leaves out of its tables of metrics."""
    return [f"{name} {version(name)}" for name in TRAINING_LIBRARIES]


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def code_fingerprint() -> str:
    """Of the library's modules and pages, as they are on disk now."""
    modules = (path for path in LIBRARY.rglob("*.py") if LIBRARY / "template" not in path.parents)
    files = sorted([*modules, *LIBRARY.rglob(f"{TEMPLATES}/*.*")])
    named = (bytes(path.relative_to(LIBRARY)) + path.read_bytes() for path in files)
    return fingerprint(b"\0".join(named))


@cache
def first_code_fingerprint() -> str:
    """As this process first found it, since it keeps the modules that it has read."""
    return code_fingerprint()


@cache
def installation() -> dict[str, str]:
    return {"Tamis": first_code_fingerprint()} | library_versions()
