"""The files that `tamis init` gives a project, and how a pipeline is switched off in them."""

from pathlib import Path

from tamis.pipeline import layout
from tamis.pipeline.params import TEMPLATE

HIDDEN = {
    ".gitignore": "gitignore",
    ".dvcignore": "dvcignore",
    ".dvc/config": "dvc-config",
    ".dvc/.gitignore": "dvc-gitignore",
}
# DVC reads every dvc.yaml, and fails over the outputs of one that never ran. So a pipeline that a
# project does not use is commented out, behind a stage that says how to get it back.
OFF_MARK = "#|"
OFF_HEADER = """\
# This pipeline is switched off, so that DVC does not look for its outputs.
# `tamis enable {name}` removes this stage, and the marks before the lines below.
stages:
  switched_off:
    cmd: 'echo "This pipeline is switched off. First run: tamis enable {name}" >&2; exit 1'

"""


def switched_on(definition: str) -> str:
    """The text of a dvc.yaml, whichever state it is in."""
    marked = [line for line in definition.splitlines(keepends=True) if line.startswith(OFF_MARK)]
    if "switched_off:" not in definition or not marked:
        return definition
    return "".join(line.removeprefix(OFF_MARK).removeprefix(" ") for line in marked)


def switch(root: Path, name: str, on: bool) -> bool:
    """Return whether that changed anything."""
    path = root / layout.PIPELINES[name].file
    before = path.read_text(encoding="utf-8")
    after = switched_on(before)
    if not on:
        lines = (f"{OFF_MARK} {line}".rstrip() + "\n" for line in after.splitlines())
        after = OFF_HEADER.format(name=name) + "".join(lines)
    if after != before:
        path.write_text(after, encoding="utf-8")
    return after != before


def template_files() -> dict[str, str]:
    """The text of each file, by its name in a project."""
    stages = TEMPLATE / "stages"
    paths = [TEMPLATE / "params.yaml", *(TEMPLATE / p.file for p in layout.PIPELINES.values())]
    paths += stages.rglob("*.py")
    names = {path.relative_to(TEMPLATE).as_posix(): path for path in paths}
    names |= {name: TEMPLATE / stored for name, stored in HIDDEN.items()}
    texts = {name: path.read_text(encoding="utf-8") for name, path in sorted(names.items())}
    return texts | {name: switched_on(texts[name]) for name in texts if name.endswith("dvc.yaml")}
