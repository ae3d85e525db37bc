"""One page about one run."""

import random
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tamis.cleaning.examples import examples_by_reason
from tamis.corpus.tables import read_batches
from tamis.evaluation.overlap import bleu, chrf
from tamis.experiments.charts import Series, chart
from tamis.experiments.effective import as_written, effective_settings
from tamis.experiments.pages import write_page
from tamis.progress import duration
from tamis.seen_sentences import overlap_notes
from tamis.storage import read_columns, read_json

SAMPLES = 12
LENGTH_GROUPS = 5
SHOWN_DROPS = 50
SHOWN_LINES = 5


def write_report(project: Path, params: Mapping[str, Any], path: Path) -> None:
    metrics, tables = project / "metrics", project / "data/clean"
    train, counts = read_json(metrics / "train.json")["train"], read_json(metrics / "filter.json")
    drops = read_json(project / "models/dropped.json")
    texts = [
        (project / f"models/translations/test{part}.txt").read_bytes().decode().split("\n")[:-1]
        for part in (".source", ".reference", "")
    ]
    rows = list(zip(*texts, strict=True))
    corpus = params["corpus"]
    write_page(
        path,
        "report.html",
        title=f"{corpus['src']} to {corpus['tgt']}: the {params['model']['preset']} model",
        train=train,
        took=duration(train["seconds"]),
        scores=_score_rows(read_json(metrics / "eval.json")),
        overlaps=overlap_notes(read_json(metrics / "eval.json")),
        signature=read_json(metrics / "eval.json")["signature"],
        pairs=counts["pairs"],
        dropped=sorted(counts["dropped"].items(), key=lambda item: -item[1]),
        examples=examples_by_reason(tables / "rejected.parquet"),
        curves=_curves(
            metrics, [drop["update"] * train["tokens"] / train["steps"] for drop in drops]
        ),
        drops=drops[:SHOWN_DROPS],
        shown_lines=SHOWN_LINES,
        drop_texts=_texts_at(tables / "train.parquet", drops[:SHOWN_DROPS]),
        by_length=scores_by_length(rows, corpus["tgt"], params["evaluate"]["bleu_tokenizer"]),
        samples=random.Random(0).sample(rows, min(SAMPLES, len(rows))),
        settings={key: as_written(value) for key, value in effective_settings(params).items()},
    )


def _score_rows(scores: dict[str, Any]) -> list[tuple[str, dict[str, float]]]:
    def by_set(tree: dict[str, Any]) -> dict[str, dict[str, float]]:
        return {name: tree[name] for name in ("valid", "test") if tree} | tree.get("extra", {})

    before = by_set(scores.get("before", {}))
    rows = []
    for name, own in by_set(scores).items():
        rows += [(f"{name}, before fine-tuning", before[name])] if before else []
        rows.append((name, own))
    return rows


def _curves(metrics: Path, dropped_at: list[float]) -> list[str]:
    train, valid = (
        read_columns((metrics / f"{name}-curve.csv").read_text()) for name in ("train", "valid")
    )

    def of_valid(name: str, label: str = "") -> Series:
        return Series(label, valid["tokens"], valid[name], points=True)

    tokens = "Target tokens"
    losses = [Series("Train, with label smoothing", train["tokens"], train["loss"])]
    return [
        chart([*losses, of_valid("loss", "Valid")], tokens, "Loss", dropped_at),
        chart([of_valid("bleu")], tokens, "Valid BLEU (greedy, on a sample)"),
        chart([of_valid("source_rise")], tokens, "Rise of the loss with shuffled sources"),
        chart([Series("", train["tokens"], train["rate"])], tokens, "Learning rate"),
    ]


def _texts_at(table: Path, drops: list[dict[str, Any]]) -> dict[tuple[str, int], tuple[str, str]]:
    places = {tuple(place) for drop in drops for place in drop["places"][:SHOWN_LINES]}
    lines = [line for _, line in places]
    return {
        (pair["origin"], pair["line"]): (pair["src"], pair["tgt"])
        for batch in (read_batches(table) if places else ())
        for pair in batch.filter(pl.col("line").is_in(lines)).to_dicts()
    }


def scores_by_length(
    rows: list[tuple[str, ...]], language: str, tokenizer: str = "auto"
) -> list[dict[str, float]]:
    """Rows of (source, reference, translation), in about even groups by the source's characters."""
    lengths = np.array([len(source) for source, _, _ in rows])
    edges = np.quantile(lengths, np.arange(1, LENGTH_GROUPS) / LENGTH_GROUPS)
    groups = np.searchsorted(edges, lengths)
    scores = []
    for group in np.unique(groups):
        own = np.flatnonzero(groups == group)
        _, references, translations = zip(*(rows[row] for row in own), strict=True)
        scores.append(
            {
                "shortest": int(lengths[own].min()),
                "longest": int(lengths[own].max()),
                "pairs": len(own),
                "bleu": bleu(translations, references, language, tokenizer).value,
                "chrf": chrf(translations, references).value,
                "length": sum(map(len, translations)) / max(1, sum(map(len, references))),
            }
        )
    return scores
