"""Score the chosen model on every held-out set, and store it with its search."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from tamis.common.files import nested, read_json, write_json, write_lines
from tamis.common.progress import say
from tamis.corpus.matching import leak_hashes
from tamis.corpus.origins import Origins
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
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import PLUGINS, plugin_metrics
from tamis.pipeline.training import device_of
from tamis.translation.folder import TrainedModel, load_model, save_model
from tamis.translation.inputs import PARENT, PARENT_SENTENCES
from tamis.translation.results import (
    VALID_LIKELIHOOD,
    origins_path,
    overlap_notes,
    set_fingerprint,
    set_key,
    write_set,
)
from tamis.translation.scoring import preparation_fingerprint, translate_set
from tamis.translation.seen_sentences import Hashes, read_hashes
from tamis.translation.synthetic.settings import TEACHERS, model_folders
from tamis.translation.synthetic.teachers import scores_and_speeds, share_seen


def evaluate_model(params: Params) -> None:
    search = params.get("decode", SearchSettings)
    tokenizer = params.get("evaluate.bleu_tokenizer", str)
    device, origins = device_of(params), Origins.read(layout.ORIGINS)
    sets = {split: read_table(layout.RAW[split]) for split in ("valid", "test")}
    sets |= {part["set"][0]: part for part in read_table(layout.RAW["extra"]).partition_by("set")}
    metrics, hashes = all_metrics(plugin_metrics(params)), PARENT_SENTENCES.checked(params)
    PLUGINS.checked(params)
    seen = read_hashes(hashes) if hashes else None
    final = load_model(layout.CHOSEN, device)
    final = replace(final, config=replace(final.config, search=search))
    save_model(final, layout.FINAL)
    models = {"": final}
    if file := PARENT.checked(params):
        models["before."] = load_model(file.parent, device, final.config.tgt)
    scores: dict[str, Any] = {"test_seen_by.parent": "unknown"} if file and seen is None else {}
    for (prefix, model), (name, pairs) in product(models.items(), sets.items()):
        texts = pairs["src"].to_list(), pairs["tgt"].to_list()
        key = prefix + set_key(name)
        known = read_json(layout.CHOSEN / VALID_LIKELIHOOD) if key == "valid" else None
        outputs = translate_set(model, *texts, search, origins.domains_of(pairs), known)
        outputs = replace(outputs, language=final.config.tgt, bleu_tokenizer=tokenizer)
        counts = count_lines(outputs, metrics)
        if key == "test":
            tested = outputs
        section = scores[key] = scores_of(counts)
        shown = (f"{m.key} {section[m.key]}" for m in counts if m.standing == "major")
        say(f"{key}: {', '.join(shown)}")
        if seen is not None:
            section.update(_overlap(pairs, seen, counts))
        if not prefix:
            write_set(name, outputs, counts)
            section["fingerprint"] = set_fingerprint(*texts)
            section["preparation"] = preparation_fingerprint(model, *texts)
        if origins.several and key == name:
            corpora = np.array(list(map(origins.corpus_of, pairs["origin"])))
            write_lines(origins_path(name), corpora)
            section["origins"] = {c: _of_rows(counts, corpora == c) for c in sorted(set(corpora))}
    scores = nested(scores | _of_makers(params, final, tested, sets["test"], origins))
    for note in overlap_notes(scores):
        say(note)
    write_json(layout.METRICS["eval"], {**scores, "signature": signatures_of(outputs, metrics)})


def _of_makers(
    params: Params, final: TrainedModel, test: Outputs, pairs: pl.DataFrame, origins: Origins
) -> dict[str, Any]:
    """Of the models that the user has named to make synthetic pairs."""
    folders = {key: model_folders(params, key) for key in ("model", "teacher")}
    found: dict[str, Any] = {
        f"test_seen_by.{key}": share_seen(some, pairs) for key, some in folders.items() if some
    }
    if TEACHERS.checked(params):
        teachers = [
            load_model(folder, final.network.device, final.config.tgt)
            for folder in folders["teacher"]
        ]
        for name, models in (("teacher", teachers), ("student", [final])):
            found[f"distillation.{name}"] = scores_and_speeds(
                models, test, origins.domains_of(pairs)
            )
    return found


def _overlap(pairs: pl.DataFrame, seen: Hashes, counts: Counts) -> dict[str, Any]:
    hashed = leak_hashes(pairs)
    is_seen = (seen.take(np.searchsorted(seen, hashed), mode="clip") == hashed).any(1)
    unseen = {} if is_seen.all() else {"unseen": _of_rows(counts, ~is_seen)}
    return {"parent_overlap": round(float(is_seen.mean()), 4), **unseen}


def _of_rows(counts: Counts, is_chosen: np.ndarray) -> dict[str, Any]:
    return {"pairs": int(is_chosen.sum()), **scores_of(counts, is_chosen)}
