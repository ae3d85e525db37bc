"""Where a stage's steps run, and keep their shards until it has ended."""

import os
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated
from uuid import uuid4

from ruamel.yaml import YAML

from tamis.common.files import flatten
from tamis.common.settings import Affects, IsPath
from tamis.executor.workplace import key_of, working_in
from tamis.pipeline import layout
from tamis.pipeline.params import Params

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
        flat = flatten({**params.tree, "cluster": None})
        declared = YAML(typ="safe").load(pipeline.file)["stages"] if pipeline.file.exists() else {}
        deps = [
            Path(re.sub(r"\$\{(.*?)}", lambda found: str(flat.get(found[1])), dep))
            for dep in declared.get(stage, {}).get("deps", ())
        ]
        # What the Hub has may change at any time.
        is_remote = stage == "download" and flat["corpus.preset"] not in ("files", "demo")
        if is_remote or not deps or not all(map(Path.exists, deps)):
            return uuid4().hex
        files = (file for dep in (*deps, layout.DRAWS) for file in (dep, *sorted(dep.rglob("*"))))
        return key_of(filter(Path.is_file, files), flat)

    return working_in(Path(f"data/.{pipeline.name}-{stage}"), key, cluster_address(params))
