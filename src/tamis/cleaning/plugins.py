"""The measures in a user's plug-ins, and the rules that filter by them."""

from collections.abc import Iterable
from functools import partial

import polars as pl

from tamis.cleaning.measure import Measure, Rule
from tamis.cleaning.rules import all_rules, remedies
from tamis.corpus.tables import PAIR_SCHEMA
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import Plugin, marked_functions

# After the rules that are built in, but before near copies are counted.
RANK = 500
# In the score table, so that the filter knows the measures without running their files.
COLUMN_PREFIX = "plugin."


def plugin_measures(params: Params) -> list[Measure]:
    def compute(plugin: Plugin, pairs: pl.DataFrame, _: object) -> pl.Series:
        numbers = plugin.numbers(pairs.height, pairs.select(*PAIR_SCHEMA))
        return pl.Series(numbers, dtype=pl.Float32, nan_to_null=True).fill_nan(None)

    rules = all_rules()
    taken = [*remedies(rules, ""), *(rule.setting.partition("_")[2] for rule in rules)]
    plugins = marked_functions(params, "measure", taken)
    return [Measure(COLUMN_PREFIX + plugin.name, partial(compute, plugin)) for plugin in plugins]


def plugin_rules(columns: Iterable[str]) -> list[Rule]:
    """Two for each of a score table's columns that is a plug-in's."""
    names = [name.removeprefix(COLUMN_PREFIX) for name in columns if name.startswith(COLUMN_PREFIX)]
    measures = {name: Measure(COLUMN_PREFIX + name, lambda *_: pl.lit(None)) for name in names}
    return [
        Rule(name, RANK, measures[name], f"{end}_{name}", float, f"check filter's min_{name}")
        for name in names
        for end in ("min", "max")
    ]


def rules_with_plugins(params: Params | None) -> list[Rule]:
    measures = plugin_measures(params) if params else []
    return all_rules(plugin_rules(measure.name for measure in measures))
