"""The ranking of the language models, and one page about their run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tamis.common.files import read_columns, read_json, write_json
from tamis.common.progress import say
from tamis.decoding.settings import SamplingSettings
from tamis.experiments.reports.charts import Series, chart
from tamis.experiments.reports.documents import Block, Charts, Document, Table, Text
from tamis.lm.encoded import HELD_OUT, read_scores, read_split
from tamis.lm.fitting import word_frequencies
from tamis.lm.folder import NAMES, load_language_model
from tamis.lm.model import generate
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.training.resume.run_folders import clear_recorded

SHOWN_WORDS = 15
PROMPT_CHARACTERS = 40
SAMPLE_TOKENS = 80


def ranking(scores: Mapping[str, Any], text: Mapping[str, Any]) -> list[Block]:
    names = sorted(scores, key=lambda name: scores[name]["test"]["bits_per_byte"])
    row = "{test[bits_per_byte]:.3f} {valid[bits_per_byte]:.3f} {test[perplexity]:.2f}"
    rows = [[name, *row.format(**scores[name]).split()] for name in names]
    header = ["Model", "Test bits per byte", "Valid bits per byte", "Test perplexity"]
    leak = (
        f"{text['test']['in_train']:.1%} of the test text's 13-word passages, and "
        f"{text['valid']['in_train']:.1%} of the valid text's, are also in train. So are "
        f"{text['test']['lines_in_train']:.1%} of the test text's lines of five words or more."
    )
    return [Table(header, rows, range(1, 4)), Text(leak)]


def write_lm_report(params: Params) -> None:
    scores = {name: {s: read_scores(name, s).figures() for s in HELD_OUT} for name in NAMES}
    write_json(layout.LM_RANKING, scores)
    sampling = replace(params.get("lm.generate", SamplingSettings), max_tokens=SAMPLE_TOKENS)
    prompt = read_split("valid")[0][:PROMPT_CHARACTERS].rsplit(" ", 1)[0]
    models = {name: load_language_model(layout.LM_MODELS / name, "cpu") for name in NAMES}
    samples = [[n, prompt, "".join(generate(models[n], prompt, sampling, 0))] for n in NAMES]
    _document(scores, word_frequencies(read_split("train")), samples).write_page(layout.LM_REPORT)
    say(f"Wrote {layout.LM_REPORT}")
    clear_recorded(project_root(), layout.LM.lock)


def _document(
    scores: Mapping[str, Any], words: list[tuple[str, int]], samples: list[list[str]]
) -> Document:
    text, tokens = (read_json(layout.LM_METRICS[name])[name] for name in ("text", "tokens"))
    document = Document("Language models", ranking(scores, text))
    curves = {name: read_columns(path.read_bytes()) for name, path in layout.LM_CURVES.items()}
    lines = [Series(name, at["tokens"], at["loss"], points=True) for name, at in curves.items()]
    document.section("Training", Charts({"loss": chart(lines, "Tokens trained", "Valid loss")}))
    document.section("Samples", Table(["Model", "Prompt", "What it wrote"], samples))

    header = ["Split", "Characters", "Tokens", "Tokens a word", "Characters a token"]
    rows = [
        [split, f"{text[split]['characters']:,}", f"{counts['tokens']:,}"]
        + [f"{counts[key]:.2f}" for key in ("tokens_per_word", "token_length")]
        for split, counts in tokens.items()
        if split in text
    ]
    best = read_json(layout.LM_METRICS["vocabulary"])["vocabulary"]["best_merges"]
    document.section(
        f"Tokens: {tokens['pieces']:,} pieces",
        Table(header, rows, range(1, 5)),
        Text(
            f"Of the sizes tried, {best:,} merges has the lowest valid² / train tokens a word. "
            "That measures compression alone: a small model may do better with fewer."
        ),
        Charts(vocabulary_charts(read_columns(layout.LM_SWEEP.read_bytes()))),
    )

    total, ranks = sum(count for _, count in words), sorted({int(1.1**n) for n in range(200)})
    ranks = [rank for rank in ranks if rank <= len(words)] if words else []
    zipf = Series("", ranks, [words[rank - 1][1] for rank in ranks])
    common = [[word, f"{count:,}", f"{count / total:.2%}"] for word, count in words[:SHOWN_WORDS]]
    document.section(
        f"Words: {len(words):,} different ones",
        Table(["Word", "Count", "Share"], common, {1, 2}),
        Charts({"zipf": chart([zipf], "Rank", "Count", log_x=True, log_y=True)} if words else {}),
    )
    return document


def vocabulary_charts(sweep: dict[str, list[float]]) -> dict[str, str]:
    def lines(column: str) -> list[Series]:
        splits = "train", "valid"
        return [Series(s, sweep["pieces"], sweep[f"{s}_{column}"], points=True) for s in splits]

    criterion = Series("valid² / train", sweep["pieces"], sweep["criterion"], points=True)
    return {
        "words": chart(
            [*lines("tokens_per_word"), criterion], "Pieces", "Tokens a word", log_x=True
        ),
        "tokens": chart(lines("token_length"), "Pieces", "Characters a token", log_x=True),
    }
