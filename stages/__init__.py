"""The pipeline's stages, which dvc.yaml describes. Python runs this file before each of them."""

import atexit
import gc
import os
import sys
from importlib.util import find_spec
from pathlib import Path

# Imports and readers make millions of objects, which Python would search for cycles far too often.
gc.set_threshold(200_000)
# This spares the last search, when Python exits.
atexit.register(gc.freeze)

# `.venv/bin/dvc` starts whichever `python` is on PATH, which may be one without Tamis.
_venv = Path(os.environ.get("DVC_ROOT", ".")).resolve() / ".venv"
_python = _venv / "bin" / "python"
if find_spec("tamis") is None:
    # Start again with the project's own Python, unless this is it.
    if _python.exists() and Path(sys.prefix).resolve() != _venv.resolve():
        os.execv(_python, [str(_python), *sys.orig_argv[1:]])
    sys.exit(f"Error: {sys.executable} has no Tamis. Activate the environment that has it.")

# A queued experiment must run its own copy of the library, not the workspace's installed one.
_root = Path(__file__).resolve().parents[1]
if (_root / "src/tamis").is_dir():
    sys.path.insert(0, str(_root / "src"))
else:
    # A project from `tamis init` has no `src/`, and its scripts may be older than the library.
    from tamis.errors import plain_errors
    from tamis.scaffold import refuse_outdated

    with plain_errors():
        refuse_outdated(_root)
