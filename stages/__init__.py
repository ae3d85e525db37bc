"""The pipeline's stages. Python runs this file before each of them."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

# `.venv/bin/dvc` starts whichever `python` is on PATH, which may be one without Tamis.
_venv = Path(os.environ.get("DVC_ROOT", ".")).resolve() / ".venv"
_python = _venv / "bin" / "python"
if (
    find_spec("tamis") is None
    and _python.exists()
    and Path(sys.prefix).resolve() != _venv.resolve()
):
    os.execv(_python, [str(_python), *sys.orig_argv[1:]])

# A queued experiment must run its own copy of the library, not the workspace's installed one.
_library = Path(__file__).resolve().parents[1] / "src"
if (_library / "tamis").is_dir():
    sys.path.insert(0, str(_library))
