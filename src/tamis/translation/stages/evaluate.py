"""Score the chosen model on every held-out set, and store it with its search."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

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
from tamis.decoding.settings import SearchSettings
from tamis.evaluation.metric import (
    Counts,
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
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import PLUGINS
from tamis.translation.findings import findings_of_scores
from tamis.translation.inputs import PARENT, PARENT_SENTENCES, contributing_models, known_hashes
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

# For each role of a model, such as "teacher": whether it was trained on each line of a set.
SeenBy = dict[str, np.ndarray]


def evaluate_model(params: Params) -> None:
    """Run the stage `evaluate`. A fine-tuned model's parent is scored too, under `before`."""
    search = params.get("decode", SearchSettings)
    bleu_tokenizer = params.get("evaluate.bleu_tokenizer", str)
    device = params.get("device", DeviceName)
    metrics = [*all_metrics(plugin_metrics(params)), PROSE_BLEU, PROSE_CHRF, *COPY_SCORES]
    for given in (PLUGINS, PARENT_SENTENCES):
        given.checked(params)
    origins = Origins.read(layout.ORIGINS)
    tables = _held_out_tables()
    contributors = contributing_models(params)
    seen = _seen_lines(contributors, tables)
    final = _store_final_model(search, device)

    def score(model: TranslationModel, name: str, key: str) -> tuple[Outputs, Counts]:
        """Score a model on one set, and put the figures under `key`."""
        pairs = text_pairs(tables[name], origins)
        outputs = translate_set(model, pairs, search)
        if key == "valid":  # the stage `average` has worked these out
            outputs = replace(outputs, **read_json(layout.CHOSEN / VALID_LIKELIHOOD))
        else:
            outputs = with_likelihood(outputs, model, pairs)
        outputs = replace(outputs, language=final.facts.tgt, bleu_tokenizer=bleu_tokenizer)
        counts = count_lines(outputs, metrics)
        scores[key] = scores_of(counts)
        say(f"{key}: {_main_scores(counts, scores[key], outputs)}")
        if seen[name]:
            scores[key].update(_overlap(seen[name], counts))
        return outputs, counts

    scores: dict[str, Any] = dict(_test_seen_by(contributors, seen["test"]))
    outputs_by_set = {}
    for name, table in tables.items():
        key = set_key(name)
        outputs, counts = score(final, name, key)
        outputs_by_set[name] = outputs
        write_set(name, outputs, counts)
        _write_seen_lines(name, seen[name])
        scores[key]["span_share"] = round(span_share(outputs.references), 4)
        scores[key]["fingerprint"] = set_fingerprint(outputs.sources, outputs.references)
        scores[key]["preparation"] = preparation_fingerprint(final.vocabulary, outputs)
        if origins.several and name in ("valid", "test"):
            corpora = np.array(list(map(origins.corpus_of, table["origin"])))
            write_lines(origins_path(name), corpora)
            scores[key]["origins"] = {
                corpus: _of_rows(counts, corpora == corpus) for corpus in sorted(set(corpora))
            }
    if parent_file := PARENT.checked(params):
        parent = load_translation_model([parent_file.parent], device, final.facts.tgt)
        for name in tables:
            score(parent, name, f"before.{set_key(name)}")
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


def _held_out_tables() -> dict[str, pl.DataFrame]:
    """Return valid, test and each extra test set, by name."""
    tables = {split: read_table(layout.RAW[split]) for split in ("valid", "test")}
    for extra in read_table(layout.RAW["extra"]).partition_by("set"):
        tables[extra["set"][0]] = extra
    return tables


def _store_final_model(search: SearchSettings, device: DeviceName) -> TranslationModel:
    """Write the chosen model to models/final with this search, and load it as a user would."""
    chosen = load_model(layout.CHOSEN, choose_device("cpu"))
    save_model(replace(chosen, config=replace(chosen.config, search=search)), layout.FINAL)
    return load_translation_model([layout.FINAL], device)


def _main_scores(counts: Counts, scores: Mapping[str, Any], outputs: Outputs) -> str:
    """Return a set's main scores as one line for the log."""
    standings = ("major", "with spans") if has_many_spans(outputs.references) else ("major",)
    by_key = flatten(scores)
    keys = [metric.key for metric in counts if metric.standing in standings]
    return ", ".join(f"{key} {by_key[key]}" for key in keys)


def _write_seen_lines(name: str, seen: SeenBy) -> None:
    """Mark the lines of a set that a contributing model was trained on, if there are any."""
    by_any = np.any(list(seen.values()), axis=0)
    if by_any.any():
        write_lines(seen_path(name), by_any.astype(int).astype(str))


def _seen_lines(
    contributors: Mapping[str, list[Path]], sets: Mapping[str, pl.DataFrame]
) -> dict[str, SeenBy]:
    """Return the lines of each set that the models of each role are known to have trained on."""
    seen: dict[str, SeenBy] = {name: {} for name in sets}
    for role, folders in contributors.items():
        for hashes in map(read_hashes, filter(None, map(known_hashes, folders))):
            for name, pairs in sets.items():
                seen[name][role] = is_seen(pairs, hashes) | seen[name].get(role, False)
    return seen


def _test_seen_by(
    contributors: Mapping[str, list[Path]], seen: SeenBy
) -> Iterator[tuple[str, float | str]]:
    for role, folders in contributors.items():
        share = _share(seen[role]) if role in seen else 0.0
        if not share and not all(map(known_hashes, folders)):
            yield f"test_seen_by.{role}", "unknown"
        elif folders and role != "parent":  # each set has the parent's share
            yield f"test_seen_by.{role}", share


def _overlap(seen: SeenBy, counts: Counts) -> dict[str, Any]:
    by_any = np.any(list(seen.values()), axis=0)
    figures: dict[str, Any] = {"seen_share": _share(by_any)}
    if "parent" in seen:
        figures["parent_overlap"] = _share(seen["parent"])
    if not by_any.all():
        figures["unseen"] = _of_rows(counts, ~by_any)
    return figures


def _share(is_chosen: np.ndarray) -> float:
    return round(float(is_chosen.mean()), 4)


def _of_rows(counts: Counts, is_chosen: np.ndarray) -> dict[str, Any]:
    return {"pairs": int(is_chosen.sum()), **scores_of(counts, is_chosen)}
