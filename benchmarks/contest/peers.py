"""Each peer has an environment of its own."""

import subprocess
import sys
from pathlib import Path

from tamis.storage import read_json, write_json

PEERS = Path("build/peers").absolute()


def installed(name: str, requirements: list[str]) -> Path:
    """The folder of its programs."""
    folder, receipt = PEERS / name, PEERS / name / "requirements.json"
    if not receipt.exists() or read_json(receipt) != requirements:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *requirements], check=True)
        write_json(receipt, requirements)
    return folder / "bin"
