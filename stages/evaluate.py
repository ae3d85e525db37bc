"""Translate the valid and test sets with the final model, and score it."""

from pathlib import Path

from tamis.bounds import DeviceName
from tamis.corpus.origins import Origins
from tamis.corpus.tables import read_table
from tamis.decoding.settings import SearchSettings
from tamis.devices import choose_device
from tamis.evaluation.report import evaluate, scores_by_origin
from tamis.model_folder import load_model
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage
from tamis.progress import say
from tamis.storage import write_json, write_lines


def main(params: Params) -> None:
    search = params.get("decode", SearchSettings)
    model = load_model(Path("models/final"), choose_device(params.get("device", DeviceName)))
    folder = Path("models/translations")
    origins = Origins.read(Path("data/raw/origins.json"))
    metrics: dict[str, dict[str, object]] = {}
    for split in ("valid", "test"):
        pairs = read_table(Path(f"data/raw/{split}.parquet"))
        sources, references = pairs["src"].to_list(), pairs["tgt"].to_list()
        result = evaluate(model, sources, references, search, origins.domains_of(pairs))
        write_lines(folder / f"{split}.txt", result.translations)
        write_lines(folder / f"{split}.source.txt", sources)
        write_lines(folder / f"{split}.reference.txt", references)
        metrics[split] = {**result.scores, "fingerprint": result.fingerprint}
        if origins.several:
            names, language = pairs["origin"].to_list(), model.config.tgt
            metrics[split]["origins"] = scores_by_origin(
                names, result.translations, references, language
            )
        say(f"{split}: " + ", ".join(f"{name} {value}" for name, value in result.scores.items()))
    write_json(Path("metrics/eval.json"), {**metrics, "signature": result.signatures})


if __name__ == "__main__":
    run_stage(main)
