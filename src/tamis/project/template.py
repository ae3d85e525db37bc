"""The template: the files that `tamis init` gives a project, and `tamis upgrade` renews."""

from collections.abc import Mapping
from pathlib import Path

from tamis.common.files import write_json
from tamis.pipeline import layout
from tamis.pipeline.params import RECORD, RECORD_VERSION, TEMPLATE

# The template stores these files under other names, so that git and DVC do not act on them there.
HIDDEN = {
    ".gitignore": "gitignore",
    ".dvcignore": "dvcignore",
    ".dvc/config": "dvc-config",
    ".dvc/.gitignore": "dvc-gitignore",
}
# DVC reads every dvc.yaml, and fails on the missing outputs of a pipeline that never ran. So an
# unused pipeline is switched off: each of its lines is commented out with this prefix, and a dummy
# stage above them says how to switch it on again.
OFF_MARK = "#|"
OFF_HEADER = """\
# This pipeline is switched off, so that DVC does not look for its outputs.
# `tamis enable {name}` removes this stage, and the marks before the lines below.
stages:
  switched_off:
    cmd: 'echo "This pipeline is switched off. First run: tamis enable {name}" >&2; exit 1'

"""


def template_files() -> dict[str, str]:
    """Return the text of each file of the template, by its path in a project.

    Both pipelines are switched on in them, whatever their state in the template's folder.
    """
    paths = [TEMPLATE / layout.PARAMS]
    paths += [TEMPLATE / pipeline.file for pipeline in layout.PIPELINES.values()]
    paths += (TEMPLATE / "stages").rglob("*.py")
    by_name = {path.relative_to(TEMPLATE).as_posix(): path for path in paths}
    by_name |= {name: TEMPLATE / stored_name for name, stored_name in HIDDEN.items()}
    texts = {}
    for name, path in sorted(by_name.items()):
        text = path.read_text(encoding="utf-8")
        texts[name] = _switched_on(text) if name.endswith("dvc.yaml") else text
    return texts


def record_template(root: Path, files: Mapping[str, str]) -> None:
    """Save an unedited copy of the template's files in a project, for `recorded_files` to read."""
    write_json(root / RECORD, {"format_version": RECORD_VERSION, "files": files})


def switch(root: Path, name: str, on: bool) -> bool:
    """Switch a project's pipeline on or off, and say whether that changed its dvc.yaml."""
    path = root / layout.PIPELINES[name].file
    before = path.read_text(encoding="utf-8")
    after = _switched_on(before)
    if not on:
        after = _switched_off(after, name)
    if after != before:
        path.write_text(after, encoding="utf-8")
    return after != before


def _switched_on(definition: str) -> str:
    """Return the text of a dvc.yaml, switched on. If it is on already, the text is unchanged."""
    marked = [line for line in definition.splitlines(keepends=True) if line.startswith(OFF_MARK)]
    if "switched_off:" not in definition or not marked:
        return definition
    return "".join(line.removeprefix(OFF_MARK).removeprefix(" ") for line in marked)


def _switched_off(definition: str, name: str) -> str:
    """Return the text of the pipeline `name`'s dvc.yaml with all of its lines commented out."""
    lines = [f"{OFF_MARK} {line}".rstrip() + "\n" for line in definition.splitlines()]
    return OFF_HEADER.format(name=name) + "".join(lines)
