"""Turn the functions in a user's plug-ins into measures, and give each measure its rules."""

from collections.abc import Iterable
from functools import partial

import polars as pl

from tamis.cleaning.measure import Measure, Rule
from tamis.cleaning.rules import all_rules, remedies
from tamis.corpus.tables import PAIR_SCHEMA
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import Plugin, marked_functions

# A plug-in's rules apply after the built-in ones, but before near copies are counted.
RANK = 500
# A plug-in's column in the score table starts with this, so the filter can find the measures
# without running the plug-ins' files.
COLUMN_PREFIX = "plugin."


def plugin_measures(params: Params) -> list[Measure]:
    """Load the plug-ins, and return a `Measure` for each function that is declared a measure."""

    def compute(plugin: Plugin, pairs: pl.DataFrame, _: object) -> pl.Series:
        numbers = plugin.numbers(pairs.height, pairs.select(*PAIR_SCHEMA))
        return pl.Series(numbers, dtype=pl.Float32, nan_to_null=True).fill_nan(None)

    # A plug-in's name becomes a reason for dropping pairs, and names the thresholds min_<name> and
    # max_<name>. It must not clash with a built-in reason or threshold.
    rules = all_rules()
    taken_names = [*remedies(rules, ""), *(rule.setting.partition("_")[2] for rule in rules)]
    plugins = marked_functions(params, "measure", taken_names)
    return [Measure(COLUMN_PREFIX + plugin.name, partial(compute, plugin)) for plugin in plugins]


def plugin_rules(columns: Iterable[str]) -> list[Rule]:
    """Return a minimum and a maximum rule for each plug-in column among a score table's columns."""
    rules = []
    for column in columns:
        if not column.startswith(COLUMN_PREFIX):
            continue
        name = column.removeprefix(COLUMN_PREFIX)
        # A rule only reads the stored scores, so this measure just names their column.
        measure = Measure(column, lambda *_: pl.lit(None))
        advice = f"check filter's min_{name}"
        for setting in (f"min_{name}", f"max_{name}"):
            rules.append(Rule(name, RANK, measure, setting, float, advice))
    return rules


def rules_with_plugins(params: Params | None) -> list[Rule]:
    """Return the built-in rules, and those of the plug-ins that `params` names."""
    measures = plugin_measures(params) if params else []
    return all_rules(plugin_rules(measure.name for measure in measures))
