"""Put the whole run on one offline page."""

from pathlib import Path
from typing import Any

from tamis.experiments.run_report import write_report
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root, run_stage
from tamis.progress import say
from tamis.training.run_folders import clear_recorded

SECTIONS = (
    *("seed", "device", "corpus", "audit", "noise", "score", "filter"),
    *("tokenizer", "model", "train", "decode", "evaluate"),
)


def main(params: Params) -> None:
    page = Path("models/report.html")
    write_report(Path(), {section: params.get(section, Any) for section in SECTIONS}, page)
    say(f"Wrote {page}")
    clear_recorded(project_root(), Path("dvc.lock"))


if __name__ == "__main__":
    run_stage(main)
