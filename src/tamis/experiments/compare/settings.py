"""Put the settings of two runs side by side, and tell which ones affected neither run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from ruamel.yaml import YAML

from tamis.cleaning.rules import all_rules
from tamis.common.files import flatten
from tamis.pipeline import layout
from tamis.project.schema import effective_settings, preset_of
from tamis.project.template import template_files

FILTER_PRESET = "filter.preset"
# If one of these params is set, repairs also change text that the filter's metrics do not count.
UNCOUNTED_REPAIRS = ("synthetic.back_translate", "synthetic.teacher_text", "noise.rate")


@dataclass(frozen=True)
class RunSettings:
    """This holds a run's params, with the counts that show whether a rule or a repair acted."""

    params: Mapping[str, Any]  # a flat dict with dotted keys
    dropped: Mapping[str, int] = field(default_factory=dict)  # numbers of pairs, by reason
    repaired: Mapping[str, int] = field(default_factory=dict)  # numbers of pairs, by repair


def keys_side_by_side(a: RunSettings, b: RunSettings) -> tuple[dict[str, str], dict[str, str]]:
    """Return a dict for each run that maps a display name to each param key that is in effect.

    The display name is usually the key itself. If the runs use different presets, a star replaces
    the preset's name. So `model.tiny.width` and `model.big.width` meet in one row, as
    `model.*.width`.
    """
    keys_a = effective_settings(a.params).keys()
    keys_b = effective_settings(b.params).keys()
    return (
        {key if key in keys_b else _starred(key, a): key for key in keys_a},
        {key if key in keys_a else _starred(key, b): key for key in keys_b},
    )


def _starred(key: str, run: RunSettings) -> str:
    """Return `model.*.width` for `model.tiny.width`, if the run has chosen the preset `tiny`.

    A key that is not in a chosen preset is returned unchanged.
    """
    name, chooser = preset_of(key) or ("", "")
    return key.replace(f".{name}.", ".*.", 1) if run.params.get(chooser) == name else key


def is_idle(key: str, run: RunSettings, other: RunSettings) -> bool:
    """Say whether the setting `key` of `run` cannot explain any difference from the run `other`.

    When in doubt the answer is no, since hiding a cause is worse than showing a needless row.
    """
    runs = run, other
    if key == FILTER_PRESET:
        # The choice of a preset acts only through that preset's thresholds.
        thresholds = [name for side in runs for name in side.params if _is_threshold(name)]
        return all(_dropped_nothing(name, runs) for name in thresholds)
    if key not in other.params and _is_off(run.params[key]):
        return True
    if _is_threshold(key):
        return _dropped_nothing(key, runs)
    if key.startswith("repair.") and _repaired_nothing(key, runs):
        return True
    return _is_added_default(key, run, other)


def _is_off(value: object) -> bool:
    """Say whether a value switches its setting off. A 0 does not, since it may be a limit."""
    return value is None or value is False or value in ("", [])


def _is_threshold(key: str) -> bool:
    """Say whether a key has the form `filter.<preset>.<setting>`."""
    return key.startswith("filter.") and key.count(".") == 2


def _dropped_nothing(threshold_key: str, runs: tuple[RunSettings, RunSettings]) -> bool:
    """Say whether a threshold's rule dropped no pair in either run, as when it is off."""
    setting = threshold_key.rpartition(".")[2]
    built_in_reasons = {rule.setting: rule.reason for rule in all_rules()}
    # A plug-in's rule has the settings `min_<name>` and `max_<name>`, and its dropped pairs are
    # counted under `<name>`.
    reason = built_in_reasons.get(setting, setting.partition("_")[2])
    counts = [run.dropped[reason] for run in runs if reason in run.dropped]
    return bool(counts) and not any(counts)


def _repaired_nothing(key: str, runs: tuple[RunSettings, RunSettings]) -> bool:
    """Say whether the repair that a key switches is known to have changed no text in either run."""
    if any(run.params.get(name) for run in runs for name in UNCOUNTED_REPAIRS):
        return False
    return not any(run.repaired.get(key.removeprefix("repair.")) for run in runs)


def _is_added_default(key: str, run: RunSettings, other: RunSettings) -> bool:
    """Say whether `other` merely lacks the key, while `run` has the key's default value.

    A run of an earlier release lacks all params that were added later. If the user has changed such
    a param from its default, that is a real difference.
    """
    if key in other.params:
        return False
    if preset := preset_of(key):
        name, chooser = preset
        if other.params.get(chooser) != name:
            return False  # `other` lacks the key because it uses another preset
    return run.params[key] == _default_params().get(key)


@cache
def _default_params() -> dict[str, Any]:
    """Return the params that a new project starts with, as a flat dict with dotted keys."""
    return flatten(YAML(typ="safe").load(template_files()[layout.PARAMS.name]))
