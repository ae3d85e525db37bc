"""The frame around a stage that trains: its team, and the folder that it resumes from."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
from torch.distributed import is_torchelastic_launched

from tamis.decoding.settings import SearchSettings
from tamis.errors import UserError
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.pipeline.stamps import code_stamp
from tamis.storage import file_md5, file_sha256, fingerprint, read_json
from tamis.training import run_folders
from tamis.training.forecast import Scoring
from tamis.training.identity import Identity
from tamis.training.keeper import Site
from tamis.training.launch import launch, processes_on_a_node
from tamis.training.settings import ParallelSettings
from tamis.training.team import joined_team

LOGS = "logs"


def launched_others(module: str, settings: ParallelSettings, device: torch.device) -> bool:
    """If the stage is to run as several processes, start them and wait. They do all of its work."""
    processes = processes_on_a_node(settings, device)
    if processes * settings.nodes == 1 or is_torchelastic_launched():
        return False
    launch(module, processes, settings)
    return True


@contextmanager
def training_site(
    script: Path,
    settings: Mapping[str, Any],
    inputs: Iterable[Path],
    device: torch.device,
    output: Path,
    metrics: Path,
    halt_hint: str = "",
) -> Iterator[Site]:
    """A run resumes only one with the same `settings`, `inputs` and code.

    The body must write `metrics`, by whose hash DVC's record of the run is later recognised.
    """
    root, stage = project_root(), script.stem
    with joined_team(device) as team, ExitStack() as stack:
        data = _hashes(inputs) if team.leads else {}

        def claim() -> str:
            code = {**code_stamp(script), script.name: fingerprint(script.read_bytes())}
            identity = Identity.of(stage, settings, code, data)
            return str(stack.enter_context(run_folders.claim(root, identity)))

        work = Path(team.from_leader(claim))
        yield Site(team, work, root / LOGS / f"{stage}-{work.name}", output, halt_hint)
        if team.leads:
            if _hashes(inputs) != data:
                raise UserError(
                    f"The data changed while the stage `{stage}` ran, so its result would be "
                    "recorded under data that did not make it. Run it again."
                )
            receipt = file_md5(metrics)
            run_folders.mark_finished(work, receipt)


def scoring_ahead(workspace: Path, params: Params) -> Scoring:
    """Only the forecast reads these, so they are no deps of training, and may be missing."""
    with suppress(UserError, OSError):
        sizes = read_json(workspace / "metrics/corpus.json")["corpus"]
        pairs = sum(sizes.values()) - sizes["train"]
        models = 2 if params.get("train.init", str | None) else 1
        return Scoring(models * pairs, params.get("decode", SearchSettings))
    return Scoring()


def _hashes(inputs: Iterable[Path]) -> dict[str, str]:
    files = [f for path in inputs for f in (sorted(path.iterdir()) if path.is_dir() else [path])]
    return {file.as_posix(): file_sha256(file) for file in files}
