"""The user's input files. DVC watches them through *stamps*, JSON files with their hashes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tamis.common.files import file_sha256, read_json, resolve
from tamis.errors import UserError
from tamis.pipeline.layout import Pipeline
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root

# The files of an input, each under a name that is the same on every machine.
Files = Mapping[str, Path]


@dataclass(frozen=True)
class Input:
    """An input is a group of the user's files, which a stage depends on through one stamp.

    `find` returns the files that the params name. The stage `source` writes their hashes to
    `stamp`.
    """

    stamp: Path
    find: Callable[[Params], Files]

    def hashes(self, params: Params) -> dict[str, str]:
        """Return a dict from each file's name to its hash. This is the content of the stamp."""
        return {name: file_sha256(path) for name, path in self.find(params).items()}

    def checked(self, params: Params) -> Path | None:
        """Raise if any file differs from its hash in the stamp. Return the first file, or None.

        DVC records the stamp as the dep, so it would cache a changed file's result under the old
        hash.
        """
        files = self.find(params)
        current = self.hashes(params)
        stamped = read_json(self.stamp)
        changed = [
            name for name in {**current, **stamped} if current.get(name) != stamped.get(name)
        ]
        if changed:
            shown = files.get(changed[0], changed[0])
            raise UserError(f"{shown} changed during the run. Run it again.")
        return next(iter(files.values()), None)


def named_file(params: Params, key: str) -> Path | None:
    """Return the file that a param names, or None if the param is empty. The file must exist."""
    name = params.get(key, str | None)
    if not name:
        return None
    path = resolve(name, project_root())
    if not path.is_file():
        raise params.error(key, f"names no file. Relative paths start at {project_root()}")
    return path


def ready_tokenizer(params: Params, key: str, parent_key: str, of_parent: Path | None) -> Files:
    """Return an existing tokenizer file to use instead of fitting a tokenizer, or {} if none.

    The param `key` may name such a file. Or training may start from a parent model, which the param
    `parent_key` names, and then `of_parent` is that model's tokenizer. To have both is an error.
    """
    named = named_file(params, key)
    if named and of_parent:
        raise params.error(key, f"must be empty, since {parent_key} brings its own")
    tokenizer = named or of_parent
    return {"ready tokenizer": tokenizer} if tokenizer else {}


def model_files(params: Params, key: str, folder: Path | None, names: Iterable[str]) -> Files:
    """Return the paths of the files `names` in a model folder, or {} if `folder` is None.

    A missing file raises an error about `key`, the param that named the folder.
    """
    if not folder:
        return {}
    files = {name: folder / name for name in names}
    missing = [name for name, path in files.items() if not path.is_file()]
    if missing:
        raise params.error(key, f"must be a model folder, but {folder} has no {missing[0]}")
    return files


@dataclass(frozen=True)
class PipelineSpec:
    """A spec tells the stage `source` what to check and which stamps to write for one pipeline."""

    pipeline: Pipeline
    # This returns the type of each key of params.yaml. In a key, `*` stands for any preset's name.
    # If the argument is None, the keys that plug-ins add are left out.
    sections: Callable[[Params | None], Mapping[str, object]]
    # This runs those checks of the params that are needed only when this pipeline runs.
    check: Callable[[Params], None]
    inputs: Sequence[Input]
    # This saves what a later stage needs from outputs that DVC is about to delete.
    rescue: Callable[[Params], None] = lambda _: None
    # Some stages depend on params in a way that dvc.yaml cannot express, and depend on a stamp
    # instead. This maps the path of each such stamp to a function that returns its content.
    derived: Mapping[Path, Callable[[Params], object]] = field(default_factory=dict)

    def paths(self, params: Params) -> list[Path]:
        """Return the files of all the inputs."""
        return [path for group in self.inputs for path in group.find(params).values()]
