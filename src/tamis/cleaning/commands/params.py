"""Build and check the params of `tamis audit` and `tamis clean`, which need no project."""

from collections.abc import Mapping
from dataclasses import fields
from difflib import get_close_matches
from typing import Any

from tamis.cleaning.driver import written_thresholds
from tamis.cleaning.measure import Rule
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

# A command that runs inside a project does not inherit these params, since they are about the
# project's corpus. It uses these values instead.
NOT_INHERITED = {
    "score.in_domain": "",
    **{f"filter.{field.name}": None for field in fields(Selection)},
}
SECTIONS = {
    "audit": AuditSettings,
    "repair": RepairSettings,
    "score": ScoreSettings,
    "filter": Selection,
}
# The user may change the params whose keys start with one of these.
SETTABLE = (
    *(f"{section}." for section in SECTIONS),
    "plugins",
    "device",
    "model.max_bytes",
    "corpus.seed",
)


def reading_of(src: str, tgt: str, **settings: Any) -> Reading:
    """Return how to read a corpus, from a command's options. A bad option raises a `UserError`."""
    try:
        return Reading(Languages(src, tgt), ReadingSettings(**settings))
    except ValueError as error:
        raise UserError(f"{error}.") from None


def command_params(languages: Languages, changes: Mapping[str, object]) -> Params:
    """Return the default params with the user's changes, such as {"filter.preset": "strict"}.

    Everything is validated here, so that a mistake shows before any work is done.
    """
    params = default_params()
    # The command has options of its own for these.
    fixed: dict[str, object] = {
        "corpus.src": languages.src,
        "corpus.tgt": languages.tgt,
        "score.trusted": [],
    }
    for key, value in (NOT_INHERITED | fixed).items():
        params.override(key, value)
    # Plug-ins come first, since their rules add thresholds that the changes may set.
    params.override("plugins", changes.get("plugins", params.tree.get("plugins")))
    rules = rules_with_plugins(params)

    preset = changes.get("filter.preset", params.get("filter.preset", str))
    known = [key for key in flatten(params.tree) if key.startswith(SETTABLE) and key not in fixed]
    known += [f"filter.{preset}.{rule.setting}" for rule in rules if rule.setting]
    for key, value in changes.items():
        _check_key(key, known, preset)
        # A threshold of an unknown preset is skipped here, since `_check_values` refuses that
        # preset's name below.
        is_threshold = key.count(".") >= 2
        if not is_threshold or preset in params.presets("filter"):
            params.override(key, value)
    _check_values(params, rules)
    return params


def _check_key(key: str, known: list[str], preset: object) -> None:
    """Raise if the key is unknown, or belongs to a filter preset that is not in use."""
    if key not in known:
        similar = get_close_matches(key, known, n=1)
        remedy = f"Did you mean {similar[0]}?" if similar else "Leave it out."
        raise UserError(f"{key} is not a param of this command. {remedy}")
    if key.startswith("filter.") and key.split(".")[1:-1] not in ([], [preset]):
        raise UserError(f"{key} would have no effect, since the preset is {preset}.")


def _check_values(params: Params, rules: list[Rule]) -> None:
    """Read the cleaning params and the file of overrides once, which raises if one is invalid."""
    written_thresholds(params, params.preset_name("filter"), rules)
    for section, kind in SECTIONS.items():
        params.get(section, kind)
    if overrides := named_file(params, "filter.overrides"):
        Overrides.read(overrides)
    selects_by_domain = params.get("filter", Selection).nearest_share is not None
    if selects_by_domain and not named_file(params, "score.in_domain"):
        raise params.error("filter.nearest_share", "needs a text in score.in_domain")
