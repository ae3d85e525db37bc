"""Everything but the scores that differs between two runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path
from typing import Any

import polars as pl

from tamis.common.files import flatten
from tamis.common.installation import LIBRARY_PREFIX
from tamis.experiments.records import Record
from tamis.experiments.reports.documents import as_written
from tamis.experiments.runs import Run
from tamis.pipeline import layout
from tamis.pipeline.layout import KEPT, REJECTED
from tamis.pipeline.plugins import PLUGIN_LIBRARIES
from tamis.project.schema import SPECS, effective_settings, preset_of

ABSENT = "not in its corpus"
UNSET = "(no effect)"
EXAMPLES = 2
FILE_KINDS = ("data", "library", "code")


@dataclass(frozen=True)
class Change:
    kind: str  # setting, outcome, or one of FILE_KINDS
    name: str
    a: object
    b: object

    def shown(self) -> list[str]:
        is_count = self.kind == "outcome"
        sides = self.a, self.b
        values = (f"{v:,}" if is_count and isinstance(v, int) else as_written(v) for v in sides)
        return [self.kind, self.name, *values]


def changes(a: Run, b: Run) -> list[Change]:
    settings = _differing("setting", *_settings(a.record.params, b.record.params))
    found = sorted(settings, key=lambda change: "*" in change.name)  # a preset before its values
    found += _differing("outcome", a.facts(), b.facts())
    for path in (layout.RAW["train"], layout.RAW["valid"], layout.LM_TEXT):
        hashes = ({path.as_posix(): _short(run.record.md5(path))} for run in (a, b))
        found += _differing("data", *hashes)
    return found + list(_stamped(a, b))


def _settings(a: dict[str, Any], b: dict[str, Any]) -> list[dict[str, Any]]:
    """Keys that the two runs have under different presets get a star for the preset's name."""
    sides = [effective_settings(params) for params in (a, b)]
    shared = sides[0].keys() & sides[1].keys()
    return [
        {k if k in shared else _without_preset(k, flatten(params)): side[k] for k in side}
        for side, params in zip(sides, (a, b), strict=True)
    ]


def _without_preset(key: str, params: dict[str, Any]) -> str:
    """`model.tiny.width` as `model.*.width`, so that two presets can be set side by side."""
    name, chooser = preset_of(key) or ("", "")
    return key.replace(f".{name}.", ".*.", 1) if params.get(chooser) == name else key


def _differing(kind: str, a: dict[str, Any], b: dict[str, Any]) -> Iterator[Change]:
    missing = UNSET if kind == "setting" else None
    for name in a | b:
        if a.get(name, missing) != b.get(name, missing):
            yield Change(kind, name, a.get(name, missing), b.get(name, missing))


def _stamped(a_run: Run, b_run: Run) -> Iterator[Change]:
    a, b = a_run.record, b_run.record
    sides: dict[str, list[dict[str, Any]]] = {kind: [{}, {}] for kind in FILE_KINDS}
    of_inputs = {given.stamp for spec in SPECS.values() for given in spec.inputs}
    of_settings = {path.as_posix() for spec in SPECS.values() for path in spec.derived}
    of_settings.remove(PLUGIN_LIBRARIES.as_posix())
    for path in filterfalse(of_settings.__contains__, a.deps | b.deps):
        is_stamp = Path(path).parent in (spec.pipeline.stamps for spec in SPECS.values())
        if a.deps.get(path) == b.deps.get(path) or not (is_stamp or path.endswith(".py")):
            continue
        stamps = [record.stamp(path) if is_stamp else None for record in (a, b)]
        kind = "data" if Path(path) in of_inputs else "code"
        for side, (record, stamp) in enumerate(zip((a, b), stamps, strict=True)):
            # Without both stamps, all that is known is that something in them differs.
            are_listed = all(isinstance(stamp, dict) for stamp in stamps)
            hashes = stamp if stamp is not None and are_listed else {path: record.deps.get(path)}
            for name, value in hashes.items():
                if name.startswith(LIBRARY_PREFIX):
                    sides["library"][side][name.removeprefix(LIBRARY_PREFIX)] = value
                else:
                    sides[kind][side][name] = _short(value)
    for versions, run in zip(sides["library"], (a_run, b_run), strict=True):
        versions |= run.training_libraries()
    # A run of an earlier release may not have recorded a library's version.
    known = sides["library"][0].keys() & sides["library"][1].keys()
    sides["library"] = [{name: side[name] for name in sorted(known)} for side in sides["library"]]
    for kind, (of_a, of_b) in sides.items():
        yield from _differing(kind, of_a, of_b)


def _short(digest: str | None) -> str | None:
    return digest and digest.removeprefix("sha256:")[:8]


@dataclass(frozen=True)
class OnlyIn:
    """The pairs that one run trained on and the other did not."""

    pairs: int
    reasons: dict[str, int]  # why the other did not
    origins: dict[str, int]
    examples: list[dict[str, Any]]


def only_in(side: Record, other: Record) -> OnlyIn:
    """A pair is its text. A second copy of it counts where the other run kept only one."""
    if side.md5(KEPT) == other.md5(KEPT):
        return OnlyIn(0, {}, {}, [])

    def table(record: Record, name: Path) -> pl.LazyFrame:
        pairs = pl.scan_parquet(record.path(name), glob=False)
        return pairs.with_columns(text=pl.struct("src", "tgt").hash())

    copy = pl.int_range(pl.len()).over("text").alias("copy")
    others = table(other, KEPT).select("text", copy)
    reasons = table(other, REJECTED).select("text", "reason").unique("text", keep="first")
    extra = (
        table(side, KEPT)
        .with_row_index("row")
        .select("row", "text", copy, pl.col("origin").cast(pl.Categorical))
        .join(others, ["text", "copy"], how="anti")
        .join(reasons, "text", how="left")
        .with_columns(pl.col("reason").fill_null(ABSENT))
        .sort("row")
        .collect()
    )
    shown = extra.filter(pl.int_range(pl.len()).over("reason") < EXAMPLES).select("row", "reason")
    examples = (
        table(side, KEPT)
        .with_row_index("row")
        .filter(pl.col("row").is_in(shown["row"].implode()))
        .join(shown.lazy(), "row")
        .sort("reason", "row")
        .select("reason", "origin", "line", "src", "tgt")
    )

    def counted(column: str) -> dict[str, int]:
        counts = extra.group_by(pl.col(column).cast(pl.String)).len()
        return dict(counts.sort("len", column, descending=[True, False]).rows())

    return OnlyIn(extra.height, counted("reason"), counted("origin"), examples.collect().to_dicts())
