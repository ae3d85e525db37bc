"""What must be the same wherever, and whenever, a shard is worked on."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

import tamis
from tamis.common.files import fingerprint

# Another version of one of these might give other hashes, pieces or bytes.
LIBRARIES = ("polars", "pyarrow", "numpy", "numba", "sentencepiece", "ftfy")


@cache
def library_versions() -> dict[str, str]:
    return {name: version(name) for name in LIBRARIES}


@cache
def installation() -> dict[str, str]:
    """As this process first found it, since a worker keeps the modules that it has imported."""
    library = Path(tamis.__file__).parent
    modules = (
        path for path in sorted(library.rglob("*.py")) if library / "template" not in path.parents
    )
    code = fingerprint(b"".join(map(Path.read_bytes, modules)))
    return {"Tamis": code} | library_versions()
