"""Set up a stage that trains: its device, its processes, and the folder that it resumes from."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from torch.distributed import is_torchelastic_launched

from tamis.common.devices import choose_device, intended_device
from tamis.common.files import file_md5, file_sha256, read_json
from tamis.common.settings import Affects, DeviceName
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.stage import ROOT_VARIABLE, project_root
from tamis.training.distributed.group import joined_group
from tamis.training.distributed.launch import launch, processes_on_a_node
from tamis.training.resume import run_folders
from tamis.training.resume.identity import Identity
from tamis.training.resume.saver import RunContext
from tamis.training.settings import ParallelSettings

# A saved run still resumes after a change to a param that affects only speed or rounding.
RESUMABLE = (Affects.SPEED, Affects.ROUNDING)


def ran_as_several_processes(module: str, settings: ParallelSettings, device: torch.device) -> bool:
    """Run the stage's module as several processes if the settings ask for that, and say if it did.

    If it did, those processes have done all the work, and the caller has nothing left to do.
    """
    processes = processes_on_a_node(settings, device)
    if processes * settings.nodes == 1 or is_torchelastic_launched():
        return False
    launch(module, processes, settings)
    return True


@contextmanager
def training_run(
    stamp: Path,
    settings: Mapping[str, Any],
    inputs: Iterable[Path],
    device: torch.device,
    output: Path,
    metrics: Path,
    halt_hint: str = "",
) -> Iterator[RunContext]:
    """Join the group of processes, lock the run's work folder, and yield the run's context.

    A saved run is resumed only if its `settings`, its `inputs` and its `stamp` (a file with hashes
    of the stage's code) are the same. The `with` block must write the file `metrics`. When that
    file's hash later appears in dvc.lock, the work folder can be removed.
    """
    root = project_root()
    stage = stamp.stem
    with joined_group(device) as group, ExitStack() as stack:
        input_hashes = _hashes(inputs) if group.is_main else {}

        def claim_work_folder() -> str:
            identity = Identity.of(stage, settings, read_json(stamp), input_hashes)
            return str(stack.enter_context(run_folders.claim(root, identity)))

        work = Path(group.from_main(claim_work_folder))
        logs = root / layout.LOGS / f"{stage}-{work.name}"
        # `tamis study` sets this variable. It has already forecast the time of all its runs.
        wants_forecast = ROOT_VARIABLE not in os.environ
        yield RunContext(group, work, logs, output, halt_hint, wants_forecast)
        if group.is_main:
            if _hashes(inputs) != input_hashes:
                raise UserError(
                    f"The data changed while the stage `{stage}` ran, so its result would be "
                    "recorded under data that did not make it. Run it again."
                )
            run_folders.mark_finished(work, receipt=file_md5(metrics))


def _hashes(inputs: Iterable[Path]) -> dict[str, str]:
    """Return the SHA-256 of each file by its path. A folder stands for the files in it."""
    files = []
    for path in inputs:
        files += sorted(path.iterdir()) if path.is_dir() else [path]
    return {file.as_posix(): file_sha256(file) for file in files}


def device_of(params: Params) -> torch.device:
    """Return the device that a stage is to run on.

    Only a process that torchrun has started tests its GPU here. Any other process may do no more
    than start those, so it must not take GPU memory. The stage `source` has already tested the
    first GPU.
    """
    name = params.get("device", DeviceName)
    return choose_device(name) if is_torchelastic_launched() else intended_device(name)
