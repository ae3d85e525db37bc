"""Git's command line."""

import subprocess
from pathlib import Path

from tamis.errors import UserError


def git(folder: Path, *arguments: str | Path, check: bool = True) -> bytes:
    """Its output. Without `check`, a failure gives none."""
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    if done.returncode and check:
        raise UserError(
            f"git {arguments[0]} failed: {done.stderr.decode(errors='replace').strip()}"
        )
    return b"" if done.returncode else done.stdout
