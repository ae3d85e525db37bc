"""The text that `score.in_domain` names. Like the corpus, it is tracked through a stamp."""

from pathlib import Path

from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.pipeline.stamps import STAMPS
from tamis.storage import file_sha256, resolve

IN_DOMAIN_STAMP = STAMPS / "in-domain.json"


def in_domain_file(params: Params) -> Path | None:
    if not (name := params.get("score.in_domain", str | None)):
        return None
    if not (path := resolve(name, project_root())).is_file():
        raise params.error("score.in_domain", f"names no file. Paths start at {project_root()}")
    return path


def in_domain_stamp(params: Params) -> dict[str, str]:
    return {"in-domain text": file_sha256(path)} if (path := in_domain_file(params)) else {}
