"""A comparison in words and tables."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple

from tamis.evaluation.bootstrap import RESAMPLES, Difference
from tamis.evaluation.metric import Metric
from tamis.experiments.compare.comparison import Comparison, Moved
from tamis.experiments.compare.differences import OnlyIn
from tamis.experiments.reports.documents import (
    Block,
    Charts,
    Document,
    Table,
    Text,
    p_value,
    with_signatures,
)
from tamis.experiments.runs import CONFOUNDS

FEW_SENTENCES = 100
SHOWN_ORIGINS = 8
SHOWN_CODE = 10
HEADER = ["", "A", "B", "Change", "95% interval", "p"]


def verdict(comparison: Comparison) -> str:
    """Return what the scores show, followed by all that the runs have warned of."""
    return " ".join([_judgement(comparison), *comparison.remarks, *comparison.findings])


def no_verdict(faults: Sequence[str], of_runs: bool) -> str:
    remedy = "Use a set that no model has seen" if of_runs else "Mend the file"
    return (
        f"There is no verdict, because {' and '.join(faults)}. The scores measure that fault, not "
        f"the translations. {remedy}, and compare again."
    )


def _judgement(comparison: Comparison) -> str:
    (metric, main), *others = comparison.differences.items()
    if comparison.faults:
        return no_verdict(comparison.faults, of_runs=bool(comparison.set_name))
    if all(gap.low == gap.high == gap.delta == 0 for gap in comparison.differences.values()):
        return "There is no difference: the two score the same on every sentence."
    seed_alone = [change.name for change in comparison.changes if change.kind != "outcome"]
    if seed_alone == ["seed"] and not _confounds(comparison):
        return (
            f"Only the seed differs, so this is no effect but chance: a seed alone moved "
            f"{metric.label} by {metric.show(main.delta, signed=True)}. Bear that in mind when "
            "you compare other pairs of single runs."
        )
    sentences = [_finding(metric, main)]
    for other, difference in others:
        same_way = other.improves(difference.delta) == metric.improves(main.delta)
        if difference.is_significant and not (main.is_significant and same_way):
            sentences.append(f"By {other.label}, though, B is {_quality(other, difference)}.")
    for name, gap in comparison.parts.items():
        if gap.is_significant and not (main.is_significant and (gap.delta > 0) == (main.delta > 0)):
            sentences.append(f"On {name}, though, B is {_quality(metric, gap)}.")
    if (units := comparison.clusters or comparison.sentences) < FEW_SENTENCES:
        sentences.append(f"The set has only {units} independent parts, so the intervals are rough.")
    return " ".join([*sentences, *_caveats(comparison)])


def _quality(metric: Metric, difference: Difference) -> str:
    return "better" if metric.improves(difference.delta) else "worse"


def _finding(metric: Metric, difference: Difference) -> str:
    if difference.is_significant:
        return (
            f"B is {_quality(metric, difference)} than A by {metric.show(abs(difference.delta))} "
            f"{metric.label}, which the choice of test sentences does not explain."
        )
    change = f"the change of {metric.show(difference.delta, signed=True)}"
    cause = "could come from the choice of test sentences"
    return f"No difference in {metric.label} is shown: {change} {cause}."


def _caveats(comparison: Comparison) -> Iterator[str]:
    if comparison.set_name is None:
        yield "This is about these two outputs only: training with another seed may shift each."
        return
    if comparison.is_one_model:
        yield "This is about one trained model only; `tamis study` repeats it with more seeds."
    else:
        yield (
            "With one seed on each side, this is about these two models only: another seed may "
            "move the score as far. `tamis study` tells whether the change itself helps."
        )
    if others := _confounds(comparison):
        yield f"The runs also differ in: {', '.join(others)}."


def _confounds(comparison: Comparison) -> list[str]:
    kinds = {change.kind for change in comparison.changes}
    facts = [change.name for change in comparison.changes if change.name in CONFOUNDS]
    libraries = [change.name for change in comparison.changes if change.kind == "library"]
    facts += [f"the version of {name}" for name in libraries]
    return [*facts, *(kind for kind in ("data", "code") if kind in kinds)]


def _row(label: str, metric: Metric, gap: Difference) -> list[str]:
    delta, low, high = (metric.show(n, signed=True) for n in (gap.delta, gap.low, gap.high))
    return [
        label,
        metric.show(gap.a),
        metric.show(gap.b),
        delta,
        f"{low} to {high}",
        p_value(gap.p),
    ]


def describe(comparison: Comparison, with_figure: bool = False) -> Document:
    a, b = comparison.names
    said = [" ".join([_judgement(comparison), *comparison.remarks]), *comparison.findings]
    document = Document(f"From {a} (A) to {b} (B)", [Text(each, "verdict") for each in said])
    rows: list[list[str]] = []
    for metric, gap in comparison.differences.items():
        if rows and metric.standing == "minor" and gap.a == gap.b == 1:
            continue
        rows.append(_row(metric.label, metric, gap))
    if comparison.perplexities:
        first, second = comparison.perplexities
        figures = f"{first:.2f}", f"{second:.2f}", f"{second - first:+.2f}"
        rows.append(["perplexity", *figures, "", ""])
    which = f" of the {comparison.set_name} set" if comparison.set_name else ""
    if comparison.clusters:
        which += f", in {comparison.clusters:,} clusters: repeated sentences or whole documents"
    method = (
        f"Two-sided paired bootstrap, {RESAMPLES:,} draws of the {comparison.sentences:,} "
        f"segments{which}."
    )
    caption = with_signatures(f"A is {a}, and B is {b}. {method}", comparison.signatures)
    table = Table(HEADER, rows, range(1, 6), caption=caption)
    document.blocks += [table, Text(method, "aside"), *map(Text, comparison.notes)]
    main, whole = next(iter(comparison.differences.items()))
    if comparison.parts:
        note = (
            f"{main.label} by corpus and set. Each p is corrected for their number by Holm's rule."
        )
        rows = [_row(name, main, gap) for name, gap in comparison.parts.items()]
        document.section(
            "Parts", Table(HEADER, rows, range(1, 6), caption=note), Text(note, "aside")
        )
    if with_figure:
        from tamis.experiments.reports.charts import Interval, forest

        intervals = [
            Interval(
                name,
                gap.delta,
                gap.low,
                gap.high,
                main.tone(gap.delta) * (gap.is_significant and not comparison.faults),
            )
            for name, gap in {comparison.set_name or "all": whole, **comparison.parts}.items()
        ]
        document.blocks.append(Charts({"change": forest(intervals, f"B less A, in {main.label}")}))
    if comparison.set_name:
        document.section("What differs", *_changes(comparison))
    for side, other, only in zip("AB", "BA", comparison.only_in or (), strict=False):
        if only.pairs:
            heading = f"{only.pairs:,} pairs that only {side} trained on"
            document.section(heading, *_pairs(only, other))
    for heading, moved in (("gained", comparison.gained), ("lost", comparison.lost)):
        if moved:
            document.section(f"Sentences that {heading} most", _sentences(moved))
    return document


def _changes(comparison: Comparison) -> Iterator[Block]:
    if not comparison.changes:
        yield Text("Nothing: settings, data, tokenizer, tokens trained, code and device are alike.")
        return
    unshown = [change for change in comparison.changes if change.kind == "code"][SHOWN_CODE:]
    rows = [change.shown() for change in comparison.changes if change not in unshown]
    yield Table(["Kind", "Name", "A", "B"], rows)
    if unshown:
        yield Text(f"And {len(unshown)} more modules, which --json lists.", "aside")


def _pairs(only: OnlyIn, other: str) -> Iterator[Block]:
    origins = list(only.origins.items())
    if rest := origins[SHOWN_ORIGINS:]:
        origins[SHOWN_ORIGINS:] = [(f"{len(rest):,} others", sum(count for _, count in rest))]
    for name, counts in ((f"Why {other} did not", only.reasons.items()), ("Origin", origins)):
        yield Table([name, "Pairs"], [[key, f"{count:,}"] for key, count in counts], {1})
    why = "{reason} ({origin}, line {line})"
    examples = [[why.format(**pair), pair["src"], pair["tgt"]] for pair in only.examples]
    yield Table(["Example", "Source", "Target"], examples, stacked=True)


def _sentences(moved: list[Moved]) -> Table:
    header = ["chrF of the set", *["Source"] * (moved[0].source is not None), "Reference", "A", "B"]
    rows = [
        [f"{line.chrf_delta:+.3f}", *(text for text in astuple(line)[1:] if text is not None)]
        for line in moved
    ]
    return Table(header, rows, {0}, stacked=True)
