"""`tamis export`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from tamis.errors import UserError
from tamis.language.arpa import arpa_lines, arpa_words
from tamis.language.folder import load_language_model
from tamis.language.locate import locate
from tamis.language.predictors import NGramPredictor
from tamis.progress import say


@contextmanager
def _written_whole(path: Path) -> Iterator[Path]:
    """A place to write, which becomes `path` once all is written. Nothing is overwritten."""
    if path.is_file() or (path.is_dir() and any(path.iterdir())):
        raise UserError(f"{path} exists already. Delete it, or name another place.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent) as scratch:
        yield Path(scratch, "new")
        Path(scratch, "new").replace(path)


def export_arpa(name: str, path: Path) -> None:
    model = load_language_model(locate(name, Path()))
    if not isinstance(model.predictor, NGramPredictor):
        raise UserError(f"Only an n-gram model can be written as ARPA, and {name} is none.")
    lines = arpa_lines(model.predictor.table, arpa_words(model.tokenizer))
    with _written_whole(path) as file, file.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(f"{line}\n" for line in lines)
    say(f"Wrote {path}. Its words are the model's tokens, with ▁ for a space.")


def export_ctranslate2(folder: Path, path: Path, weights: Literal["float32", "int8"]) -> None:
    from tamis.decoding.ctranslate2 import write_ctranslate2
    from tamis.devices import choose_device
    from tamis.model_folder import load_model

    with _written_whole(path) as place:
        write_ctranslate2(load_model(folder, choose_device("cpu")), place, weights)
    say(f"Wrote {path}. Give its Translator the pieces of {path / 'tokenizer.model'}.")
