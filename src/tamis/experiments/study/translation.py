"""Give a translation study's arms the same test set, tokenizer and token budget, and time them."""

from pathlib import Path
from typing import Any

import polars as pl

from tamis.common.progress import say
from tamis.common.settings import Affects
from tamis.corpus.origins import Origins
from tamis.corpus.settings import CorpusSettings, FilesSource
from tamis.corpus.splits import HELD_OUT_SPLITS
from tamis.corpus.tables import read_table, write_table
from tamis.evaluation.clusters import read_documents
from tamis.evaluation.metric import Metric, all_metrics
from tamis.evaluation.metrics.likelihood import PERPLEXITY
from tamis.evaluation.metrics.prose import has_many_spans
from tamis.evaluation.plugins import plugin_metrics
from tamis.experiments.records import Project
from tamis.experiments.runs import Run, TranslationRun
from tamis.experiments.scored import Scoring, check_countable, read_aligned_lines
from tamis.experiments.study.grid import Grid, as_override
from tamis.experiments.study.pipelines import LARGE_VOCABULARY, StudiedPipeline
from tamis.models.costs import translator_costs
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.tokens.arrays import EncodedCorpus
from tamis.tokens.imported import load_tokenizer
from tamis.tokens.settings import TokenizerSettings
from tamis.training.plan import budget
from tamis.training.settings import TrainSettings
from tamis.training.sizing import AutoModel
from tamis.translation.choice import (
    model_choice,
    model_preset,
    most_merges,
    most_tokens,
    training_settings,
)
from tamis.translation.inputs import READY_TOKENIZER, filters_by_corpus
from tamis.translation.pipeline import TRANSLATION_SPEC
from tamis.translation.planning import timed_run
from tamis.translation.synthetic.mixing import text_tokens
from tamis.translation.synthetic.settings import SyntheticSettings

# These overrides switch synthetic pairs off, so that a study can print its expected time before it
# starts the slow work of making them.
UNPREPARED = {f"synthetic.{key}": "''" for key in ("back_translate", "teacher", "teacher_text")}
# These params say which budget and corpus the preset `auto` fits its model to.
FOR_TOKENS = "model.auto.for_tokens"
FOR_CORPUS_TOKENS = "model.auto.for_corpus_tokens"


class TranslationStudy(StudiedPipeline):
    """This tells a study how to work with the translation pipeline."""

    def __init__(self) -> None:
        super().__init__(
            TRANSLATION_SPEC,
            title="Study {}",
            last_stage="report",
            preparation="encode",
            unprepared=UNPREPARED,
        )
        self._is_budget_raised = False  # whether the shared budget is above the first arm's own

    def read_run(self, project: Project, revision: str) -> Run:
        return TranslationRun(project, revision)

    def parameters(self, params: Params) -> int:
        # The corpus is not counted yet. A large one allows the largest model.
        shape = model_choice(params, most_tokens(params)).shape
        return translator_costs(shape, LARGE_VOCABULARY, 1).parameters

    def caveats(self, grid: Grid, arms: list[Params]) -> list[str]:
        notes = []
        with_own_filter = dict.fromkeys(
            f"{corpus} ({preset})"
            for arm in arms
            for corpus, preset in filters_by_corpus(arm).items()
        )
        if with_own_filter and grid.varies("filter.preset"):
            corpora = ", ".join(with_own_filter)
            notes.append(f"filter.preset does not reach corpora with their own filter: {corpora}.")
        if any(_synthetic(arm).back_translate for arm in arms):
            notes.append(
                "The seeds of an arm share one reverse model, so its own luck is not covered."
            )
        return notes

    def stage_before_seeds(self, params: Params) -> str | None:
        return "synthesize" if _synthetic(params).is_on else None

    def check_scoring(
        self, scoring: Scoring, params: Params, prepared: Path
    ) -> tuple[Metric, int | None]:
        references = read_table(prepared / layout.RAW["test"])["tgt"].to_list()
        lines = len(references)
        # The user's files are read only to check that they have a line for each test pair.
        read_documents(scoring.documents, lines)
        for path in scoring.references:
            read_aligned_lines(path, lines)
        metrics = all_metrics(plugin_metrics(params), scoring.metric, has_many_spans(references))
        check_countable(metrics[0], [metric for metric in metrics if metric != PERPLEXITY])
        return metrics[0], lines

    def for_first_arm(self, shared: dict[str, str]) -> dict[str, str]:
        return shared if self.corpora or self._is_budget_raised else {}

    def adapted(self, params: Params, shared: dict[str, str]) -> dict[str, str]:
        """Return overrides for the shared valid and test sets that suit this arm's domains.

        If the arm does not train on a held-out file's domain, the file is kept but its domain label
        is removed.
        """
        files = params.tree["corpus"]["files"]
        trained_domains = {
            entry.get("domain") for entry in as_list(files["train"]) if isinstance(entry, dict)
        }
        settings = {}
        for split in HELD_OUT_SPLITS:
            key = f"corpus.files.{split}"
            if key in shared:
                entries = [
                    entry if entry["domain"] in trained_domains else entry | {"domain": None}
                    for entry in files[split]
                ]
                settings[key] = as_override(entries)
        return settings

    def shared_settings(
        self, grid: Grid, arms: list[Params], prepared: Path, folder: Path
    ) -> dict[str, str]:
        shared = {
            **self._shared_tokenizer(grid, arms, prepared, folder),
            **self._shared_held_out_sets(grid, arms[0], prepared, folder),
            **self._shared_budget(grid, arms, prepared),
        }
        return shared | _shared_shape(grid, arms, prepared, shared.get("train.max_tokens"))

    def _shared_tokenizer(
        self, grid: Grid, arms: list[Params], prepared: Path, folder: Path
    ) -> dict[str, str]:
        """Return an override that makes every arm use the first arm's tokenizer.

        It is needed if the arms differ in their text, or if their model sizes give different
        automatic vocabulary sizes. Return {} if it is not needed, if the study varies the tokenizer
        on purpose, or if the params name a ready tokenizer.
        """
        first = arms[0]
        is_sized_by_model = first.get("tokenizer", TokenizerSettings).vocab_size == "auto"
        size_varies = is_sized_by_model and len({most_merges(params) for params in arms}) > 1
        may_differ = _tokenizer_text_varies(grid, first) or size_varies
        if not may_differ or grid.changes(Affects.TOKENIZER) or READY_TOKENIZER.find(first):
            return {}
        return self.pin_tokenizer("tokenizer.file", prepared / layout.TOKENIZER, folder)

    def _shared_held_out_sets(
        self, grid: Grid, first: Params, prepared: Path, folder: Path
    ) -> dict[str, str]:
        """Return overrides that make every arm use the first arm's valid and test sets.

        They are needed if the arms have different corpus files, and would each draw their own sets
        from those files. A set that the study varies on purpose gets no override.
        """
        corpus = first.get("corpus", CorpusSettings)
        files_vary = corpus.preset == "files" and grid.varies("corpus.files.")
        named_splits = first.get("corpus.files", FilesSource).by_split()
        pinned = {}
        for split in ("valid", "test"):
            key = f"corpus.files.{split}"
            is_factor = grid.varies(key) or grid.changes(Affects.SPLIT)
            if files_vary and split not in named_splits and not is_factor:
                pinned[key] = as_override(self._store_held_out_set(split, prepared, folder))
        return pinned

    def _shared_budget(self, grid: Grid, arms: list[Params], prepared: Path) -> dict[str, str]:
        """Print the budget of target tokens, and return an override that gives it to every arm.

        Return {} unless `train.max_tokens` is "auto" and could come out differently between arms.
        If the study varies the budget on purpose, return {} and print nothing.
        """
        first = arms[0]
        budgets = [budget_of(params, prepared) for params in arms]
        tokens = max(budgets) if grid.varies("synthetic.") else budgets[0]
        self._is_budget_raised = tokens != budgets[0]
        if grid.changes(Affects.BUDGET):
            return {}
        say(f"Each run trains on {tokens:,} target tokens.")
        may_differ = (
            len(set(budgets)) > 1
            or _tokenizer_text_varies(grid, first)
            or grid.changes(Affects.TOKENIZER)
        )
        is_auto = first.get("train", TrainSettings).max_tokens == "auto"
        return {"train.max_tokens": str(tokens)} if is_auto and may_differ else {}

    def _store_held_out_set(self, split: str, prepared: Path, folder: Path) -> list[dict[str, Any]]:
        """Write the first arm's valid or test set to `folder`, as one Parquet file for each corpus.

        Return the files' entries for `corpus.files.<split>`. Parquet is used because an arm's
        encoding setting could change how a text file is read.
        """
        origins = Origins.read(prepared / layout.ORIGINS)
        pairs = read_table(prepared / layout.RAW[split])
        pairs = pairs.with_columns(corpus=pl.col("origin").replace(origins.corpora))
        entries = []
        for number, part in enumerate(pairs.partition_by("corpus"), 1):
            path = folder / f"{split}-{number}.parquet"
            write_table(path, [part.select("src", "tgt")])
            relative_path = path.relative_to(project_root()).as_posix()
            self.corpora[relative_path] = part["corpus"][0]
            entries.append(
                {
                    "path": relative_path,
                    "domain": origins.domains_of(part)[0],
                    "src_column": 1,
                    "tgt_column": 2,
                }
            )
        return entries

    def seconds(self, params: Params, prepared: Path) -> float:
        return timed_run(params, prepared).seconds


def as_list(value: Any) -> list[Any]:
    """Return a param's value as a list, where params.yaml allows one item in place of a list."""
    return value if isinstance(value, list) else [value]


def budget_of(params: Params, prepared: Path) -> int:
    """Return how many target tokens a run with these params trains on, given the prepared data."""
    return budget(*training_settings(params), _corpus_tokens(params, prepared))


def _corpus_tokens(params: Params, prepared: Path) -> int:
    """Return the target tokens of a run's unfiltered corpus, with those of its synthetic pairs."""
    unfiltered = EncodedCorpus.open(prepared / layout.ENCODED).facts.unfiltered_target_tokens
    if _synthetic(params).is_on:
        tokenizer = load_tokenizer((prepared / layout.TOKENIZER).read_bytes())
        unfiltered += text_tokens(params, tokenizer, prepared)
    return unfiltered


def _shared_shape(
    grid: Grid, arms: list[Params], prepared: Path, shared_budget: str | None
) -> dict[str, str]:
    """Return overrides that give all arms with the preset `auto` the shape of the first of them.

    They are needed if the arms may differ in their budgets or in the tokens of their corpora.
    """
    may_differ = (
        any(map(grid.changes, (Affects.BUDGET, Affects.TEXT, Affects.TOKENIZER)))
        or _tokenizer_text_varies(grid, arms[0])
        or grid.varies("synthetic.")
    )
    for params in arms:
        preset = model_preset(params)
        if may_differ and isinstance(preset, AutoModel):
            tokens = int(shared_budget or budget_of(params, prepared))
            sized_for = preset.sized_for(tokens, _corpus_tokens(params, prepared))
            pinned = zip((FOR_TOKENS, FOR_CORPUS_TOKENS), map(str, sized_for), strict=True)
            return {key: value for key, value in pinned if not grid.varies(key)}
    return {}


def _tokenizer_text_varies(grid: Grid, first: Params) -> bool:
    """Say whether the arms differ in the text that a tokenizer would be fitted on."""
    fits_on_kept = first.get("tokenizer.fit_on", str) == "clean"
    return grid.changes(Affects.TEXT) or (fits_on_kept and grid.changes(Affects.KEPT))


def _synthetic(params: Params) -> SyntheticSettings:
    return params.get("synthetic", SyntheticSettings)
