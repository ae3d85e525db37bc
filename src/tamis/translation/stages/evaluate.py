"""Score the chosen model on every held-out set, and store it with its search."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tamis.common.files import flatten, nested, read_json, write_lines
from tamis.common.findings import warn, write_metrics
from tamis.common.installation import training_versions
from tamis.common.progress import say
from tamis.corpus.origins import Origins
from tamis.corpus.overlap import is_seen
from tamis.corpus.tables import further_counts, read_table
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
from tamis.training.stage import device_of
from tamis.translation.findings import findings_of_scores
from tamis.translation.inputs import PARENT, PARENT_SENTENCES, contributing_models, known_hashes
from tamis.translation.native.folder import TrainedModel, load_model, save_model
from tamis.translation.native.seen_sentences import read_hashes
from tamis.translation.results import (
    VALID_LIKELIHOOD,
    origins_path,
    seen_path,
    set_fingerprint,
    set_key,
    write_set,
)
from tamis.translation.scoring import preparation_fingerprint, translate_set
from tamis.translation.synthetic.settings import TEACHERS
from tamis.translation.synthetic.teachers import scores_and_speeds

# For each role of a model, such as "teacher": whether it was trained on each line of a set.
SeenBy = dict[str, np.ndarray]


def evaluate_model(params: Params) -> None:
    search = params.get("decode", SearchSettings)
    tokenizer = params.get("evaluate.bleu_tokenizer", str)
    device, origins = device_of(params), Origins.read(layout.ORIGINS)
    sets = {split: read_table(layout.RAW[split]) for split in ("valid", "test")}
    sets |= {part["set"][0]: part for part in read_table(layout.RAW["extra"]).partition_by("set")}
    metrics = [*all_metrics(plugin_metrics(params)), PROSE_BLEU, PROSE_CHRF, *COPY_SCORES]
    for given in (PLUGINS, PARENT_SENTENCES):
        given.checked(params)
    contributors = contributing_models(params)
    seen = _seen_lines(contributors, sets)

    final = load_model(layout.CHOSEN, device)
    final = replace(final, config=replace(final.config, search=search))
    save_model(final, layout.FINAL)
    models = {"": final}
    if file := PARENT.checked(params):
        models["before."] = load_model(file.parent, device, final.config.tgt)
    scores: dict[str, Any] = dict(_test_seen_by(contributors, seen["test"]))
    for (prefix, model), (name, pairs) in product(models.items(), sets.items()):
        texts = pairs["src"].to_list(), pairs["tgt"].to_list()
        key = prefix + set_key(name)
        known = read_json(layout.CHOSEN / VALID_LIKELIHOOD) if key == "valid" else None
        hints = origins.domains_of(pairs), further_counts(pairs).to_list()
        outputs = translate_set(model, *texts, search, *hints, known)
        outputs = replace(outputs, language=final.config.tgt, bleu_tokenizer=tokenizer)
        counts = count_lines(outputs, metrics)
        if key == "test":
            tested = outputs
        section = scores[key] = scores_of(counts)
        listed = ("major", "with spans") if has_many_spans(texts[1]) else ("major",)
        shown = (f"{m.key} {flatten(section)[m.key]}" for m in counts if m.standing in listed)
        say(f"{key}: {', '.join(shown)}")
        if seen[name]:
            section.update(_overlap(seen[name], counts))
        if not prefix:
            write_set(name, outputs, counts)
            if (by_any := np.any(list(seen[name].values()), axis=0)).any():
                write_lines(seen_path(name), by_any.astype(int).astype(str))
            section["span_share"] = round(span_share(texts[1]), 4)
            section["fingerprint"] = set_fingerprint(*texts)
            section["preparation"] = preparation_fingerprint(model, *texts)
        if origins.several and key == name:
            corpora = np.array(list(map(origins.corpus_of, pairs["origin"])))
            write_lines(origins_path(name), corpora)
            section["origins"] = {c: _of_rows(counts, corpora == c) for c in sorted(set(corpora))}
    if TEACHERS.checked(params):
        scores |= _distillation(contributors["teacher"], final, tested, sets["test"], origins)
    scores = nested(scores)
    for finding in findings_of_scores(scores):
        warn(*finding)
    scores |= {"signature": signatures_of(outputs, metrics), "libraries": training_versions()}
    write_metrics(layout.METRICS["eval"], scores)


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


def _distillation(
    folders: list[Path], student: TrainedModel, test: Outputs, pairs: pl.DataFrame, origins: Origins
) -> dict[str, Any]:
    teachers = [load_model(each, student.network.device, student.config.tgt) for each in folders]
    hints = origins.domains_of(pairs), further_counts(pairs).to_list()
    return {
        f"distillation.{name}": scores_and_speeds(models, test, *hints)
        for name, models in (("teacher", teachers), ("student", [student]))
    }
