"""The settings of `tamis audit` and `tamis clean`, which need no project."""

from collections.abc import Mapping
from dataclasses import fields
from difflib import get_close_matches
from typing import Any

from tamis.cleaning.driver import written_thresholds
from tamis.cleaning.overrides import Overrides
from tamis.cleaning.plugins import rules_with_plugins
from tamis.cleaning.settings import AuditSettings, RepairSettings, ScoreSettings, Selection
from tamis.common.files import flatten
from tamis.corpus.formats.rows import Reading
from tamis.corpus.settings import ReadingSettings
from tamis.errors import UserError
from tamis.pipeline.inputs import named_file
from tamis.pipeline.params import Params, default_params
from tamis.text.languages import Languages

# In a project, these are about its own corpus.
NOT_INHERITED = {"score.in_domain": ""} | {
    f"filter.{each.name}": None for each in fields(Selection)
}
SECTIONS = {
    "audit": AuditSettings,
    "repair": RepairSettings,
    "score": ScoreSettings,
    "filter": Selection,
}
SETTABLE = (
    *(f"{section}." for section in SECTIONS),
    "plugins",
    "device",
    "model.max_bytes",
    "corpus.seed",
)


def reading_of(src: str, tgt: str, **settings: Any) -> Reading:
    try:
        return Reading(Languages(src, tgt), ReadingSettings(**settings))
    except ValueError as error:
        raise UserError(f"{error}.") from None


def command_params(languages: Languages, changes: Mapping[str, object]) -> Params:
    """Checked, so that a slip shows before any work is done."""
    params = default_params()
    given: dict[str, object] = {
        "corpus.src": languages.src,
        "corpus.tgt": languages.tgt,
        "score.trusted": [],
    }
    for key, value in (NOT_INHERITED | given).items():
        params.override(key, value)
    params.override("plugins", changes.get("plugins", params.tree.get("plugins")))
    rules = rules_with_plugins(params)
    preset = changes.get("filter.preset", params.get("filter.preset", str))
    known = [key for key in flatten(params.tree) if key.startswith(SETTABLE) and key not in given]
    known += [f"filter.{preset}.{rule.setting}" for rule in rules if rule.setting]
    for key, value in changes.items():
        if key not in known:
            similar = get_close_matches(key, known, n=1)
            remedy = f"Did you mean {similar[0]}?" if similar else "Leave it out."
            raise UserError(f"{key} is not a param of this command. {remedy}")
        if key.startswith("filter.") and key.split(".")[1:-1] not in ([], [preset]):
            raise UserError(f"{key} would have no effect, since the preset is {preset}.")
        if key.count(".") < 2 or preset in params.presets("filter"):
            params.override(key, value)
    written_thresholds(params, params.preset_name("filter"), rules)
    for section, kind in SECTIONS.items():
        params.get(section, kind)
    if overrides := named_file(params, "filter.overrides"):
        Overrides.read(overrides)
    if params.get("filter", Selection).nearest_share is not None and not named_file(
        params, "score.in_domain"
    ):
        raise params.error("filter.nearest_share", "needs a text in score.in_domain")
    return params
