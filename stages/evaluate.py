"""Translate the valid, test and extra test sets with the final model, and score it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tamis.bounds import DeviceName
from tamis.corpus.origins import Origins
from tamis.corpus.tables import read_table
from tamis.decoding.settings import SearchSettings
from tamis.devices import choose_device
from tamis.evaluation.report import Evaluation, evaluate, scores_by_origin
from tamis.model_folder import TrainedModel, load_model
from tamis.pipeline.params import Params
from tamis.pipeline.parent import stamped_parent
from tamis.pipeline.stage import run_stage
from tamis.progress import say
from tamis.storage import write_json, write_lines

FOLDER = Path("models/translations")


def main(params: Params) -> None:
    search = params.get("decode", SearchSettings)
    device = choose_device(params.get("device", DeviceName))
    origins = Origins.read(Path("data/raw/origins.json"))
    sets = {split: read_table(Path(f"data/raw/{split}.parquet")) for split in ("valid", "test")}
    for pairs in read_table(Path("data/raw/extra.parquet")).partition_by("set"):
        sets[f"extra.{pairs['set'][0]}"] = pairs

    def scored(model: TrainedModel, key: str, pairs: pl.DataFrame) -> Evaluation:
        texts = pairs["src"].to_list(), pairs["tgt"].to_list()
        result = evaluate(model, *texts, search, origins.domains_of(pairs))
        say(f"{key}: " + ", ".join(f"{name} {value}" for name, value in result.scores.items()))
        _section(metrics, key).update(result.scores)
        return result

    metrics: dict[str, Any] = {}
    model = load_model(Path("models/final"), device)
    for key, pairs in sets.items():
        result, name = scored(model, key, pairs), key.removeprefix("extra.")
        write_lines(FOLDER / f"{name}.txt", result.translations)
        write_lines(FOLDER / f"{name}.source.txt", pairs["src"])
        write_lines(FOLDER / f"{name}.reference.txt", pairs["tgt"])
        write_lines(FOLDER / f"{name}.bits.txt", map(str, result.bits))
        _section(metrics, key)["fingerprint"] = result.fingerprint
        if origins.several and key == name:
            texts = pairs["origin"].to_list(), result.translations, pairs["tgt"].to_list()
            metrics[key]["origins"] = scores_by_origin(*texts, model.config.tgt)
    if folder := stamped_parent(params):
        parent = load_model(folder, device)
        # BLEU's tokenizer goes by the language of the references.
        parent = replace(parent, config=replace(parent.config, tgt=model.config.tgt))
        for key, pairs in sets.items():
            scored(parent, f"before.{key}", pairs)
    write_json(Path("metrics/eval.json"), {**metrics, "signature": result.signatures})


def _section(tree: dict[str, Any], key: str) -> dict[str, Any]:
    for name in key.split("."):
        tree = tree.setdefault(name, {})
    return tree


if __name__ == "__main__":
    run_stage(main)
