"""What must be the same wherever, and whenever, a shard is worked on."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

import tamis
from tamis.common.files import fingerprint

LIBRARY = Path(tamis.__file__).parent
TEMPLATES = "common/templates"
# Another version of one of these might give other hashes, pieces or bytes.
LIBRARIES = ("polars", "pyarrow", "numpy", "numba", "sentencepiece", "ftfy")


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


def code_fingerprint() -> str:
    """Of the library's modules and pages, as they are on disk now."""
    modules = (path for path in LIBRARY.rglob("*.py") if LIBRARY / "template" not in path.parents)
    files = sorted([*modules, *(LIBRARY / TEMPLATES).glob("*.*")])
    named = (bytes(path.relative_to(LIBRARY)) + path.read_bytes() for path in files)
    return fingerprint(b"\0".join(named))


@cache
def first_code_fingerprint() -> str:
    """As this process first found it, since it keeps the modules that it has read."""
    return code_fingerprint()


@cache
def installation() -> dict[str, str]:
    return {"Tamis": first_code_fingerprint()} | library_versions()
