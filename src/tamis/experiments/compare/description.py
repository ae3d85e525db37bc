"""Lay out a comparison of two systems as a document: the verdict, and the tables behind it."""

from tamis.evaluation.bootstrap import RESAMPLES, Difference
from tamis.evaluation.metric import Metric
from tamis.experiments.compare.comparison import Comparison, Moved
from tamis.experiments.compare.training_pairs import OnlyIn
from tamis.experiments.compare.verdict import verdict_on_scores
from tamis.experiments.reports.documents import (
    Block,
    Charts,
    Document,
    Table,
    Text,
    p_value,
    with_signatures,
)

SHOWN_ORIGINS = 8
# If more modules than this differ, as after an upgrade, one row gives only their number.
SHOWN_MODULES = 3
SCORES_HEADER = ["", "A", "B", "Change", "95% interval", "p"]


def describe(comparison: Comparison, with_figure: bool = False) -> Document:
    """Return the document that `tamis compare` shows for two systems."""
    a, b = comparison.names
    paragraphs = [verdict_on_scores(comparison), *comparison.findings]
    document = Document(f"From {a} (A) to {b} (B)", [Text(text, "verdict") for text in paragraphs])
    document.blocks += _scores(comparison)
    document.blocks += [Text(note) for note in comparison.notes]
    if comparison.parts:
        document.section("Parts", *_parts(comparison))
    if with_figure:
        document.blocks.append(_forest_plot(comparison))
    if comparison.set_name:
        document.section("What differs", *_changes(comparison))
    if comparison.only_in:
        for side, other, only in zip("AB", "BA", comparison.only_in, strict=True):
            if only.pairs:
                heading = f"{only.pairs:,} pairs that only {side} trained on"
                document.section(heading, *_training_pairs(only, other))
    if comparison.gained:
        document.section("Sentences that gained most", _sentences(comparison.gained))
    if comparison.lost:
        document.section("Sentences that lost most", _sentences(comparison.lost))
    return document


def _score_row(label: str, metric: Metric, difference: Difference) -> list[str]:
    low = metric.show(difference.low, signed=True)
    high = metric.show(difference.high, signed=True)
    return [
        label,
        metric.show(difference.a),
        metric.show(difference.b),
        metric.show(difference.delta, signed=True),
        f"{low} to {high}",
        p_value(difference.p),
    ]


def _scores(comparison: Comparison) -> list[Block]:
    """Return the table of both systems' scores, and a note on how they were tested."""
    rows = []
    for metric, difference in comparison.differences.items():
        # A share such as that of intact placeholders tells nothing if both systems are perfect.
        is_perfect = metric.standing == "minor" and difference.a == difference.b == 1
        if metric == comparison.deciding or not is_perfect:
            rows.append(_score_row(metric.label, metric, difference))
    if comparison.perplexities:
        of_a, of_b = comparison.perplexities
        rows.append(["perplexity", f"{of_a:.2f}", f"{of_b:.2f}", f"{of_b - of_a:+.2f}", "", ""])

    segments = f"{comparison.sentences:,} segments"
    if comparison.set_name:
        segments += f" of the {comparison.set_name} set"
    if comparison.clusters:
        segments += f", in {comparison.clusters:,} clusters: repeated sentences or whole documents"
    method = f"Two-sided paired bootstrap, {RESAMPLES:,} draws of the {segments}."
    a, b = comparison.names
    caption = with_signatures(f"A is {a}, and B is {b}. {method}", comparison.signatures)
    return [Table(SCORES_HEADER, rows, range(1, 6), caption=caption), Text(method, "aside")]


def _parts(comparison: Comparison) -> list[Block]:
    """Return the table of the deciding metric on each corpus and each extra test set."""
    metric = comparison.deciding
    note = f"{metric.label} by corpus and set. Each p is corrected for their number by Holm's rule."
    rows = [_score_row(name, metric, difference) for name, difference in comparison.parts.items()]
    return [Table(SCORES_HEADER, rows, range(1, 6), caption=note), Text(note, "aside")]


def _forest_plot(comparison: Comparison) -> Charts:
    # Matplotlib is slow to import, and a terminal needs no figure.
    from tamis.experiments.reports.charts import Interval, forest

    metric = comparison.deciding
    whole_set = {comparison.set_name or "all": comparison.differences[metric]}
    intervals = []
    for name, difference in (whole_set | comparison.parts).items():
        is_claimed = difference.is_significant and not comparison.faults
        tone = metric.tone(difference.delta) if is_claimed else 0
        intervals.append(Interval(name, difference.delta, difference.low, difference.high, tone))
    return Charts({"change": forest(intervals, f"B less A, in {metric.label}")})


def _changes(comparison: Comparison) -> list[Block]:
    """Return a table of what differs between the runs, leaving out changes that had no effect."""
    if not comparison.changes:
        return [
            Text("Nothing: settings, data, tokenizer, tokens trained, code and device are alike.")
        ]
    changes = comparison.effective_changes
    if not changes:
        return [Text("Nothing that had an effect on either run. --json lists what had none.")]

    rows = [change.cells() for change in changes if change.kind != "code"]
    code_rows = [change.cells() for change in changes if change.kind == "code"]
    if len(code_rows) > SHOWN_MODULES:
        code_rows = [["code", f"{len(code_rows)} files, which --json lists", "", ""]]
    blocks: list[Block] = [Table(["Kind", "Name", "A", "B"], rows + code_rows)]
    if idle_count := len(comparison.changes) - len(changes):
        note = f"--json also lists {idle_count} more that had no effect on either run."
        blocks.append(Text(note, "aside"))
    return blocks


def _training_pairs(only: OnlyIn, other_side: str) -> list[Block]:
    """Return tables of the pairs that only one run trained on: reasons, origins and examples."""
    origins = list(only.origins.items())
    if len(origins) > SHOWN_ORIGINS:
        origins, rest = origins[:SHOWN_ORIGINS], origins[SHOWN_ORIGINS:]
        origins.append((f"{len(rest):,} others", sum(count for _, count in rest)))
    reason_rows = [[reason, f"{count:,}"] for reason, count in only.reasons.items()]
    origin_rows = [[origin, f"{count:,}"] for origin, count in origins]
    example_rows = [
        [f"{pair['reason']} ({pair['origin']}, line {pair['line']})", pair["src"], pair["tgt"]]
        for pair in only.examples
    ]
    return [
        Table([f"Why {other_side} did not", "Pairs"], reason_rows, {1}),
        Table(["Origin", "Pairs"], origin_rows, {1}),
        Table(["Example", "Source", "Target"], example_rows, stacked=True),
    ]


def _sentences(moved: list[Moved]) -> Table:
    header = ["chrF of the set", "Source", "Reference", "A", "B"]
    if moved[0].source is None:
        header.remove("Source")
    rows = []
    for sentence in moved:
        texts = sentence.source, sentence.reference, sentence.a, sentence.b
        rows.append([f"{sentence.chrf_delta:+.3f}", *(text for text in texts if text is not None)])
    return Table(header, rows, {0}, stacked=True)
