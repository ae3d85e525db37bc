"""Make the synthetic pairs, and clean them by the filter's own rules."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from tamis.cleaning.filtering import divide
from tamis.cleaning.measure import SIDES, Context
from tamis.cleaning.rules import apply_rules
from tamis.cleaning.scores import built_in_measures, score_table
from tamis.cleaning.settings import ScoreSettings
from tamis.common.files import file_sha256, fingerprint, read_json
from tamis.common.progress import say
from tamis.common.settings import DeviceName, Seed
from tamis.corpus.origins import Origins
from tamis.corpus.settings import Languages
from tamis.corpus.tables import (
    PAIR_SCHEMA,
    count_rows,
    in_full_batches,
    read_batches,
    read_sample,
    write_table,
)
from tamis.decoding.settings import SearchSettings
from tamis.errors import UserError
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import plugin_measures
from tamis.translation.cleaning import filtering_in_use
from tamis.translation.inputs import CORPUS_FILTERS
from tamis.translation.lines import LineTranslator
from tamis.translation.loading import load_translator
from tamis.translation.synthetic import settings as named
from tamis.translation.synthetic.settings import (
    BACK_TRANSLATED,
    DISTILLED,
    TEXT_KEYS,
    model_folders,
)
from tamis.translation.synthetic.texts import held_out_pairs, write_sentences
from tamis.translation.synthetic.translating import Translate, saved_parts, translated

# For a model that stores no search. On few pairs, samples taught less than this did.
SEARCH = SearchSettings(beam=5, length_penalty=1.0, max_gap=4.0)


def make_pairs(params: Params) -> dict[str, Any]:
    """Write both tables, with the back-translations last. Returns the counts of each kind."""
    teachers, has_text = model_folders(params, "teacher"), named.text_files(params, BACK_TRANSLATED)
    reverse = (model_folders(params, "model") or [layout.REVERSE]) if has_text else []
    stamps = [layout.TRANSLATION.stamp("synthesize"), named.SYNTHESIS_PARAMS, layout.KEPT]
    stamps += [given.stamp for given in (named.TEXTS, named.READY_REVERSE, named.TEACHERS)]
    stamps += [*layout.RAW.values(), *sorted(layout.REVERSE.iterdir())]
    key = fingerprint("".join(map(file_sha256, stamps)).encode()).partition(":")[2]
    counts, results = {}, []
    with (
        saved_parts(key) as saved,
        TemporaryDirectory(dir=layout.KEPT.parent.parent, prefix=".") as scratch,
    ):
        for kind, models in ((DISTILLED, teachers), (BACK_TRANSLATED, reverse)):
            if models:
                results.append(folder := Path(scratch, kind))
                counts[kind] = _make(params, kind, models, folder, saved)
        for path in (layout.SYNTHETIC, layout.SYNTHETIC_REJECTED):
            write_table(path, (b for folder in results for b in read_batches(folder / path.name)))
    return counts


def _make(
    params: Params, kind: str, models: list[Path], folder: Path, saved: Path
) -> dict[str, Any]:
    text = write_sentences(params, kind, Path(), sentences := folder / "sentences")
    listing = ", ".join(f"{count:,} {why}" for why, count in text.items() if count and why != "new")
    if named.text_files(params, kind):
        if not text["new"]:
            raise UserError(
                f"synthetic.{TEXT_KEYS[kind]} has no new sentence ({listing or 'it is empty'}). "
                "Name other text."
            )
        say(f"The text has {text['new']:,} new sentences. Left out: {listing or 'none'}.")
    side, translate = "tgt" if kind == DISTILLED else "src", _translator(params, models)

    def batches() -> Iterator[pl.DataFrame]:
        tables = [layout.KEPT] * (kind == DISTILLED) + [sentences]
        for number, table in enumerate(tables):
            made = translated(table, side, translate, saved / f"{kind}-{number}")
            yield from (pairs.select(*PAIR_SCHEMA) for pairs in made)

    write_table(pairs := folder / "pairs", in_full_batches(batches()))
    counts = _screen(params, pairs, folder)
    made, kept = counts["pairs"]["raw"], counts["pairs"]["kept"]
    dropped = {reason: count for reason, count in counts["dropped"].items() if count}
    listing = ", ".join(f"{count:,} {reason}" for reason, count in dropped.items()) or "none"
    if not kept:
        raise UserError(
            f"The filter keeps no {kind} pair ({listing}). Its model is too weak: train it longer."
        )
    say(f"Kept {kept:,} of {made:,} {kind} pairs. Dropped: {listing}.")
    return {
        "text": {why: n for why, n in text.items() if n},
        "made": made,
        "kept": kept,
        "dropped": dropped,
    }


def _translator(params: Params, folders: list[Path]) -> Translate:
    models = load_translator(folders, device=params.get("device", DeviceName)).models
    translator = LineTranslator(models, models[0].config.search or SEARCH)
    origins, known = Origins.read(layout.ORIGINS), translator.config.domains

    def translate(rows: pl.DataFrame) -> list[str]:
        domains = [each if each in known else None for each in origins.domains_of(rows)]
        return [each.text for each in translator.translate(rows["src"].to_list(), domains)]

    return translate


def _screen(params: Params, pairs: Path, folder: Path) -> dict[str, Any]:
    """The real pairs teach the meaning score, which would otherwise learn the model's mistakes."""
    settings, seed = params.get("score", ScoreSettings), params.get("corpus.seed", Seed)
    origins = Origins.read(layout.ORIGINS)
    real = read_sample(layout.KEPT, settings.sample_pairs, seed).select(SIDES)
    context = Context(
        params.get("corpus", Languages),
        replace(settings, in_domain=None),
        seed,
        held_out=held_out_pairs(Path()),
        trusted=real,
        origins=origins,
        tell=lambda _: None,
    )
    measures, scores = [*built_in_measures(), *plugin_measures(params)], folder / "scores"
    score_table(lambda: read_batches(pairs), count_rows(pairs), measures, context, scores)
    rules, filtering = filtering_in_use(params, scores, origins, read_json(CORPUS_FILTERS))
    reasons = apply_rules(read_batches(scores), rules, filtering).reasons
    tables = (folder / path.name for path in (layout.SYNTHETIC, layout.SYNTHETIC_REJECTED))
    return divide(read_batches(pairs), reasons, *tables).metrics()
