"""Data sets on the Hugging Face Hub, or in a local folder of the same layout."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import datasets
import polars as pl
from datasets.data_files import DataFilesDict, DataFilesList
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError

from tamis.common.progress import say
from tamis.corpus.formats.records import select_sides
from tamis.corpus.formats.rows import Reading
from tamis.corpus.settings import HubSource, ReadingSettings
from tamis.corpus.sources.folders import Skipped
from tamis.corpus.sources.paths import local_dataset
from tamis.corpus.tables import BATCH_PAIRS, make_pairs
from tamis.errors import UserError, explained
from tamis.text.languages import Languages

HUB_FILE = re.compile(r"hf://datasets/([^@]+)@([^/]+)/(.+)")
RETRY_SECONDS = (2, 10, 30, 90)
# It would ask a second server for figures that only the progress bar could use.
datasets.config.USE_PARQUET_EXPORT = False
SPLIT_NAMES = {"train": ("train",), "valid": ("validation", "valid", "dev"), "test": ("test",)}


class HubCorpus:
    def __init__(self, source: HubSource, languages: Languages, root: Path) -> None:
        self._name = source.name or ""
        self._reading = Reading(languages, ReadingSettings())
        choose = self._config_for_languages
        self._data_set = DataSet(self._name, source.config, source.revision, root, choose)
        offered = self._data_set.splits
        known = ((split, name) for split, names in SPLIT_NAMES.items() for name in reversed(names))
        self.splits = {split: name for split, name in known if name in offered}
        if "train" not in self.splits:
            raise UserError(
                f"{self._name} has no train split, only {', '.join(offered)}. "
                "Choose another data set or config."
            )

    def size(self, split: str) -> int | None:
        return self._data_set.size(self.splits[split])

    def read(self, split: str) -> Iterator[pl.DataFrame]:
        line, blank = 1, Skipped()
        for batch in self._data_set.read(self.splits[split]):
            src, tgt, _ = select_sides(batch, self._reading, self._name)
            is_blank = src.is_null() & tgt.is_null()
            blank.add_rows(self._name, (line + is_blank.arg_true()).to_list())
            yield make_pairs(src, tgt, self._name, range(line, line + len(src)))
            line += len(src)
        blank.tell(self._name)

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


class DataSet:
    """Its files go into the Hub's cache and are read from there, since a stream keeps nothing."""

    def __init__(
        self,
        name: str,
        config: str,
        revision: str | None,
        root: Path,
        choose_config: Callable[[list[str]], str] | None = None,
    ) -> None:
        self._name, folder = name, local_dataset(name, root)
        location, revision = str(folder or name), None if folder else revision
        with _explained_errors(name):
            if config == "auto" and choose_config:
                configs = datasets.get_dataset_config_names(location, revision=revision)
                config = choose_config(configs)
            self._builder = datasets.load_dataset_builder(location, config, revision=revision)
        by_split = self._builder.config.data_files
        self._files = {str(split): paths for split, paths in by_split.items()}
        if hasattr(self._builder.config, "batch_size"):  # only the Parquet loader has one
            self._builder.config.batch_size = BATCH_PAIRS

    @property
    def splits(self) -> list[str]:
        return list(self._files)

    def size(self, split: str) -> int | None:
        """The number of rows, where the data set's card gives it."""
        declared = (self._builder.info.splits or {}).get(split)
        return declared.num_examples if declared else None

    def read(self, split: str) -> Iterator[pl.DataFrame]:
        with _explained_errors(self._name):
            files = self._files[split]
            fetched = DataFilesList(list(map(_fetch, files)), files.origin_metadata)
            self._builder.config.data_files = DataFilesDict({split: fetched})
            stream = self._builder.as_streaming_dataset(split)
            yield from map(pl.DataFrame, stream.with_format("arrow").iter(BATCH_PAIRS))


def _fetch(location: str) -> str:
    """The library itself goes on after a broken connection, but not after a server's error."""
    if not (on_hub := HUB_FILE.fullmatch(location)):
        return location
    name, revision, path = on_hub.groups()
    for wait in RETRY_SECONDS:
        try:
            return hf_hub_download(name, path, repo_type="dataset", revision=revision)
        except (HfHubHTTPError, LocalEntryNotFoundError) as error:
            if isinstance(error, HfHubHTTPError) and error.response.status_code < 500:
                raise
            say(f"The Hub did not give {path}. Trying again in {wait} s.")
            time.sleep(wait)
    return hf_hub_download(name, path, repo_type="dataset", revision=revision)


def _explained_errors(name: str) -> AbstractContextManager[None]:
    return explained(
        lambda error: (
            f"The data set {name} cannot be read ({' '.join(str(error).split())}). "
            "Check its name, config and revision in params.yaml, and the network. The files that "
            "were fetched are kept, and the same command goes on after them."
        )
    )
