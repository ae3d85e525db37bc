"""Rank the language models of a run, and write the run's report page."""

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
# Each model continues the start of the valid text, to give a sample.
PROMPT_CHARACTERS = 40
SAMPLE_TOKENS = 80


def ranking(scores: Mapping[str, Any], text: Mapping[str, Any]) -> list[Block]:
    """Return a table of the models, best first, and a note on the overlap with the training text.

    `scores` has each model's valid and test figures. `text` is the metrics of the stage `text`.
    """
    rows = []
    for name in sorted(scores, key=lambda name: scores[name]["test"]["bits_per_byte"]):
        test, valid = scores[name]["test"], scores[name]["valid"]
        rows.append(
            [
                name,
                f"{test['bits_per_byte']:.3f}",
                f"{valid['bits_per_byte']:.3f}",
                f"{test['perplexity']:.2f}",
            ]
        )
    header = ["Model", "Test bits per byte", "Valid bits per byte", "Test perplexity"]
    leak = (
        f"{text['test']['in_train']:.1%} of the test text's 13-word passages, and "
        f"{text['valid']['in_train']:.1%} of the valid text's, are also in train. So are "
        f"{text['test']['lines_in_train']:.1%} of the test text's lines of five words or more."
    )
    return [Table(header, rows, range(1, 4)), Text(leak)]


def write_lm_report(params: Params) -> None:
    """Run the stage `report`: write all models' scores to one metrics file, and write the page."""
    scores = {}
    for name in NAMES:
        scores[name] = {split: read_scores(name, split).figures() for split in HELD_OUT}
    write_json(layout.LM_RANKING, scores)

    text = read_json(layout.LM_METRICS["text"])["text"]
    document = Document("Language models", ranking(scores, text))
    document.section("Training", _loss_chart())
    document.section("Samples", _samples(params))
    _add_tokens_section(document, text)
    _add_words_section(document, word_frequencies(read_split("train")))
    document.write_page(layout.LM_REPORT)
    say(f"Wrote {layout.LM_REPORT}")
    clear_recorded(project_root(), layout.LM.lock)


def _loss_chart() -> Charts:
    lines = []
    for name, path in layout.LM_CURVES.items():
        curve = read_columns(path.read_bytes())
        lines.append(Series(name, curve["tokens"], curve["loss"], points=True))
    return Charts({"loss": chart(lines, "Tokens trained", "Valid loss")})


def _samples(params: Params) -> Table:
    """Return a table of what each model writes after the same prompt."""
    sampling = replace(params.get("lm.generate", SamplingSettings), max_tokens=SAMPLE_TOKENS)
    prompt = read_split("valid")[0][:PROMPT_CHARACTERS].rsplit(" ", 1)[0]
    models = {name: load_language_model(layout.LM_MODELS / name, "cpu") for name in NAMES}
    rows = [
        [name, prompt, "".join(generate(model, prompt, sampling, 0))]
        for name, model in models.items()
    ]
    return Table(["Model", "Prompt", "What it wrote"], rows)


def _add_tokens_section(document: Document, text: Mapping[str, Any]) -> None:
    """Append each split's token counts, and the results of the sweep over vocabulary sizes."""
    tokens = read_json(layout.LM_METRICS["tokens"])["tokens"]
    header = ["Split", "Characters", "Tokens", "Tokens a word", "Characters a token"]
    rows = [
        [
            split,
            f"{text[split]['characters']:,}",
            f"{counts['tokens']:,}",
            f"{counts['tokens_per_word']:.2f}",
            f"{counts['token_length']:.2f}",
        ]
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
        Charts(_vocabulary_charts(read_columns(layout.LM_SWEEP.read_bytes()))),
    )


def _add_words_section(document: Document, words: list[tuple[str, int]]) -> None:
    """Append the most frequent words and a Zipf plot. `words` has the most frequent first."""
    total = sum(count for _, count in words)
    rows = [[word, f"{count:,}", f"{count / total:.2%}"] for word, count in words[:SHOWN_WORDS]]
    charts = {}
    if words:
        # These ranks are evenly spaced on a logarithmic axis.
        ranks = [rank for rank in sorted({int(1.1**n) for n in range(200)}) if rank <= len(words)]
        zipf = Series("", ranks, [words[rank - 1][1] for rank in ranks])
        charts["zipf"] = chart([zipf], "Rank", "Count", log_x=True, log_y=True)
    document.section(
        f"Words: {len(words):,} different ones",
        Table(["Word", "Count", "Share"], rows, {1, 2}),
        Charts(charts),
    )


def _vocabulary_charts(sweep: dict[str, list[float]]) -> dict[str, str]:
    """Return charts of tokens per word and characters per token, against the vocabulary size."""

    def lines(column: str) -> list[Series]:
        return [
            Series(split, sweep["pieces"], sweep[f"{split}_{column}"], points=True)
            for split in ("train", "valid")
        ]

    criterion = Series("valid² / train", sweep["pieces"], sweep["criterion"], points=True)
    per_word = [*lines("tokens_per_word"), criterion]
    return {
        "words": chart(per_word, "Pieces", "Tokens a word", log_x=True),
        "tokens": chart(lines("token_length"), "Pieces", "Characters a token", log_x=True),
    }
