"""Make the synthetic pairs, and clean them by the same rules as the real ones."""

from pathlib import Path
from typing import Any

from tamis.cleaning import driver
from tamis.cleaning.measure import SIDES
from tamis.cleaning.settings import ScoreSettings
from tamis.common.files import file_sha256, read_json, short_hash
from tamis.common.progress import say
from tamis.common.settings import DeviceName, Seed
from tamis.corpus.origins import Origins
from tamis.corpus.shards import join_parts, read_sample, shards_of
from tamis.decoding.settings import BeamSettings
from tamis.errors import UserError
from tamis.executor.workplace import resume_key, working_in
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.plugins import PLUGIN_LIBRARIES, PLUGINS
from tamis.pipeline.stage import project_root
from tamis.text.languages import Languages
from tamis.training.resume.run_folders import RESUME
from tamis.translation.inputs import CORPUS_FILTERS
from tamis.translation.synthetic.settings import (
    BACK_TRANSLATED,
    DISTILLED,
    READY_REVERSE,
    SYNTHESIS_PARAMS,
    TEACHERS,
    TEXT_KEYS,
    TEXTS,
    model_folders,
    text_files,
)
from tamis.translation.synthetic.texts import write_sentences
from tamis.translation.synthetic.translating import TableTranslator, translate_tables

# A stage runs in the project's folder.
PROJECT = Path()


def make_pairs(params: Params) -> dict[str, Any]:
    """Write the tables of kept and rejected synthetic pairs, and return the counts of each kind.

    The distilled pairs come first in both tables, and the back-translated ones last.
    """
    teachers = model_folders(params, "teacher")
    reverse_models = []
    if text_files(params, BACK_TRANSLATED):
        reverse_models = model_folders(params, "model") or [layout.REVERSE]

    inputs_hash = _hash_of_inputs()
    # This is in the real workspace, so that days of translating outlive the temporary copy in
    # which a study or an experiment runs.
    work_folder = project_root() / RESUME / f"translations-{inputs_hash}"
    counts = {}
    folders = []
    with working_in(work_folder, lambda: resume_key([])) as place:
        for kind, models in ((DISTILLED, teachers), (BACK_TRANSLATED, reverse_models)):
            if models:
                folder = place.new_folder()
                folders.append(folder)
                counts[kind] = _make_kind(params, kind, models, folder)
        for path in (layout.SYNTHETIC, layout.SYNTHETIC_REJECTED):
            join_parts([folder / path.name for folder in folders], path)
    return counts


def _hash_of_inputs() -> str:
    """Return a hash of the stage's deps. An interrupted run resumes only if it is unchanged."""
    paths = [
        layout.TRANSLATION.stamp("synthesize"),
        SYNTHESIS_PARAMS,
        layout.KEPT,
        TEXTS.stamp,
        READY_REVERSE.stamp,
        TEACHERS.stamp,
        *layout.RAW.values(),
        *sorted(layout.REVERSE.iterdir()),
        PLUGINS.stamp,
        PLUGIN_LIBRARIES,
        CORPUS_FILTERS,
        layout.ORIGINS,
    ]
    return short_hash("".join(map(file_sha256, paths)).encode())


def _make_kind(params: Params, kind: str, models: list[Path], folder: Path) -> dict[str, Any]:
    """Make and clean the distilled or the back-translated pairs, and return their counts.

    `kind` says which of the two. The tables are written into `folder`.
    """
    sentences = folder / "sentences"
    text_counts = write_sentences(params, kind, PROJECT, sentences)
    if text_files(params, kind):
        _report_text(kind, text_counts)

    pairs = folder / "pairs"
    _translate(params, kind, models, sentences, pairs)

    counts = _screen(params, pairs, folder)
    made, kept = counts["pairs"]["raw"], counts["pairs"]["kept"]
    dropped = {reason: count for reason, count in counts["dropped"].items() if count}
    listing = driver.list_counts(dropped) or "none"
    if not kept:
        raise UserError(
            f"The filter keeps no {kind} pair ({listing}). Its model is too weak: train it longer."
        )
    say(f"Kept {kept:,} of {made:,} {kind} pairs. Dropped: {listing}.")
    return {
        "text": {name: count for name, count in text_counts.items() if count},
        "made": made,
        "kept": kept,
        "dropped": dropped,
    }


def _report_text(kind: str, counts: dict[str, int]) -> None:
    """Print how many of the text's sentences are new, and why the others were left out.

    Raise a `UserError` if no sentence is new.
    """
    left_out = driver.list_counts({name: n for name, n in counts.items() if name != "new"})
    if not counts["new"]:
        raise UserError(
            f"synthetic.{TEXT_KEYS[kind]} has no new sentence ({left_out or 'it is empty'}). "
            "Name other text."
        )
    say(f"The text has {counts['new']:,} new sentences. Left out: {left_out or 'none'}.")


def _translate(params: Params, kind: str, models: list[Path], sentences: Path, pairs: Path) -> None:
    """Let the models translate the table `sentences`, and write the resulting table to `pairs`.

    A teacher also translates the sources of the real pairs that the filter kept.
    """
    if kind == DISTILLED:
        generated_side = "tgt"
        tables = [layout.KEPT, sentences]
    else:
        generated_side = "src"
        tables = [sentences]
    translator = TableTranslator(
        models,
        getattr(params.get("corpus", Languages), generated_side),
        params.get("device", DeviceName),
        Origins.read(layout.ORIGINS),
        params.get("synthetic.search", BeamSettings),
    )
    translate_tables(tables, generated_side, translator, pairs)


def _screen(params: Params, pairs: Path, folder: Path) -> dict[str, Any]:
    """Score and filter a table of synthetic pairs into `folder`, and return the filter's counts.

    A sample of the kept real pairs is passed as trusted pairs, so that the meaning score learns
    from those too. From the synthetic pairs alone, it would learn the model's mistakes as correct
    translations.
    """
    sample_size = params.get("score", ScoreSettings).sample_pairs
    real = read_sample(layout.KEPT, sample_size, params.get("corpus.seed", Seed)).select(SIDES)
    shards = shards_of(pairs)
    scores = folder / "scores"
    driver.write_scores(params, PROJECT, shards, scores, trusted=real, tell=lambda _: None)
    corpus_filters = read_json(CORPUS_FILTERS)
    outputs = folder / layout.SYNTHETIC.name, folder / layout.SYNTHETIC_REJECTED.name
    tally = driver.filter_by_rules(params, PROJECT, shards, scores, corpus_filters, outputs)
    return tally.metrics()
