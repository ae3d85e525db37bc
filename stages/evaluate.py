"""Translate the valid, test and extra test sets with the final model, and score it."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tamis.bounds import DeviceName
from tamis.corpus.matching import leak_hashes
from tamis.corpus.origins import Origins
from tamis.corpus.tables import read_table
from tamis.decoding.settings import SearchSettings
from tamis.devices import choose_device
from tamis.evaluation.report import Evaluation, evaluate
from tamis.model_folder import TrainedModel, load_model, save_model
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage
from tamis.pipeline.translation_inputs import stamped
from tamis.progress import say
from tamis.seen_sentences import overlap_notes, read_hashes
from tamis.storage import write_json, write_lines

FOLDER = Path("models/translations")


def main(params: Params) -> None:
    search = params.get("decode", SearchSettings)
    device = choose_device(params.get("device", DeviceName))
    origins = Origins.read(Path("data/raw/origins.json"))
    sets = {split: read_table(Path(f"data/raw/{split}.parquet")) for split in ("valid", "test")}
    for pairs in read_table(Path("data/raw/extra.parquet")).partition_by("set"):
        sets[f"extra.{pairs['set'][0]}"] = pairs

    tokenizer = params.get("evaluate.bleu_tokenizer", str)
    hashes = stamped(params, "parent-sentences")
    seen = read_hashes(hashes) if hashes else None

    def scored(model: TrainedModel, key: str, pairs: pl.DataFrame) -> Evaluation:
        texts = pairs["src"].to_list(), pairs["tgt"].to_list()
        result = evaluate(model, *texts, search, origins.domains_of(pairs), tokenizer)
        say(f"{key}: " + ", ".join(f"{name} {value}" for name, value in result.scores.items()))
        section = _section(metrics, key)
        section.update(result.scores)
        if seen is not None:
            hashed = leak_hashes(pairs)
            is_seen = (seen.take(np.searchsorted(seen, hashed), mode="clip") == hashed).any(1)
            section["parent_overlap"] = round(float(is_seen.mean()), 4)
            if not is_seen.all():
                section["unseen"] = result.of_rows(np.flatnonzero(~is_seen).tolist())
        return result

    metrics: dict[str, Any] = {}
    model = load_model(Path("models/chosen"), device)
    model = replace(model, config=replace(model.config, search=asdict(search)))
    save_model(model, Path("models/final"))
    for key, pairs in sets.items():
        result = scored(model, key, pairs)
        write_lines(FOLDER / f"{key}.txt", result.translations)
        write_lines(FOLDER / f"{key}.source.txt", pairs["src"])
        write_lines(FOLDER / f"{key}.reference.txt", pairs["tgt"])
        write_lines(FOLDER / f"{key}.bits.txt", map(str, result.bits))
        _section(metrics, key)["fingerprint"] = result.fingerprint
        if origins.several and key in metrics:
            corpora = list(map(origins.corpus_of, pairs["origin"]))
            metrics[key]["origins"] = {
                name: result.of_rows([row for row, own in enumerate(corpora) if own == name])
                for name in sorted(set(corpora))
            }
    if file := stamped(params, "parent"):
        parent = load_model(file.parent, device)
        # BLEU's tokenizer goes by the language of the references.
        parent = replace(parent, config=replace(parent.config, tgt=model.config.tgt))
        for key, pairs in sets.items():
            scored(parent, f"before.{key}", pairs)
    for note in overlap_notes(metrics):
        say(note)
    write_json(Path("metrics/eval.json"), {**metrics, "signature": result.signatures})


def _section(tree: dict[str, Any], key: str) -> dict[str, Any]:
    for name in key.split("."):
        tree = tree.setdefault(name, {})
    return tree


if __name__ == "__main__":
    run_stage(main)
