"""Where a stage's steps run, and keep their shards until it has ended."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from uuid import uuid4

from ruamel.yaml import YAML

from tamis.common.settings import Affects, IsPath
from tamis.common.workplace import key_of, working_in
from tamis.pipeline import layout
from tamis.pipeline.params import Params

WORK = Path("data/.shards")
# A study sets it for its own runs, and then the param does not count.
ADDRESS_VARIABLE = "TAMIS_CLUSTER"


@dataclass(frozen=True)
class ClusterSettings:
    address: Annotated[str | None, Affects.SPEED, IsPath]


def cluster_address(params: Params) -> str | None:
    return os.environ.get(ADDRESS_VARIABLE, params.get("cluster", ClusterSettings).address) or None


def workplace_of(
    pipeline: layout.Pipeline, stage: str, params: Params
) -> AbstractContextManager[object]:
    def key() -> str:
        # What the Hub has may change at any time.
        is_unstamped = stage == "download" and params.tree["corpus"]["preset"] not in (
            "files",
            "demo",
        )
        if is_unstamped or not pipeline.file.exists():
            return uuid4().hex
        deps = map(Path, YAML(typ="safe").load(pipeline.file)["stages"][stage]["deps"])
        files = (file for dep in (*deps, layout.DRAWS) for file in (dep, *sorted(dep.rglob("*"))))
        return key_of(filter(Path.is_file, files), {**params.tree, "cluster": None})

    return working_in(WORK.with_name(f"{WORK.name}-{stage}"), key, cluster_address(params))
