"""`tamis plan`, which writes the budget that fits a given time into params.yaml."""

import os
import subprocess
import sys
from pathlib import Path

from tamis.common.files import write_durably
from tamis.common.progress import Progress, duration, say
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.project.params_text import with_value
from tamis.training.settings import TrainSettings
from tamis.translation.planning import longest_run_within


def plan_budget(minutes: float) -> None:
    """Prepare the data, time this machine, and set `train.max_tokens` to what fits the minutes."""
    if not (layout.PARAMS.exists() and layout.TRANSLATION.file.exists()):
        raise UserError("This folder is not a project. Change to one, or run `tamis init`.")
    params = Params(layout.PARAMS)
    settings = params.get("train", TrainSettings)
    if settings.extensions or settings.halt_at:
        key = "train.extend" if settings.extensions else "train.halt_at"
        raise params.error(key, "belongs to the run of the present budget. Set it to null first")
    _prepare_data()
    with Progress("Timing this machine", total=None):
        run = longest_run_within(60 * minutes, params, Path())
    if run.seconds > 60 * minutes:
        raise UserError(
            f"Even the shortest run takes about {duration(run.seconds)} here, most of it to score "
            "the model. Allow more minutes, or use smaller valid and test sets."
        )
    text = with_value(layout.PARAMS.read_bytes().decode(), "train.max_tokens", run.tokens)
    write_durably(layout.PARAMS, text.encode())
    say(f"train.max_tokens is now {run.tokens:,}, for a model with {run.shape.describe()}.")
    say(f"`dvc repro` will take about {duration(run.seconds)} on this machine.")


def _prepare_data() -> None:
    """Run the stages before training, which the next `dvc repro` then need not repeat."""
    # DVC starts each stage with the `python` that it finds on PATH.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, "-m", "dvc", "repro", "encode"]
    if subprocess.run(command, env={**os.environ, "PATH": path}, check=False).returncode:
        raise UserError("The data could not be prepared, so params.yaml is unchanged.")
