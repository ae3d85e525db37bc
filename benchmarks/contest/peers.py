"""Each peer has an environment of its own."""

import subprocess
import sys
from pathlib import Path

from tamis.common.files import read_json, write_json
from tamis.evaluation.metric import Outputs, count_lines, scores_of
from tamis.evaluation.metrics.bleu import BLEU

PEERS = Path("build/peers").absolute()


def installed(name: str, requirements: list[str]) -> Path:
    """Install a peer in its own environment, and return the folder of its programs."""
    folder, receipt = PEERS / name, PEERS / name / "requirements.json"
    if not receipt.exists() or read_json(receipt) != requirements:
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *requirements], check=True)
        write_json(receipt, requirements)
    return folder / "bin"


def bleu(translations: list[str], references: list[str]) -> float:
    return scores_of(count_lines(Outputs((), references, translations, "fr"), [BLEU]))["bleu"]
