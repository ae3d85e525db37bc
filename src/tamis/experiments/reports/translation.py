"""Write the report page of a translation run."""

import random
from collections.abc import Mapping
from pathlib import Path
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
from tamis.experiments.reports.charts import VALID_BLEU_LABEL, Series, chart
from tamis.experiments.reports.documents import Block, Charts, Document, Table, Text, listing
from tamis.experiments.reports.scores import score_blocks
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root
from tamis.project.schema import effective_settings
from tamis.training.resume.run_folders import clear_recorded
from tamis.translation.pipeline import TRANSLATION_SPEC
from tamis.translation.results import read_set

SAMPLES = 12  # random translations that are shown, and synthetic pairs likewise
LENGTH_GROUPS = 5
SHOWN_DROPS = 50  # dropped updates, and damaged lines of each kind
SHOWN_LINES = 5  # training pairs for each dropped update
SHOWN_CHARACTERS = 200  # of a training pair's source, and of its target
# The summary gets one of these sentences if the training did not simply end at its budget.
ENDINGS = {
    "halted": "The run was halted short of its budget of {budget:,} tokens.",
    "early": "The run stopped early, short of its budget of {budget:,} tokens.",
    "extended": "The run was extended by {extension_tokens:,} of those tokens.",
}


def write_report(params: Params) -> None:
    """Run the stage `report`: write the page of scores, curves, examples and settings."""
    settings = _settings_in_effect(params)
    train = read_json(layout.METRICS["train"])["train"]
    scores = read_json(layout.METRICS["eval"])
    languages = settings["corpus.src"], settings["corpus.tgt"]
    bleu_tokenizer = settings["evaluate.bleu_tokenizer"]
    outputs, metrics = read_set(_read_if_present, "test", languages, bleu_tokenizer)

    title = f"{settings['corpus.src']} to {outputs.language}: the {settings['model.preset']} model"
    document = Document(title, [_training_summary(train)])
    signatures = [Text(f"{key}: {text}", "aside") for key, text in scores["signature"].items()]
    document.section("Scores", *score_blocks(read_json), *signatures)
    document.section("The test set by the length of the source", _by_length(outputs, metrics))
    document.section("What must not change, in the test set", *_damaged_lines(outputs))

    drops = read_json(layout.DROPPED_UPDATES)
    dropped_at = [drop["update"] * train["tokens"] / train["steps"] for drop in drops]
    document.section("Training", Charts(_curves(dropped_at)))
    document.section("Dropped updates", *_dropped_updates(drops, train["steps"]))
    document.section("What the filter dropped", *_dropped_pairs())
    if synthetic_blocks := _synthetic_pairs(train):
        document.section("Synthetic pairs", *synthetic_blocks)
    document.section("Translations from the test set, at random", _random_translations(outputs))
    document.section("Settings in effect", listing(settings))

    document.write_page(layout.REPORT)
    say(f"Wrote {layout.REPORT}")
    clear_recorded(project_root(), layout.TRANSLATION.lock)


def _settings_in_effect(params: Params) -> dict[str, Any]:
    keys = ("seed", "device", *TRANSLATION_SPEC.sections(None))
    sections = dict.fromkeys(key.partition(".")[0] for key in keys)
    return effective_settings({section: params.get(section, Any) for section in sections})


def _read_if_present(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def _training_summary(train: Mapping[str, Any]) -> Text:
    ending = ENDINGS.get(train["ended"], "").format(**train)
    return Text(
        f"{train['parameters']:,} parameters, trained on {train['tokens']:,} target tokens "
        f"({train['passes']} passes, {train['steps']:,} updates) in {duration(train['seconds'])} "
        f"on {train['device']}. {ending}"
    )


def _by_length(outputs: Outputs, metrics: list[Metric]) -> Table:
    """Sort the lines by source length into groups of similar size, and return their scores."""
    counts = count_lines(outputs, [metric for metric in metrics if metric.standing == "major"])
    source_lengths = np.array([len(text) for text in outputs.sources])
    reference_lengths = np.array([len(text) for text in outputs.references])
    output_lengths = np.array([len(text) for text in outputs.translations])
    edges = np.quantile(source_lengths, np.arange(1, LENGTH_GROUPS) / LENGTH_GROUPS)
    groups = np.searchsorted(edges, source_lengths)
    rows = []
    for group in np.unique(groups):
        chosen = groups == group
        length_range = f"{source_lengths[chosen].min()} to {source_lengths[chosen].max()}"
        scores = [metric.show(metric.score(lines[chosen])) for metric, lines in counts.items()]
        length_ratio = output_lengths[chosen].sum() / max(1, reference_lengths[chosen].sum())
        rows.append([length_range, f"{chosen.sum():,}", *scores, f"{length_ratio:.1%}"])
    header = ["Characters", "Pairs", *(m.label for m in counts), "Length against the references"]
    return Table(header, rows, range(1, len(header)))


def _damaged_lines(outputs: Outputs) -> list[Block]:
    """Return tables of how many translations keep their placeholders, tags and the like.

    The first table has the counts. A second lists damaged translations, if there are any.
    """
    totals = []
    damaged = []
    for metric, lines in count_lines(outputs, INTACT).items():
        kind = metric.key.removeprefix("intact.")
        keeps_it, has_it = lines[:, 0], lines[:, 1]
        totals.append([kind, f"{has_it.sum():,.0f}", f"{keeps_it.sum():,.0f}"])
        for row in np.flatnonzero(keeps_it < has_it)[:SHOWN_DROPS].tolist():
            damaged.append([kind, str(row + 1), outputs.sources[row], outputs.translations[row]])
    header = ["Kind", "Lines that have it", "Lines that keep it"]
    blocks: list[Block] = [Table(header, totals, {1, 2})]
    if damaged:
        blocks.append(Table(["Not kept", "Line", "Source", "Tamis"], damaged, {1}))
    return blocks


def _curves(dropped_at: list[float]) -> dict[str, str]:
    """Return the training charts by name.

    `dropped_at` has the number of tokens trained before each dropped update.
    """
    train = read_columns(layout.CURVES["train"].read_bytes())
    valid = read_columns(layout.CURVES["valid"].read_bytes())

    def of_valid(column: str, label: str = "") -> Series:
        return Series(label, valid["tokens"], valid[column], points=True)

    tokens = "Target tokens"
    train_loss = Series("Train, with label smoothing", train["tokens"], train["loss"])
    return {
        "loss": chart([train_loss, of_valid("loss", "Valid")], tokens, "Loss", dropped_at),
        "bleu": chart([of_valid("bleu")], tokens, VALID_BLEU_LABEL),
        "rise": chart([of_valid("source_rise")], tokens, "Rise of the loss with shuffled sources"),
        "rate": chart([Series("", train["tokens"], train["rate"])], tokens, "Learning rate"),
    }


def _pair_cells(pair: Mapping[str, Any]) -> list[str]:
    """Return a training pair as three cells: its source, its target and where it was read."""
    place = f"{pair['origin']}, line {pair['line']}"
    return [_shortened(pair["src"]), _shortened(pair["tgt"]), place]


def _shortened(text: str) -> str:
    return text[:SHOWN_CHARACTERS] + "…" if len(text) > SHOWN_CHARACTERS else text


def _dropped_updates(drops: list[dict[str, Any]], updates: int) -> list[Block]:
    """Return a table of the updates that training dropped, each with some of its pairs."""
    if not drops:
        return [Text("None.")]
    shown_drops = drops[:SHOWN_DROPS]
    line_numbers = [line for drop in shown_drops for _, line in drop["places"][:SHOWN_LINES]]
    cells_by_place = {}
    for table in (layout.SYNTHETIC, layout.KEPT):
        for batch in read_batches(table):
            for pair in batch.filter(pl.col("line").is_in(line_numbers)).to_dicts():
                cells_by_place[pair["origin"], pair["line"]] = _pair_cells(pair)

    no_pair = ["", "", ""]
    rows = []
    for drop in shown_drops:
        places = drop["places"][:SHOWN_LINES]
        pairs = [cells_by_place.get((origin, line), no_pair) for origin, line in places]
        for cells in pairs or [no_pair]:
            rows.append([f"{drop['update']:,}", drop["reason"], *cells])
    note = (
        f"{len(drops):,} of {updates:,}, marked in red under the loss. "
        f"{layout.DROPPED_UPDATES} has them all."
    )
    return [Text(note), Table(["Update", "Why", "Source", "Target", "Place"], rows, {0})]


def _dropped_pairs() -> list[Block]:
    """Return how many pairs the filter dropped for each reason, with the first examples."""
    counts = read_json(layout.METRICS["filter"])
    wanted_examples = sum(min(count, EXAMPLES) for count in counts["dropped"].values())
    examples = PAIR_SCHEMA.to_frame().with_columns(reason=pl.lit(""))
    is_among_first = pl.int_range(pl.len()).over("reason") < EXAMPLES
    for batch in read_batches(layout.REJECTED, examples.columns):
        examples = pl.concat([examples, batch]).filter(is_among_first)
        if examples.height == wanted_examples:
            break

    rows = []
    for reason, count in sorted(counts["dropped"].items(), key=lambda item: -item[1]):
        for number, pair in enumerate(examples.filter(reason=reason).to_dicts()):
            reason_cells = [reason, f"{count:,}"] if number == 0 else ["", ""]
            rows.append([*reason_cells, *_pair_cells(pair)])
    kept, raw = counts["pairs"]["kept"], counts["pairs"]["raw"]
    note = Text(f"It kept {kept:,} of {raw:,} pairs ({kept / raw:.1%}).")
    return [note, Table(["Reason", "Pairs", "Source", "Target", "Place"], rows, {1})]


def _synthetic_pairs(train: Mapping[str, Any]) -> list[Block]:
    """Return the figures and a sample of the synthetic pairs, or nothing if the run made none."""
    figures = read_json(layout.METRICS["reverse"]) | read_json(layout.METRICS["synthetic"])
    if not figures:
        return []
    figures.pop(FINDINGS, None)  # they are shown under the scores
    if "back_translated_share" in train:
        figures["back_translated_share"] = train["back_translated_share"]
    rows = [_pair_cells(pair) for pair in read_sample(layout.SYNTHETIC, SAMPLES, 0).to_dicts()]
    return [listing(figures), Table(["Source", "Target", "Place"], rows)]


def _random_translations(outputs: Outputs) -> Table:
    rows = list(zip(outputs.sources, outputs.references, outputs.translations, strict=True))
    sample = random.Random(0).sample(rows, min(SAMPLES, len(rows)))
    return Table(["Source", "Reference", "Tamis"], sample)
