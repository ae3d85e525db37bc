"""Give the arms of a translation study one test set, tokenizer and budget, and time them."""

from dataclasses import replace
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
from tamis.experiments.scored import Scoring, check_countable, read_beside
from tamis.experiments.study.grid import Grid, as_override
from tamis.experiments.study.pipelines import LARGE_VOCABULARY, StudiedPipeline
from tamis.models.costs import translator_costs
from tamis.models.settings import Shape
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.tokens.arrays import EncodedCorpus
from tamis.tokens.imported import load_tokenizer
from tamis.tokens.settings import TokenizerSettings
from tamis.training.forecast import Forecast
from tamis.training.plan import budget
from tamis.training.settings import TrainSettings
from tamis.training.stage import device_of
from tamis.translation.inputs import READY_TOKENIZER, own_filters
from tamis.translation.native.rehearsal import Outline, random_task
from tamis.translation.pipeline import TRANSLATION_SPEC
from tamis.translation.stages.tokens import most_merges
from tamis.translation.stages.train import scoring_ahead, training_settings
from tamis.translation.synthetic.mixing import text_tokens
from tamis.translation.synthetic.settings import SyntheticSettings

SECONDS_TO_START_STAGES = 15
# A study tells its cost before it trains a reverse model.
UNPREPARED = {f"synthetic.{key}": "''" for key in ("back_translate", "teacher", "teacher_text")}


class TranslationStudy(StudiedPipeline):
    def __init__(self) -> None:
        super().__init__(TRANSLATION_SPEC, "Study {}", "report", "encode", unprepared=UNPREPARED)

    _is_budget_raised = False

    def run(self, project: Project, revision: str) -> Run:
        return TranslationRun(project, revision)

    def parameters(self, params: Params) -> int:
        return translator_costs(params.preset("model", Shape), LARGE_VOCABULARY, 1).parameters

    def caveats(self, grid: Grid, arms: list[Params]) -> list[str]:
        fixed = {
            f"{corpus} ({name})": None for arm in arms for corpus, name in own_filters(arm).items()
        }
        note = f"filter.preset does not reach corpora with their own filter: {', '.join(fixed)}."
        notes = [note] if fixed and grid.varies("filter.preset") else []
        if any(_synthetic(arm).back_translate for arm in arms):
            notes.append(
                "The seeds of an arm share one reverse model, so its own luck is not covered."
            )
        return notes

    def first_steps(self, params: Params) -> str | None:
        return "synthesize" if _synthetic(params).is_on else None

    def check_scoring(
        self, scoring: Scoring, params: Params, prepared: Path
    ) -> tuple[Metric, int | None]:
        references = read_table(prepared / layout.RAW["test"])["tgt"].to_list()
        lines = len(references)
        read_documents(scoring.documents, lines)
        for path in scoring.references:
            read_beside(path, lines)
        metrics = all_metrics(plugin_metrics(params), scoring.metric, has_many_spans(references))
        check_countable(metrics[0], [metric for metric in metrics if metric != PERPLEXITY])
        return metrics[0], lines

    def for_first_arm(self, shared: dict[str, str]) -> dict[str, str]:
        return shared if self.corpora or self._is_budget_raised else {}

    def adapted(self, params: Params, shared: dict[str, str]) -> dict[str, str]:
        """An arm that trains without a domain gets the shared held-out sets without its tag."""
        files = params.tree["corpus"]["files"]
        trained = {e.get("domain") for e in as_list(files["train"]) if isinstance(e, dict)}
        return {
            key: as_override(
                [
                    e | {"domain": e["domain"] if e["domain"] in trained else None}
                    for e in files[split]
                ]
            )
            for split in HELD_OUT_SPLITS
            if (key := f"corpus.files.{split}") in shared
        }

    def shared_settings(
        self, grid: Grid, arms: list[Params], prepared: Path, folder: Path
    ) -> dict[str, str]:
        first, pinned = arms[0], {}
        fits_on_kept = first.get("tokenizer.fit_on", str) == "clean"
        text_varies = grid.changes(Affects.TEXT) or (fits_on_kept and grid.changes(Affects.KEPT))
        is_sized_by_model = first.get("tokenizer", TokenizerSettings).vocab_size == "auto"
        size_varies = is_sized_by_model and len(set(map(most_merges, arms))) > 1
        if (
            (text_varies or size_varies)
            and not grid.changes(Affects.TOKENIZER)
            and not READY_TOKENIZER.find(first)
        ):
            pinned = self.pin_tokenizer("tokenizer.file", prepared / layout.TOKENIZER, folder)

        corpus = first.get("corpus", CorpusSettings)
        files_vary = corpus.preset == "files" and grid.varies("corpus.files.")
        given = first.get("corpus.files", FilesSource).by_split()
        for split in ("valid", "test"):
            is_factor = grid.varies(f"corpus.files.{split}") or grid.changes(Affects.SPLIT)
            if files_vary and split not in given and not is_factor:
                pinned[f"corpus.files.{split}"] = as_override(self._stored(split, prepared, folder))

        budgets = [budget_of(params, prepared) for params in arms]
        tokens = max(budgets) if grid.varies("synthetic.") else budgets[0]
        self._is_budget_raised = tokens != budgets[0]
        may_differ = len(set(budgets)) > 1 or text_varies or grid.changes(Affects.TOKENIZER)
        is_auto = first.get("train", TrainSettings).max_tokens == "auto"
        if is_auto and may_differ and not grid.changes(Affects.BUDGET):
            pinned["train.max_tokens"] = str(tokens)
        if not grid.changes(Affects.BUDGET):
            say(f"Each run trains on {tokens:,} target tokens.")
        return pinned

    def _stored(self, split: str, prepared: Path, folder: Path) -> list[dict[str, Any]]:
        """A drawn set as a table for each corpus, which is read alike under any encoding."""
        origins = Origins.read(prepared / layout.ORIGINS)
        pairs = read_table(prepared / layout.RAW[split])
        corpora = pl.col("origin").replace(origins.corpora)
        entries = []
        for number, part in enumerate(pairs.with_columns(corpus=corpora).partition_by("corpus"), 1):
            path = folder / f"{split}-{number}.parquet"
            write_table(path, [part.select("src", "tgt")])
            place = path.relative_to(project_root()).as_posix()
            self.corpora[place] = part["corpus"][0]
            entries.append(
                {
                    "path": place,
                    "domain": origins.domains_of(part)[0],
                    "src_column": 1,
                    "tgt_column": 2,
                }
            )
        return entries

    def seconds(self, params: Params, prepared: Path) -> float:
        corpus = EncodedCorpus.open(prepared / layout.ENCODED)
        facts, targets = corpus.facts, corpus.train.tgt
        length, tokens = len(targets.ids) / len(targets), facts.unfiltered_target_tokens
        outline = Outline(facts.vocab_size, tokens, length, len(corpus.valid))
        settings, by_model = training_settings(params)
        device = device_of(params)
        shape = params.preset("model", Shape)
        task = random_task(shape, replace(settings, init=None), by_model, outline, device)
        processes = 1 if settings.parallel.processes == "auto" else settings.parallel.processes
        task = replace(task, scoring=scoring_ahead(prepared, params))
        forecast = Forecast.of(task, task.plan, task.recipe(), settings, processes)
        return forecast.total + SECONDS_TO_START_STAGES


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def budget_of(params: Params, prepared: Path) -> int:
    unfiltered = EncodedCorpus.open(prepared / layout.ENCODED).facts.unfiltered_target_tokens
    if _synthetic(params).is_on and params.get("train", TrainSettings).max_tokens == "auto":
        tokenizer = load_tokenizer((prepared / layout.TOKENIZER).read_bytes())
        unfiltered += text_tokens(params, tokenizer, prepared)
    return budget(*training_settings(params), unfiltered)


def _synthetic(params: Params) -> SyntheticSettings:
    return params.get("synthetic", SyntheticSettings)
