"""Update the `.dvc` files of inputs that `dvc add` tracks, to match the data that a run reads."""

from collections.abc import Iterable
from pathlib import Path

from tamis.common.progress import say


def record_versions(inputs: Iterable[Path], root: Path) -> None:
    """Bring the `.dvc` file of each input that `dvc add` tracks up to date, as `dvc commit` does.

    No stage has such an input as a dep, so DVC would otherwise record the input's old version with
    this run. The inputs are read from `root`, the original project. The `.dvc` files are updated in
    the current folder, which may be an experiment's copy of the project.
    """
    dvc_files = _dvc_files_of(inputs, root)
    if not dvc_files:
        return
    from dvc.repo import Repo
    from dvc_data.hashfile.build import build
    from dvc_data.hashfile.transfer import transfer

    with Repo() as repo:
        for dvc_file in dvc_files:
            stage = repo.stage.load_one(str(dvc_file))
            for out in stage.outs:
                path = root / Path(out.fs_path).relative_to(repo.root_dir)
                staging, meta, current = build(
                    out.cache, str(path), out.fs, out.hash_name, ignore=out.dvcignore
                )
                if current.hash_info != out.hash_info:
                    transfer(staging, out.cache, {current.hash_info}, shallow=False)
                    out.hash_info = current.hash_info
                    out.meta = meta
                    stage.dump()
                    say(f"{dvc_file} now has the version that this run reads.")


def _dvc_files_of(inputs: Iterable[Path], root: Path) -> list[Path]:
    """Return the `.dvc` files that track an input, or that track a folder with an input in it."""
    in_project = {path.relative_to(root) for path in inputs if path.is_relative_to(root)}
    trackable = {place for path in in_project for place in (path, *path.parents[:-1])}
    candidates = [Path(f"{place}.dvc") for place in trackable]
    return sorted(path for path in candidates if path.is_file())
