"""List what differs between two runs besides their scores: settings, outcomes, data and code."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tamis.common.installation import LIBRARY_PREFIX
from tamis.experiments.compare.settings import RunSettings, is_idle, keys_side_by_side
from tamis.experiments.records import Record
from tamis.experiments.reports.documents import as_written
from tamis.experiments.runs import CONFOUNDS, Run, TranslationRun
from tamis.pipeline import layout
from tamis.pipeline.plugins import PLUGIN_LIBRARIES
from tamis.project.schema import SPECS
from tamis.translation.inputs import CORPUS_FILTERS

# This is shown as the value of a setting that a run lacks, or that has no effect in that run, such
# as a setting of a preset that is not in use.
UNSET = "(no effect)"
SHOWN_HASH_DIGITS = 8


@dataclass(frozen=True)
class Change:
    """A change is one thing that differs between the runs A and B, with its value in each."""

    kind: str  # setting, outcome, data, library or code
    name: str
    a: object
    b: object
    is_idle: bool = False  # true if it had no effect on either run; then only --json lists it

    def cells(self) -> list[str]:
        """Return the change as a row of a table."""
        return [self.kind, self.name, self._format(self.a), self._format(self.b)]

    def as_json(self) -> dict[str, object]:
        """Return the change as `--json` lists it."""
        return {"kind": self.kind, "name": self.name, "a": self.a, "b": self.b}

    def _format(self, value: object) -> str:
        is_count = self.kind == "outcome" and isinstance(value, int)
        return f"{value:,}" if is_count else as_written(value)


def find_changes(a: Run, b: Run) -> list[Change]:
    """Return all that differs between two runs, in the order in which it is shown."""
    changes = setting_changes(_run_settings(a), _run_settings(b))
    changes += outcome_changes(a.facts(), b.facts())
    changes += _differing("data", _corpus_hashes(a.record), _corpus_hashes(b.record))
    return changes + _dependency_changes(a, b)


def setting_changes(a: RunSettings, b: RunSettings) -> list[Change]:
    """Return the settings that differ. `is_idle` is set on those that affected neither run."""
    keys_a, keys_b = keys_side_by_side(a, b)
    changes = []
    for name in keys_a | keys_b:
        value_a = a.params[keys_a[name]] if name in keys_a else UNSET
        value_b = b.params[keys_b[name]] if name in keys_b else UNSET
        if value_a == value_b:
            continue
        is_idle_in_a = name not in keys_a or is_idle(keys_a[name], a, b)
        is_idle_in_b = name not in keys_b or is_idle(keys_b[name], b, a)
        changes.append(Change("setting", name, value_a, value_b, is_idle_in_a and is_idle_in_b))
    # Names such as `model.*.width` go last, so that they follow `model.preset`.
    return sorted(changes, key=lambda change: "*" in change.name)


def outcome_changes(a: Mapping[str, object], b: Mapping[str, object]) -> list[Change]:
    """Return the facts that differ between two runs.

    A run of an earlier release may not have recorded a fact. Such a change gets `is_idle`, which
    hides it, unless the fact is one of `CONFOUNDS`.
    """
    changes = []
    for change in _differing("outcome", a, b):
        is_unrecorded = change.a is None or change.b is None
        changes.append(replace(change, is_idle=is_unrecorded and change.name not in CONFOUNDS))
    return changes


def _run_settings(run: Run) -> RunSettings:
    if not isinstance(run, TranslationRun):
        return RunSettings(run.record.params)
    params = dict(run.record.params)
    # A corpus can name a filter preset of its own. That preset's thresholds are not among the
    # params in dvc.lock, but in a stamp (a JSON file that the stage depends on).
    corpus_filters: dict[str, Any] = run.record.stamp(CORPUS_FILTERS.as_posix()) or {}
    for preset, thresholds in corpus_filters.values():
        params |= {f"filter.{preset}.{name}": value for name, value in thresholds.items()}

    counts = run.metrics_of("filter")
    dropped = Counter(counts["dropped"])
    # The same rules filter the synthetic pairs.
    for of_kind in (run.metrics_of("synthetic") or {}).get("synthetic", {}).values():
        dropped.update(of_kind["dropped"])
    return RunSettings(params, dropped, counts.get("repaired", {}))


def _differing(kind: str, a: Mapping[str, Any], b: Mapping[str, Any]) -> list[Change]:
    """Return a change for each name whose value differs. A missing value counts as None."""
    return [
        Change(kind, name, a.get(name), b.get(name))
        for name in {**a, **b}
        if a.get(name) != b.get(name)
    ]


def _corpus_hashes(record: Record) -> dict[str, str | None]:
    paths = layout.RAW["train"], layout.RAW["valid"], layout.LM_TEXT
    return {path.as_posix(): _short_hash(record.md5(path)) for path in paths}


def _dependency_changes(a: Run, b: Run) -> list[Change]:
    """Return the user's files, the libraries and the modules that differ between two runs."""
    paths = _differing_dependencies(a.record, b.record)
    of_a = _dependency_entries(a, b, paths)
    of_b = _dependency_entries(b, a, paths)

    # A run of an earlier release lacks some stamps. If the other run's stamp is empty, that run
    # used no such files either, so nothing really differs.
    idle_paths = {
        path
        for path in paths
        for record, other in ((a.record, b.record), (b.record, a.record))
        if path not in other.deps and _stamp(record, path) == {}
    }
    changes = [
        replace(change, is_idle=change.name in idle_paths)
        for change in _differing("data", of_a["data"], of_b["data"])
    ]
    # A run of an earlier release may lack a library's version, so only shared names are compared.
    for name in sorted(of_a["library"].keys() & of_b["library"].keys()):
        if of_a["library"][name] != of_b["library"][name]:
            changes.append(Change("library", name, of_a["library"][name], of_b["library"][name]))
    return changes + _differing("code", of_a["code"], of_b["code"])


def _differing_dependencies(a: Record, b: Record) -> list[str]:
    """Return the paths of the stamps and stage scripts whose hashes differ between two runs.

    A stamp is a file with hashes of a stage's code or input files. Stamps that only hold params are
    left out, because those differences are listed as settings.
    """
    of_params = {path.as_posix() for spec in SPECS.values() for path in spec.derived}
    of_params.remove(PLUGIN_LIBRARIES.as_posix())
    return [
        path
        for path in a.deps | b.deps
        if path not in of_params
        and (_is_stamp(path) or path.endswith(".py"))
        and a.deps.get(path) != b.deps.get(path)
    ]


def _dependency_entries(run: Run, other: Run, paths: list[str]) -> dict[str, dict[str, Any]]:
    """Return the hashes and library versions that the stamps and scripts at `paths` have in `run`.

    The result maps "data", "library" and "code" each to a dict by name. If either run's stamp
    cannot be read, the hash of the whole file stands for its entries.
    """
    input_stamps = {user_input.stamp for spec in SPECS.values() for user_input in spec.inputs}
    entries: dict[str, dict[str, Any]] = {"data": {}, "library": {}, "code": {}}
    for path in paths:
        kind = "data" if Path(path) in input_stamps else "code"
        stamp = _stamp(run.record, path)
        if stamp is None or _stamp(other.record, path) is None:
            # Without both stamps, all that is known is that something in them differs.
            entries[kind][path] = _short_hash(run.record.deps.get(path))
            continue
        for name, value in stamp.items():
            if name.startswith(LIBRARY_PREFIX):
                entries["library"][name.removeprefix(LIBRARY_PREFIX)] = value
            else:
                entries[kind][name] = _short_hash(value)
    entries["library"] |= run.training_libraries()
    return entries


def _is_stamp(path: str) -> bool:
    return any(Path(path).parent == spec.pipeline.stamps for spec in SPECS.values())


def _stamp(record: Record, path: str) -> dict[str, str] | None:
    """Return the hashes and versions that the stamp at `path` lists, by name.

    Return None if the file is not a stamp, is not in DVC's cache, or does not hold a dict.
    """
    stamp = record.stamp(path) if _is_stamp(path) else None
    return stamp if isinstance(stamp, dict) else None


def _short_hash(digest: str | None) -> str | None:
    return digest and digest.removeprefix("sha256:")[:SHOWN_HASH_DIGITS]
