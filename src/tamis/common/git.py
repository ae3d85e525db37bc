"""Git's command line."""

import subprocess
from pathlib import Path

from tamis.errors import UserError


def git(folder: Path, *arguments: str | Path, check: bool = True) -> bytes:
    """Its output. Without `check`, a failure gives none."""
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    if done.returncode and check:
        raise UserError(f"git failed: {done.stderr.decode(errors='replace').strip()}")
    return b"" if done.returncode else done.stdout


def identity(folder: Path) -> dict[str, str]:
    """The user's own, or one to commit with where none is set."""
    fallbacks = {"user.name": "Tamis", "user.email": "tamis@localhost"}
    found = {key: git(folder, "config", key, check=False).decode().strip() for key in fallbacks}
    return {key: found[key] or fallbacks[key] for key in fallbacks}
