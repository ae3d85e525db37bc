"""The files that a user brings. DVC watches them through stamps, which hold their hashes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tamis.common.files import file_sha256, read_json, resolve
from tamis.common.progress import say
from tamis.errors import UserError
from tamis.pipeline.layout import Pipeline
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root

# Each under a name that is the same on every machine.
Files = Mapping[str, Path]


@dataclass(frozen=True)
class Input:
    stamp: Path
    find: Callable[[Params], Files]

    def hashes(self, params: Params) -> dict[str, str]:
        return {name: file_sha256(path) for name, path in self.find(params).items()}

    def checked(self, params: Params) -> Path | None:
        """The first of the files, if there is one and all are still what DVC will record."""
        files, now, stamped = self.find(params), self.hashes(params), read_json(self.stamp)
        for name in (name for name in {**now, **stamped} if now.get(name) != stamped.get(name)):
            raise UserError(f"{files.get(name, name)} changed during the run. Run it again.")
        return next(iter(files.values()), None)


def named_file(params: Params, key: str) -> Path | None:
    if not (name := params.get(key, str | None)):
        return None
    if not (path := resolve(name, project_root())).is_file():
        raise params.error(key, f"names no file. Relative paths start at {project_root()}")
    return path


def ready_tokenizer(params: Params, key: str, parent_key: str, of_parent: Path | None) -> Files:
    """The file to use instead of fitting one: that of the parent, or the one that `key` names."""
    if (path := named_file(params, key)) and of_parent:
        raise params.error(key, f"must be empty, since {parent_key} brings its own")
    return {"ready tokenizer": found} if (found := path or of_parent) else {}


def model_files(params: Params, key: str, folder: Path | None, names: Iterable[str]) -> Files:
    files = {name: folder / name for name in names} if folder else {}
    for name in (name for name, path in files.items() if not path.is_file()):
        raise params.error(key, f"must be a model folder, but {folder} has no {name}")
    return files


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
                place = out.cache, str(path), out.fs, out.hash_name
                staging, meta, found = build(*place, ignore=out.dvcignore)
                if found.hash_info != out.hash_info:
                    transfer(staging, out.cache, {found.hash_info}, shallow=False)
                    out.hash_info, out.meta = found.hash_info, meta
                    stage.dump()
                    say(f"{pointer} now has the version that this run reads.")


@dataclass(frozen=True)
class PipelineSpec:
    """What a task tells the stage `source`."""

    pipeline: Pipeline
    # The type of each key of params.yaml. A `*` stands for each preset that the file has there.
    # Without params, it leaves out what plug-ins add.
    sections: Callable[[Params | None], Mapping[str, object]]
    check: Callable[[Params], None]  # what only a run of this pipeline needs of the params
    inputs: Sequence[Input]
    rescue: Callable[[Params], None] = lambda _: None  # what DVC is about to delete
    # Stamps with the params that a stage needs, where dvc.yaml cannot name them.
    derived: Mapping[Path, Callable[[Params], object]] = field(default_factory=dict)

    def paths(self, params: Params) -> list[Path]:
        return [path for given in self.inputs for path in given.find(params).values()]
