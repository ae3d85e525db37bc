"""Rank the models, and put the run on one offline page."""

from dataclasses import replace
from pathlib import Path

from tamis.decoding.sampling import generate
from tamis.decoding.settings import SamplingSettings
from tamis.evaluation.text_likelihood import TextScores
from tamis.experiments.language_report import language_report
from tamis.language.folder import MODELS, NAMES, load_language_model
from tamis.pipeline.language import HELD_OUT, METRICS, read_split, scores_path
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root, run_stage
from tamis.progress import say
from tamis.storage import write_json
from tamis.tokens.text_fitting import word_frequencies
from tamis.training.run_folders import clear_recorded

PROMPT_CHARACTERS = 40
SAMPLE_TOKENS = 80


def main(params: Params) -> None:
    scores = {
        name: {
            own: TextScores.read(scores_path(name, own).read_bytes()).figures() for own in HELD_OUT
        }
        for name in NAMES
    }
    write_json(Path("metrics/lm.json"), scores)
    sampling = replace(params.get("lm.generate", SamplingSettings), max_tokens=SAMPLE_TOKENS)
    prompt = read_split("valid")[0][:PROMPT_CHARACTERS].rsplit(" ", 1)[0]
    samples = [
        [
            name,
            prompt,
            "".join(generate(load_language_model(MODELS / name, "cpu"), prompt, sampling, 0)),
        ]
        for name in NAMES
    ]
    page = MODELS / "report.html"
    language_report(METRICS, scores, word_frequencies(read_split("train")), samples).write_page(
        page
    )
    say(f"Wrote {page}")
    clear_recorded(project_root(), Path("stages/lm/dvc.lock"))


if __name__ == "__main__":
    run_stage(main)
