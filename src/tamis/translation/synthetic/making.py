"""Make the synthetic pairs, and clean them by the filter's own rules."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tamis.cleaning.driver import filtering_in_use
from tamis.cleaning.filtering import divide
from tamis.cleaning.measure import SIDES, Context
from tamis.cleaning.plugins import plugin_measures
from tamis.cleaning.scores import built_in_measures, score_table
from tamis.cleaning.settings import ScoreSettings
from tamis.cleaning.verdicts import apply_rules
from tamis.common.files import file_sha256, read_json, short_hash
from tamis.common.progress import say
from tamis.common.settings import DeviceName, Seed
from tamis.corpus.origins import Origins
from tamis.corpus.shards import join_parts, read_sample, shards_of
from tamis.decoding.settings import BeamSettings
from tamis.errors import UserError
from tamis.executor.workplace import key_of, working_in
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import PLUGIN_LIBRARIES, PLUGINS
from tamis.pipeline.stage import project_root
from tamis.text.languages import Languages
from tamis.training.resume.run_folders import RESUME
from tamis.translation.inputs import CORPUS_FILTERS
from tamis.translation.synthetic import settings as named
from tamis.translation.synthetic.settings import (
    BACK_TRANSLATED,
    DISTILLED,
    TEXT_KEYS,
    model_folders,
)
from tamis.translation.synthetic.texts import held_out_pairs, write_sentences
from tamis.translation.synthetic.translating import TableTranslator, translate_tables


def make_pairs(params: Params) -> dict[str, Any]:
    """Write both tables, with the back-translations last. Returns the counts of each kind."""
    teachers, has_text = model_folders(params, "teacher"), named.text_files(params, BACK_TRANSLATED)
    reverse = (model_folders(params, "model") or [layout.REVERSE]) if has_text else []
    stamps = [layout.TRANSLATION.stamp("synthesize"), named.SYNTHESIS_PARAMS, layout.KEPT]
    stamps += [given.stamp for given in (named.TEXTS, named.READY_REVERSE, named.TEACHERS)]
    stamps += [*layout.RAW.values(), *sorted(layout.REVERSE.iterdir())]
    stamps += [PLUGINS.stamp, PLUGIN_LIBRARIES, CORPUS_FILTERS, layout.ORIGINS]
    key = short_hash("".join(map(file_sha256, stamps)).encode())
    counts, results = {}, []
    # In the real workspace, where days of translating outlive a study's or an experiment's copy.
    with working_in(project_root() / RESUME / f"translations-{key}", lambda: key_of([])) as place:
        for kind, models in ((DISTILLED, teachers), (BACK_TRANSLATED, reverse)):
            if models:
                results.append(folder := place.new_folder())
                counts[kind] = _make(params, kind, models, folder)
        for path in (layout.SYNTHETIC, layout.SYNTHETIC_REJECTED):
            join_parts([folder / path.name for folder in results], path)
    return counts


def _make(params: Params, kind: str, models: list[Path], folder: Path) -> dict[str, Any]:
    text = write_sentences(params, kind, Path(), sentences := folder / "sentences")
    listing = ", ".join(f"{count:,} {why}" for why, count in text.items() if count and why != "new")
    if named.text_files(params, kind):
        if not text["new"]:
            raise UserError(
                f"synthetic.{TEXT_KEYS[kind]} has no new sentence ({listing or 'it is empty'}). "
                "Name other text."
            )
        say(f"The text has {text['new']:,} new sentences. Left out: {listing or 'none'}.")
    side, tables = ("tgt", [layout.KEPT, sentences]) if kind == DISTILLED else ("src", [sentences])
    language = getattr(params.get("corpus", Languages), side)
    translate = TableTranslator(
        models,
        language,
        params.get("device", DeviceName),
        Origins.read(layout.ORIGINS),
        params.get("synthetic.search", BeamSettings),
    )
    translate_tables(tables, side, translate, pairs := folder / "pairs")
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
        device=params.get("device", DeviceName),
    )
    measures, scores = [*built_in_measures(), *plugin_measures(params)], folder / "scores"
    score_table(shards_of(pairs), measures, context, scores)
    rules, filtering = filtering_in_use(params, scores, origins, read_json(CORPUS_FILTERS))
    tables = folder / layout.SYNTHETIC.name, folder / layout.SYNTHETIC_REJECTED.name
    return divide(shards_of(pairs), apply_rules(scores, rules, filtering), tables)[0].metrics()
