"""The ranking of the language models, and one page about their run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tamis.experiments.charts import Series, chart
from tamis.experiments.documents import Block, Charts, Document, Table, Text
from tamis.storage import read_columns, read_json

SHOWN_WORDS = 15


def ranking(scores: Mapping[str, Any], text: Mapping[str, Any]) -> list[Block]:
    names = sorted(scores, key=lambda name: scores[name]["test"]["bits_per_byte"])
    rows = [
        [name]
        + [f"{scores[name][split]['bits_per_byte']:.3f}" for split in ("test", "valid")]
        + [f"{scores[name]['test']['perplexity']:.2f}"]
        for name in names
    ]
    header = ["Model", "Test bits per byte", "Valid bits per byte", "Test perplexity"]
    leak = (
        f"{text['test']['in_train']:.1%} of the test text's 13-word passages, and "
        f"{text['valid']['in_train']:.1%} of the valid text's, are also in train. So are "
        f"{text['test']['lines_in_train']:.1%} of the test text's lines of five words or more."
    )
    return [Table(header, rows, range(1, 4)), Text(leak)]


def language_report(
    metrics: Path, scores: Mapping[str, Any], words: list[tuple[str, int]], samples: list[list[str]]
) -> Document:
    text, tokens = (
        read_json(metrics / "text.json")["text"],
        read_json(metrics / "tokens.json")["tokens"],
    )
    document = Document("Language models", ranking(scores, text))
    curves = {
        n: read_columns((metrics / f"{n}-curve.csv").read_text()) for n in ("neural_ngram", "gpt")
    }
    lines = [Series(name, own["tokens"], own["loss"], points=True) for name, own in curves.items()]
    document.section("Training", Charts([chart(lines, "Tokens trained", "Valid loss")]))
    document.section("Samples", Table(["Model", "Prompt", "What it wrote"], samples))

    header = ["Split", "Characters", "Tokens", "Tokens a word", "Characters a token"]
    rows = [
        [split, f"{text[split]['characters']:,}", f"{own['tokens']:,}"]
        + [f"{own[key]:.2f}" for key in ("tokens_per_word", "token_length")]
        for split, own in tokens.items()
        if split in text
    ]
    best = read_json(metrics / "vocabulary.json")["vocabulary"]["best_merges"]
    document.section(
        f"Tokens: {tokens['pieces']:,} pieces",
        Table(header, rows, range(1, 5)),
        Text(
            f"Of the sizes tried, {best:,} merges has the lowest valid² / train tokens a word. "
            "That measures compression alone: a small model may do better with fewer."
        ),
        Charts(vocabulary_charts(read_columns((metrics / "vocabulary.csv").read_text()))),
    )

    total, ranks = sum(count for _, count in words), sorted({int(1.1**n) for n in range(200)})
    ranks = [rank for rank in ranks if rank <= len(words)] if words else []
    zipf = Series("", ranks, [words[rank - 1][1] for rank in ranks])
    common = [[word, f"{count:,}", f"{count / total:.2%}"] for word, count in words[:SHOWN_WORDS]]
    document.section(
        f"Words: {len(words):,} different ones",
        Table(["Word", "Count", "Share"], common, {1, 2}),
        Charts([chart([zipf], "Rank", "Count", log_x=True, log_y=True)] if words else []),
    )
    return document


def vocabulary_charts(sweep: dict[str, list[float]]) -> list[str]:
    def lines(column: str) -> list[Series]:
        return [
            Series(split, sweep["pieces"], sweep[f"{split}_{column}"], points=True)
            for split in ("train", "valid")
        ]

    criterion = Series("valid² / train", sweep["pieces"], sweep["criterion"], points=True)
    return [
        chart([*lines("tokens_per_word"), criterion], "Pieces", "Tokens a word", log_x=True),
        chart(lines("token_length"), "Pieces", "Characters a token", log_x=True),
    ]
