"""Calls of git's command line."""

import subprocess
from pathlib import Path

from tamis.errors import UserError

# Commits are made under this identity where the user has set none.
FALLBACK_IDENTITY = {"user.name": "Tamis", "user.email": "tamis@localhost"}


def git(folder: Path, *arguments: str | Path, check: bool = True) -> bytes:
    """Run git in a folder, and return its output.

    A failure raises a `UserError`. With `check=False`, a failure returns b"" instead.
    """
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    if done.returncode and check:
        raise UserError(f"git failed: {done.stderr.decode(errors='replace').strip()}")
    return b"" if done.returncode else done.stdout


def identity(folder: Path) -> dict[str, str]:
    """Return the git settings `user.name` and `user.email` to commit with, as a dict."""
    return {
        key: git(folder, "config", key, check=False).decode().strip() or fallback
        for key, fallback in FALLBACK_IDENTITY.items()
    }
