"""Score the chosen model on every held-out set, and store it with its search settings.

A *contributing model* is an existing model that the run learned from. Its *role* is "parent" (it
was fine-tuned), "model" (it made the back-translations) or "teacher".
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tamis.common.devices import choose_device
from tamis.common.files import flatten, nested, read_json, write_lines
from tamis.common.findings import warn, write_metrics
from tamis.common.installation import training_versions
from tamis.common.progress import say
from tamis.common.settings import DeviceName
from tamis.corpus.origins import Origins
from tamis.corpus.overlap import is_seen
from tamis.corpus.tables import read_table
from tamis.decoding.settings import DecodeSettings, SearchSettings
from tamis.evaluation.metric import (
    Counts,
    Metric,
    Outputs,
    all_metrics,
    count_lines,
    scores_of,
    signatures_of,
)
from tamis.evaluation.metrics.prose import (
    COPY_SCORES,
    PROSE_BLEU,
    PROSE_CHRF,
    has_many_spans,
    span_share,
)
from tamis.evaluation.plugins import plugin_metrics
from tamis.models.rounding import quickest_exact_precision
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import PLUGINS
from tamis.translation.findings import findings_of_scores
from tamis.translation.inputs import (
    CONTRIBUTORS_SENTENCES,
    PARENT,
    contributing_models,
    known_hashes,
)
from tamis.translation.loading import load_translation_model
from tamis.translation.model import TranslationModel
from tamis.translation.native.folder import load_model, save_model
from tamis.translation.native.seen_sentences import read_hashes
from tamis.translation.results import (
    VALID_LIKELIHOOD,
    origins_path,
    preparation_fingerprint,
    seen_path,
    set_fingerprint,
    set_key,
    write_set,
)
from tamis.translation.scoring import text_pairs, translate_set, with_likelihood
from tamis.translation.synthetic.settings import TEACHERS
from tamis.translation.synthetic.teachers import scores_and_speeds

# This maps each role of a contributing model, such as "teacher", to a mask of the lines of a set
# that such a model was trained on.
SeenBy = dict[str, np.ndarray]


class _ScoredSet(NamedTuple):
    """These are the results of one model on one held-out set."""

    outputs: Outputs
    counts: Counts  # each metric's statistics for each line
    scores: dict[str, Any]


@dataclass(frozen=True)
class _Scorer:
    """A scorer holds the held-out sets, and scores any model on them in the same way."""

    tables: Mapping[str, pl.DataFrame]
    seen: Mapping[str, SeenBy]  # by the name of the set, as `tables` is
    origins: Origins
    search: SearchSettings
    metrics: list[Metric]
    language: str
    bleu_tokenizer: str

    def score(self, model: TranslationModel, name: str, key: str) -> _ScoredSet:
        """Score a model on the named set. `key` is where its scores go in metrics/eval.json."""
        pairs = text_pairs(self.tables[name], self.origins)
        outputs = translate_set(model, pairs, self.search)
        if key == "valid":  # the stage `average` has worked out the final model's likelihoods
            outputs = replace(outputs, **read_json(layout.CHOSEN / VALID_LIKELIHOOD))
        else:
            outputs = with_likelihood(outputs, model, pairs)
        outputs = replace(outputs, language=self.language, bleu_tokenizer=self.bleu_tokenizer)
        counts = count_lines(outputs, self.metrics)
        scores: dict[str, Any] = scores_of(counts)
        say(f"{key}: {_main_scores(counts, scores, outputs)}")
        if self.seen[name]:
            scores.update(_overlap_figures(self.seen[name], counts))
        return _ScoredSet(outputs, counts, scores)


def evaluate_model(params: Params) -> None:
    """Run the stage `evaluate`. A fine-tuned model's parent is scored too, under `before`."""
    decode = params.get("decode", DecodeSettings)
    bleu_tokenizer = params.get("evaluate.bleu_tokenizer", str)
    device = params.get("device", DeviceName)
    metrics = [*all_metrics(plugin_metrics(params)), PROSE_BLEU, PROSE_CHRF, *COPY_SCORES]
    PLUGINS.checked(params)
    CONTRIBUTORS_SENTENCES.checked(params)
    origins = Origins.read(layout.ORIGINS)
    tables = _held_out_tables()
    contributors = contributing_models(params)
    seen = _seen_lines(contributors, tables)
    search = _store_final_model(decode, device)
    final = load_translation_model([layout.FINAL], device)
    scorer = _Scorer(tables, seen, origins, search, metrics, final.facts.tgt, bleu_tokenizer)

    scores: dict[str, Any] = dict(_test_seen_by(contributors, seen["test"]))
    outputs_by_set = {}
    for name in tables:
        scored = _score_and_write_set(scorer, final, name)
        scores[set_key(name)] = scored.scores
        outputs_by_set[name] = scored.outputs
    if parent_file := PARENT.checked(params):
        parent = load_translation_model([parent_file.parent], device, final.facts.tgt)
        for name in tables:
            key = f"before.{set_key(name)}"
            scores[key] = scorer.score(parent, name, key).scores
    if TEACHERS.checked(params):
        teacher = load_translation_model(contributors["teacher"], device, final.facts.tgt)
        test = text_pairs(tables["test"], origins)
        for role, model in (("teacher", teacher), ("student", final)):
            scores[f"distillation.{role}"] = scores_and_speeds(model, test, outputs_by_set["test"])

    figures = nested(scores)
    for finding in findings_of_scores(figures):
        warn(*finding)
    figures["signature"] = signatures_of(outputs_by_set["test"], metrics)
    figures["libraries"] = training_versions()
    write_metrics(layout.METRICS["eval"], figures)


def _score_and_write_set(scorer: _Scorer, final: TranslationModel, name: str) -> _ScoredSet:
    """Score the final model on a set, and write the set's files.

    The returned scores also have the set's fingerprints, by which `tamis compare` checks that two
    runs are comparable. If valid or test is drawn from several corpora, each corpus is also scored
    separately.
    """
    scored = scorer.score(final, name, set_key(name))
    outputs, counts, scores = scored
    write_set(name, outputs, counts)
    _write_seen_lines(name, scorer.seen[name])
    scores["span_share"] = round(span_share(outputs.references), 4)
    scores["fingerprint"] = set_fingerprint(outputs.sources, outputs.references)
    scores["preparation"] = preparation_fingerprint(final.vocabulary, outputs)
    if scorer.origins.several and name in ("valid", "test"):
        origins = scorer.tables[name]["origin"]
        corpora = np.array([scorer.origins.corpus_of(origin) for origin in origins])
        write_lines(origins_path(name), corpora)
        scores["origins"] = {
            corpus: _scores_of_lines(counts, corpora == corpus) for corpus in sorted(set(corpora))
        }
    return scored


def _held_out_tables() -> dict[str, pl.DataFrame]:
    """Return valid, test and each extra test set, by name."""
    tables = {split: read_table(layout.RAW[split]) for split in ("valid", "test")}
    for extra in read_table(layout.RAW["extra"]).partition_by("set"):
        tables[extra["set"][0]] = extra
    return tables


def _store_final_model(decode: DecodeSettings, device: DeviceName) -> SearchSettings:
    """Write the chosen model to models/final with its search, and return that search."""
    chosen = load_model(layout.CHOSEN, choose_device(device))
    length_penalty = read_json(layout.METRICS["average"])["final"]["length_penalty"]
    search = decode.settled(length_penalty, quickest_exact_precision(chosen.network))
    save_model(replace(chosen, config=replace(chosen.config, search=search)), layout.FINAL)
    return search


def _main_scores(counts: Counts, scores: Mapping[str, Any], outputs: Outputs) -> str:
    """Return a set's main scores as one line for the log."""
    standings = ("major", "with spans") if has_many_spans(outputs.references) else ("major",)
    by_key = flatten(scores)
    keys = [metric.key for metric in counts if metric.standing in standings]
    return ", ".join(f"{key} {by_key[key]}" for key in keys)


def _write_seen_lines(name: str, seen: SeenBy) -> None:
    """Write a file with a 1 for each line that a contributing model was trained on, if any was."""
    by_any = np.any(list(seen.values()), axis=0)
    if by_any.any():
        write_lines(seen_path(name), by_any.astype(int).astype(str))


def _seen_lines(
    contributors: Mapping[str, list[Path]], sets: Mapping[str, pl.DataFrame]
) -> dict[str, SeenBy]:
    """Return the lines of each set that the models of each role are known to have trained on."""
    seen: dict[str, SeenBy] = {name: {} for name in sets}
    for role, folders in contributors.items():
        for folder in folders:
            path = known_hashes(folder)
            if not path:
                continue
            hashes = read_hashes(path)
            for name, pairs in sets.items():
                seen[name][role] = is_seen(pairs, hashes) | seen[name].get(role, False)
    return seen


def _test_seen_by(
    contributors: Mapping[str, list[Path]], seen: SeenBy
) -> Iterator[tuple[str, float | str]]:
    """Yield a metrics key for each role, with the share of test lines that its models saw.

    The share is "unknown" if no such line was found, but one of the role's models has no hashes of
    its training sentences. The parent is yielded only in that case.
    """
    for role, folders in contributors.items():
        share = _share(seen[role]) if role in seen else 0.0
        if not share and not all(map(known_hashes, folders)):
            yield f"test_seen_by.{role}", "unknown"
        elif folders and role != "parent":  # the parent's share is each set's `parent_overlap`
            yield f"test_seen_by.{role}", share


def _overlap_figures(seen: SeenBy, counts: Counts) -> dict[str, Any]:
    """Return the share of a set that contributing models trained on, and the scores of the rest."""
    by_any = np.any(list(seen.values()), axis=0)
    figures: dict[str, Any] = {"seen_share": _share(by_any)}
    if "parent" in seen:
        figures["parent_overlap"] = _share(seen["parent"])
    if not by_any.all():
        figures["unseen"] = _scores_of_lines(counts, ~by_any)
    return figures


def _share(is_chosen: np.ndarray) -> float:
    """Return the share of the lines that a mask chooses, rounded for the metrics."""
    return round(float(is_chosen.mean()), 4)


def _scores_of_lines(counts: Counts, is_chosen: np.ndarray) -> dict[str, Any]:
    """Return the number and the scores of the lines that a mask chooses."""
    return {"pairs": int(is_chosen.sum()), **scores_of(counts, is_chosen)}
