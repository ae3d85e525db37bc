"""Read data sets from the Hugging Face Hub, or from a local folder of the same layout."""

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
from tamis.corpus.formats.parquet import select_sides
from tamis.corpus.formats.rows import Reading
from tamis.corpus.settings import HubSource, ReadingSettings
from tamis.corpus.sources.folders import Skipped
from tamis.corpus.sources.paths import local_dataset
from tamis.corpus.tables import BATCH_PAIRS, make_pairs
from tamis.errors import UserError, explained
from tamis.text.languages import Languages

# The groups are the data set, the revision and the path of the file.
HUB_FILE = re.compile(r"hf://datasets/([^@]+)@([^/]+)/(.+)")
# These are the waits before each further try at a download.
RETRY_SECONDS = (2, 10, 30, 90)
# Otherwise `datasets` would ask a second server for sizes, which only the progress bar could use.
datasets.config.USE_PARQUET_EXPORT = False
# A data set may have each split under any of these names. The first name that exists is used.
SPLIT_NAMES = {"train": ("train",), "valid": ("validation", "valid", "dev"), "test": ("test",)}


class HubCorpus:
    """This is a data set that is read as a parallel corpus, in the config for two languages."""

    def __init__(self, source: HubSource, languages: Languages, root: Path) -> None:
        self._name = source.name or ""
        self._reading = Reading(languages, ReadingSettings())
        self._data_set = DataSet(
            self._name, source.config, source.revision, root, self._config_for_languages
        )
        offered = self._data_set.splits
        self.splits: dict[str, str] = {}  # This has the data set's own name for each split.
        for split, names in SPLIT_NAMES.items():
            if matches := [name for name in names if name in offered]:
                self.splits[split] = matches[0]
        if "train" not in self.splits:
            raise UserError(
                f"{self._name} has no train split, only {', '.join(offered)}. "
                "Choose another data set or config."
            )

    def size(self, split: str) -> int | None:
        """Return the number of a split's rows, if the data set's card gives it."""
        return self._data_set.size(self.splits[split])

    def read(self, split: str) -> Iterator[pl.DataFrame]:
        """Yield a split's pairs in batches, and then report the rows that had neither side."""
        line = 1
        skipped = Skipped()
        for batch in self._data_set.read(self.splits[split]):
            src, tgt, _ = select_sides(batch, self._reading, self._name)
            is_blank = src.is_null() & tgt.is_null()
            skipped.add_rows(self._name, (line + is_blank.arg_true()).to_list())
            yield make_pairs(src, tgt, self._name, range(line, line + len(src)))
            line += len(src)
        skipped.report(self._name)

    def _config_for_languages(self, offered: list[str]) -> str:
        """Return the config that is named after the languages in either order, or the only one."""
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
    """This is one config of a data set, whose splits are read in batches.

    Its files are downloaded into the Hub's cache and read from there, since streaming would
    download them again on every run. If `config` is "auto", `choose_config` picks one of the
    configs that the data set offers.
    """

    def __init__(
        self,
        name: str,
        config: str,
        revision: str | None,
        root: Path,
        choose_config: Callable[[list[str]], str] | None = None,
    ) -> None:
        self._name = name
        folder = local_dataset(name, root)
        location = str(folder or name)
        if folder:
            revision = None
        with _explained_errors(name):
            if config == "auto" and choose_config:
                configs = datasets.get_dataset_config_names(location, revision=revision)
                config = choose_config(configs)
            self._builder = datasets.load_dataset_builder(location, config, revision=revision)
        by_split = self._builder.config.data_files
        self._files = {str(split): paths for split, paths in by_split.items()}
        if hasattr(self._builder.config, "batch_size"):  # Only the Parquet loader has one.
            self._builder.config.batch_size = BATCH_PAIRS

    @property
    def splits(self) -> list[str]:
        """Return the names of the splits, as the data set has them."""
        return list(self._files)

    def size(self, split: str) -> int | None:
        """Return the number of a split's rows, if the data set's card gives it."""
        declared = (self._builder.info.splits or {}).get(split)
        return declared.num_examples if declared else None

    def read(self, split: str) -> Iterator[pl.DataFrame]:
        """Download the files of a split, and yield its rows in batches."""
        with _explained_errors(self._name):
            files = self._files[split]
            fetched = DataFilesList([_fetch(file) for file in files], files.origin_metadata)
            self._builder.config.data_files = DataFilesDict({split: fetched})
            stream = self._builder.as_streaming_dataset(split)
            for batch in stream.with_format("arrow").iter(BATCH_PAIRS):
                yield pl.DataFrame(batch)


def _fetch(location: str) -> str:
    """Download a file on the Hub, and return its local path. Any other location stays as it is.

    `huggingface_hub` itself resumes after a broken connection, but not after a server error (5xx).
    So this function retries after such an error.
    """
    on_hub = HUB_FILE.fullmatch(location)
    if not on_hub:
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
    """Return a context in which a library's exception becomes a `UserError` about the data set."""
    return explained(
        lambda error: (
            f"The data set {name} cannot be read ({' '.join(str(error).split())}). "
            "Check its name, config and revision in params.yaml, and the network. The files that "
            "were fetched are kept, and the same command goes on after them."
        )
    )
