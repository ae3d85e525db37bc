"""One page about one run."""

import random
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from tamis.cleaning.filtering import EXAMPLES
from tamis.common.files import read_columns, read_json
from tamis.common.findings import FINDINGS
from tamis.common.progress import duration, say
from tamis.corpus.shards import read_sample
from tamis.corpus.tables import PAIR_SCHEMA, read_batches
from tamis.evaluation.metric import Metric, Outputs, count_lines
from tamis.evaluation.metrics.intact import INTACT
from tamis.experiments.reports.charts import Series, chart
from tamis.experiments.reports.documents import Block, Charts, Document, Table, Text, listing
from tamis.experiments.reports.scores import score_blocks
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.project.schema import effective_settings
from tamis.training.resume.run_folders import clear_recorded
from tamis.translation.pipeline import TRANSLATION_SPEC
from tamis.translation.results import read_set

SAMPLES = 12
LENGTH_GROUPS = 5
SHOWN_DROPS = 50
SHOWN_LINES = 5
SHOWN_CHARACTERS = 200
ENDINGS = {
    "halted": "The run was halted short of its budget of {budget:,} tokens.",
    "early": "The run stopped early, short of its budget of {budget:,} tokens.",
    "extended": "The run was extended by {extension_tokens:,} of those tokens.",
}


def write_report(params: Params) -> None:
    keys = ("seed", "device", *TRANSLATION_SPEC.sections(None))
    sections = dict.fromkeys(key.partition(".")[0] for key in keys)
    settings = effective_settings({section: params.get(section, Any) for section in sections})
    train, scores = read_json(layout.METRICS["train"])["train"], read_json(layout.METRICS["eval"])
    scoring = (settings["corpus.src"], settings["corpus.tgt"]), settings["evaluate.bleu_tokenizer"]
    outputs, metrics = read_set(lambda f: f.read_bytes() if f.exists() else None, "test", *scoring)
    summary = (
        "{parameters:,} parameters, trained on {tokens:,} target tokens ({passes} passes, "
        "{steps:,} updates) in {took} on {device}. " + ENDINGS.get(train["ended"], "")
    ).format(**train, took=duration(train["seconds"]))
    title = f"{settings['corpus.src']} to {outputs.language}: the {settings['model.preset']} model"
    document = Document(title, [Text(summary)])
    signatures = (Text(f"{key}: {text}", "aside") for key, text in scores["signature"].items())
    document.section("Scores", *score_blocks(read_json), *signatures)
    document.section("The test set by the length of the source", by_length(outputs, metrics))
    document.section("What must not change, in the test set", *_damaged(outputs))
    drops = read_json(layout.DROPPED_UPDATES)
    dropped_at = [drop["update"] * train["tokens"] / train["steps"] for drop in drops]
    document.section("Training", Charts(_curves(dropped_at)))
    document.section("Dropped updates", *_dropped_updates(drops, train["steps"]))
    document.section("What the filter dropped", *_dropped_pairs())
    if made := read_json(layout.METRICS["reverse"]) | read_json(layout.METRICS["synthetic"]):
        made.pop(FINDINGS, None)  # they are under the scores
        share = {key: train[key] for key in train if key == "back_translated_share"}
        some = map(_pair_cells, read_sample(layout.SYNTHETIC, SAMPLES, 0).to_dicts())
        table = Table(["Source", "Target", "Place"], list(some))
        document.section("Synthetic pairs", listing(made | share), table)
    rows = list(zip(outputs.sources, outputs.references, outputs.translations, strict=True))
    samples = random.Random(0).sample(rows, min(SAMPLES, len(rows)))
    table = Table(["Source", "Reference", "Tamis"], samples)
    document.section("Translations from the test set, at random", table)
    document.section("Settings in effect", listing(settings))
    document.write_page(layout.REPORT)
    say(f"Wrote {layout.REPORT}")
    clear_recorded(project_root(), layout.TRANSLATION.lock)


def by_length(outputs: Outputs, metrics: list[Metric]) -> Table:
    """In about even groups, by the source's characters."""
    counts = count_lines(outputs, (metric for metric in metrics if metric.standing == "major"))
    sides = outputs.sources, outputs.references, outputs.translations
    lengths, wanted, written = (np.array(list(map(len, side))) for side in sides)
    edges = np.quantile(lengths, np.arange(1, LENGTH_GROUPS) / LENGTH_GROUPS)
    groups = np.searchsorted(edges, lengths)
    rows = [
        [f"{lengths[chosen].min()} to {lengths[chosen].max()}", f"{chosen.sum():,}"]
        + [metric.show(metric.score(lines[chosen])) for metric, lines in counts.items()]
        + [f"{written[chosen].sum() / max(1, wanted[chosen].sum()):.1%}"]
        for chosen in (groups == group for group in np.unique(groups))
    ]
    header = ["Characters", "Pairs", *(m.label for m in counts), "Length against the references"]
    return Table(header, rows, range(1, len(header)))


def _damaged(outputs: Outputs) -> Iterator[Block]:
    counts = count_lines(outputs, INTACT)
    names = {metric: metric.key.removeprefix("intact.") for metric in INTACT}
    totals = [[names[m], *(f"{n:,.0f}" for n in lines.sum(0)[::-1])] for m, lines in counts.items()]
    yield Table(["Kind", "Lines that have it", "Lines that keep it"], totals, {1, 2})
    rows = [
        [names[metric], str(row + 1), outputs.sources[row], outputs.translations[row]]
        for metric, lines in counts.items()
        for row in np.flatnonzero(lines[:, 0] < lines[:, 1])[:SHOWN_DROPS].tolist()
    ]
    if rows:
        yield Table(["Not kept", "Line", "Source", "Tamis"], rows, {1})


def _curves(dropped_at: list[float]) -> dict[str, str]:
    train, valid = (read_columns(path.read_bytes()) for path in layout.CURVES.values())

    def of_valid(name: str, label: str = "") -> Series:
        return Series(label, valid["tokens"], valid[name], points=True)

    tokens = "Target tokens"
    losses = [Series("Train, with label smoothing", train["tokens"], train["loss"])]
    return {
        "loss": chart([*losses, of_valid("loss", "Valid")], tokens, "Loss", dropped_at),
        "bleu": chart([of_valid("bleu")], tokens, "Valid BLEU (greedy, on a sample)"),
        "rise": chart([of_valid("source_rise")], tokens, "Rise of the loss with shuffled sources"),
        "rate": chart([Series("", train["tokens"], train["rate"])], tokens, "Learning rate"),
    }


def _pair_cells(pair: Mapping[str, Any]) -> list[str]:
    sides = (pair[side] for side in ("src", "tgt"))
    shown = (text[:SHOWN_CHARACTERS] + "…" * (len(text) > SHOWN_CHARACTERS) for text in sides)
    return [*shown, f"{pair['origin']}, line {pair['line']}"]


def _dropped_updates(drops: list[dict[str, Any]], updates: int) -> list[Block]:
    if not drops:
        return [Text("None.")]
    listed = drops[:SHOWN_DROPS]
    places = {drop["update"]: list(map(tuple, drop["places"][:SHOWN_LINES])) for drop in listed}
    lines = [line for shown in places.values() for _, line in shown]
    found = (
        batch.filter(pl.col("line").is_in(lines))
        for table in (layout.SYNTHETIC, layout.KEPT)
        for batch in read_batches(table)
    )
    pairs = (pair for batch in found for pair in batch.to_dicts())
    cells = {(pair["origin"], pair["line"]): _pair_cells(pair) for pair in pairs}
    rows = [
        [f"{drop['update']:,}", drop["reason"], *cells.get(place, [""] * 3)]
        for drop in listed
        for place in places[drop["update"]] or [()]
    ]
    note = f"{len(drops):,} of {updates:,}, marked in red under the loss."
    note += f" {layout.DROPPED_UPDATES} has them all."
    return [Text(note), Table(["Update", "Why", "Source", "Target", "Place"], rows, {0})]


def _dropped_pairs() -> list[Block]:
    counts = read_json(layout.METRICS["filter"])
    examples = PAIR_SCHEMA.to_frame().with_columns(reason=pl.lit(""))
    is_among_first = pl.int_range(pl.len()).over("reason") < EXAMPLES
    for batch in read_batches(layout.REJECTED, examples.columns):
        examples = pl.concat([examples, batch]).filter(is_among_first)
        if examples.height == sum(min(count, EXAMPLES) for count in counts["dropped"].values()):
            break
    rows = [
        [*([reason, f"{count:,}"] if number == 0 else ["", ""]), *_pair_cells(pair)]
        for reason, count in sorted(counts["dropped"].items(), key=lambda item: -item[1])
        for number, pair in enumerate(examples.filter(reason=reason).to_dicts())
    ]
    kept, raw = counts["pairs"]["kept"], counts["pairs"]["raw"]
    note = Text(f"It kept {kept:,} of {raw:,} pairs ({kept / raw:.1%}).")
    return [note, Table(["Reason", "Pairs", "Source", "Target", "Place"], rows, {1})]
