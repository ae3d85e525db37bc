"""The files that a user brings. DVC watches them through stamps, which hold their hashes."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from tamis.errors import UserError
from tamis.progress import say
from tamis.storage import file_sha256, read_json

# Each under a name that is the same on every machine.
Files = Mapping[str, Path]


def file_stamp(files: Files) -> dict[str, str]:
    return {name: file_sha256(path) for name, path in files.items()}


def check_unchanged(files: Files, stamp: Path) -> None:
    now, stamped = file_stamp(files), read_json(stamp)
    for name in {**now, **stamped}:
        if now.get(name) != stamped.get(name):
            raise UserError(
                f"{files.get(name, name)} changed during the run. Run the same command again."
            )


def record_versions(inputs: Iterable[Path], root: Path) -> None:
    """Bring the `.dvc` file of each input that `dvc add` tracks up to date, as `dvc commit` does.

    No stage has such an input as a dep, so DVC would record its old version with this run. The
    inputs are in the real workspace, `root`, and the `.dvc` files in the one that runs.
    """
    inside = {path.relative_to(root) for path in inputs if path.is_relative_to(root)}
    places = {place for path in inside for place in (path, *path.parents[:-1])}
    pointers = sorted(filter(Path.is_file, (Path(f"{place}.dvc") for place in places)))
    if not pointers:
        return
    from dvc.repo import Repo
    from dvc_data.hashfile.build import build
    from dvc_data.hashfile.transfer import transfer

    with Repo() as repo:
        for pointer in pointers:
            stage = repo.stage.load_one(str(pointer))
            for out in stage.outs:
                path = root / Path(out.fs_path).relative_to(repo.root_dir)
                staging, meta, found = build(
                    out.cache, str(path), out.fs, out.hash_name, ignore=out.dvcignore
                )
                if found.hash_info != out.hash_info:
                    transfer(staging, out.cache, {found.hash_info}, shallow=False)
                    out.hash_info, out.meta = found.hash_info, meta
                    stage.dump()
                    say(f"{pointer} now has the version that this run reads.")
