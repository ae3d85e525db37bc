"""Data sets on the Hugging Face Hub, or in a local folder of the same layout."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import datasets
import polars as pl

from tamis.corpus.formats.records import select_sides
from tamis.corpus.formats.rows import Reading
from tamis.corpus.paths import local_dataset
from tamis.corpus.settings import HubSource, Languages, ReadingSettings
from tamis.corpus.tables import BATCH_PAIRS, make_pairs
from tamis.errors import UserError

SPLIT_NAMES = {"train": ("train",), "valid": ("validation", "valid", "dev"), "test": ("test",)}


class HubCorpus:
    def __init__(self, source: HubSource, languages: Languages, root: Path) -> None:
        self._name = source.name or ""
        self._reading = Reading(languages, ReadingSettings())
        folder = local_dataset(self._name, root)
        location = str(folder or self._name)
        revision = None if folder else source.revision
        with _explained_errors(self._name):
            config = source.config
            if config == "auto":
                offered = datasets.get_dataset_config_names(location, revision=revision)
                config = self._config_for_languages(offered)
            builder = datasets.load_dataset_builder(location, config, revision=revision)
            # Only the Parquet loader takes a batch size.
            options = {"batch_size": BATCH_PAIRS} if hasattr(builder.config, "batch_size") else {}
            streams = datasets.load_dataset(
                location, config, revision=revision, streaming=True, **options
            )
        self._streams = {
            split: streams[name]
            for split, names in SPLIT_NAMES.items()
            for name in reversed(names)
            if name in streams
        }
        if "train" not in self._streams:
            raise UserError(
                f"{self._name} has no train split, only {', '.join(streams)}. "
                "Choose another data set or config."
            )

    @property
    def splits(self) -> list[str]:
        return list(self._streams)

    def size(self, split: str) -> int | None:
        """The number of rows, where the data set's card gives it."""
        stream = self._streams[split]
        declared = (stream.info.splits or {}).get(str(stream.split))
        return declared.num_examples if declared else None

    def read(self, split: str) -> Iterator[pl.DataFrame]:
        line = 1
        with _explained_errors(self._name):
            for batch in self._streams[split].with_format("arrow").iter(BATCH_PAIRS):
                src, tgt, _ = select_sides(pl.DataFrame(batch), self._reading, self._name)
                yield make_pairs(src, tgt, self._name, range(line, line + len(src)))
                line += len(src)

    def _config_for_languages(self, offered: list[str]) -> str:
        src, tgt = self._reading.languages.src, self._reading.languages.tgt
        by_lowercase = {config.lower(): config for config in offered}
        for wanted in (f"{src}-{tgt}", f"{tgt}-{src}"):
            if wanted.lower() in by_lowercase:
                return by_lowercase[wanted.lower()]
        if len(offered) == 1:
            return offered[0]
        raise UserError(
            f"{self._name} has no {src}-{tgt} pairs. It offers {', '.join(offered)}: "
            "set corpus.src and corpus.tgt, or the data set's config, to match one."
        )


def stream_texts(name: str, config: str, revision: str | None, root: Path) -> dict[str, list[str]]:
    """The column `text` of each split."""
    folder = local_dataset(name, root)
    with _explained_errors(name):
        streams = datasets.load_dataset(
            str(folder or name), config, revision=None if folder else revision, streaming=True
        )
        return {
            split: [
                row or ""
                for batch in stream.with_format("arrow").iter(BATCH_PAIRS)
                for row in batch["text"].to_pylist()
            ]
            for split, stream in streams.items()
        }


@contextmanager
def _explained_errors(name: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # datasets passes on the errors of a dozen libraries
        raise UserError(
            f"The data set {name} cannot be read ({' '.join(str(error).split())}). "
            "Check its name, config and revision in params.yaml, and the network."
        ) from None
