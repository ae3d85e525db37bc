"""A stage depends on code through its stamp, a file with a hash for each module that it runs.

Only the definitions that a stage's script can reach are hashed, without comments and docstrings. A
stamp is the same whether Tamis is in `src/` or installed, so one dvc.yaml serves both cases. A
stamp also has the versions of the libraries that those definitions import, except for
`UNSTAMPED_LIBRARIES`.
"""

import sys
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from tamis.common.files import fingerprint, read_json, short_hash, write_json
from tamis.common.installation import (
    LIBRARY,
    TEMPLATES,
    code_fingerprint,
    first_code_fingerprint,
    library_stamp,
)
from tamis.pipeline.reachability import definitions_in, locate_module, reached_from

# If a stage reaches code that calls this function, the HTML templates beside that code are hashed.
WRITE_PAGE = "write_page"
# A stage that reaches this function trains a model. Its stamp has no library versions, so that an
# upgrade of a library does not repeat the training. Its metrics record the versions instead.
TRAINING_MODULE = "tamis.training.loop"
TRAINING_FUNCTION = "train"
# Stamps leave these libraries out, since another version changes at most the rounding of a result.
UNSTAMPED_LIBRARIES = {
    *("torch", "numba", "llvmlite", "safetensors", "tensorboard", "huggingface_hub"),
    *("cloudpickle", "distributed", "dvc", "dvc_data", "filelock", "pathspec", "platformdirs"),
    *("psutil", "pydantic", "pydantic_core", "rich", "ruamel", "tamis", "xopen"),
}


def code_stamp(script: Path) -> dict[str, str]:
    """Return a stage's stamp: the hashes of the code that it reaches, and libraries' versions."""
    hashes, libraries = _cached_analysis(script)
    return hashes | library_stamp(libraries)


def _cached_analysis(script: Path) -> tuple[dict[str, str], list[str]]:
    """Return the hashes of the code that a script reaches, and the libraries that this code uses.

    The result is cached in the user's cache folder. Otherwise every stage of every run would have
    to parse Tamis's source code.
    """
    code = first_code_fingerprint()
    key = short_hash(f"{code} {script.stem} ".encode() + script.read_bytes())
    cache_file = user_cache_path("tamis") / "stamps" / f"{key}.json"
    with suppress(OSError, ValueError):
        return read_json(cache_file)
    reached = reached_from(script)
    analysis = _hashes_of(reached, script), _libraries_used(reached, script)
    # If the code has been edited meanwhile, the result does not belong under this key.
    if code_fingerprint() == code:
        with suppress(OSError):
            write_json(cache_file, analysis)
    return analysis


def _libraries_used(reached: dict[str, set[str]], script: Path) -> list[str]:
    """Return the libraries that the reached definitions import, and that a stamp should name."""
    if TRAINING_FUNCTION in reached.get(TRAINING_MODULE, ()):
        return []
    packages = set()
    for module, names in reached.items():
        definitions = definitions_in(locate_module(module) or script)
        for name in names:
            for source, imported in definitions[name].imports:
                packages.add((source or imported).partition(".")[0])
    return sorted(packages - UNSTAMPED_LIBRARIES - sys.stdlib_module_names)


def _hashes_of(reached: dict[str, set[str]], script: Path) -> dict[str, str]:
    """Return a hash of each module's reached definitions, and of the HTML templates they use."""
    hashes = {}
    for module, names in sorted(reached.items()):
        path = locate_module(module)
        definitions = definitions_in(path or script)
        code = [" ".join([name, *definitions[name].code]) for name in sorted(names)]
        hashes[module] = fingerprint("\n".join(code).encode())
        if path and WRITE_PAGE in names:
            for template in sorted(path.with_name(TEMPLATES).glob("*.*")):
                template_name = template.relative_to(LIBRARY).as_posix()
                hashes[template_name] = fingerprint(template.read_text("utf-8").encode())
    return hashes
