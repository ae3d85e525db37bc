"""The work folder and the cluster that a stage's steps use."""

import os
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from uuid import uuid4

from ruamel.yaml import YAML

from tamis.common.files import flatten
from tamis.common.settings import Affects, IsPath
from tamis.executor.workplace import resume_key, working_in
from tamis.pipeline import layout
from tamis.pipeline.params import Params

# A study sets this environment variable for its runs. It overrides the param cluster.address.
ADDRESS_VARIABLE = "TAMIS_CLUSTER"


@dataclass(frozen=True)
class ClusterSettings:
    """These are the params of the section `cluster`."""

    address: Annotated[str | None, Affects.SPEED, IsPath]


def cluster_address(params: Params) -> str | None:
    """Return the address of the Dask scheduler to use, or None to work on this machine."""
    return os.environ.get(ADDRESS_VARIABLE, params.get("cluster", ClusterSettings).address) or None


def workplace_of(
    pipeline: layout.Pipeline, stage: str, params: Params
) -> AbstractContextManager[object]:
    """Return the context that gives a stage's steps their work folder and their cluster."""
    folder = Path(f"data/.{pipeline.name}-{stage}")
    return working_in(folder, lambda: _resume_key(pipeline, stage, params), cluster_address(params))


def _resume_key(pipeline: layout.Pipeline, stage: str, params: Params) -> str:
    """Return a hash of the params and the stage's deps, which names the stage's work folder.

    A rerun with the same hash reuses the finished shards. If the stage's inputs cannot be hashed,
    the result is random, so the stage starts anew.
    """
    values = flatten({**params.tree, "cluster": None})
    deps = _declared_deps(pipeline, stage, values)
    # A data set on the Hugging Face Hub may change at any time, and cannot be hashed here.
    is_remote = stage == "download" and values["corpus.preset"] not in ("files", "demo")
    if is_remote or not deps or not all(dep.exists() for dep in deps):
        return uuid4().hex
    paths = [path for dep in (*deps, layout.DRAWS) for path in (dep, *sorted(dep.rglob("*")))]
    return resume_key([path for path in paths if path.is_file()], values)


def _declared_deps(pipeline: layout.Pipeline, stage: str, values: dict[str, Any]) -> list[Path]:
    """Return a stage's deps from dvc.yaml, with each `${key}` replaced by that param's value."""
    if not pipeline.file.exists():
        return []
    stages = YAML(typ="safe").load(pipeline.file)["stages"]
    return [
        Path(re.sub(r"\$\{(.*?)}", lambda match: str(values.get(match[1])), dep))
        for dep in stages.get(stage, {}).get("deps", ())
    ]
