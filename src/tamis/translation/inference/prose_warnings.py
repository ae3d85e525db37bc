"""Add the warnings about a translation's prose, which are worked out only on request."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from tamis.translation.inference.glossary import NO_TERMS, Glossary
from tamis.translation.inference.translations import Translation
from tamis.translation.lexicon.checks import prose_faults
from tamis.translation.lexicon.stored import Lexicon
from tamis.translation.model import TranslationModel

# Language identification is skipped for a source that is shorter than this. The threshold is lower
# than in corpus cleaning, since a wrong warning costs less than a dropped pair.
MIN_IDENTIFIED_LENGTH = 18

# A lexicon is parsed only once, though lines may come one at a time.
_parsed_lexicon = lru_cache(4)(Lexicon.parse)


def with_all_warnings(
    sources: Sequence[str],
    translations: Sequence[Translation],
    model: TranslationModel,
    glossary: Glossary = NO_TERMS,
) -> list[Translation]:
    """Return the translations and their alternatives with the warnings about their prose.

    These come from the rules of corpus cleaning and from the model's lexicon. They are a separate
    step, since those are slow to load. `glossary` is the one that the sources were translated with.
    """
    pairs = [
        (source, translation.text)
        for source, best in zip(sources, translations, strict=True)
        for translation in (best, *best.alternatives)
    ]
    lexicon = _parsed_lexicon(model.lexicon) if model.lexicon else None
    of_rules = _warnings_of_cleaning_rules(pairs, model.facts.src)
    more_warnings = (
        [*warnings, *prose_faults(source, text, lexicon, glossary)]
        for (source, text), warnings in zip(pairs, of_rules, strict=True)
    )

    def checked(translation: Translation) -> Translation:
        """Add the next warnings. The translations must come in the order of `pairs`."""
        return replace(translation, warnings=(*translation.warnings, *next(more_warnings)))

    results = []
    for best in translations:
        checked_best = checked(best)
        alternatives = tuple(checked(alternative) for alternative in best.alternatives)
        results.append(replace(checked_best, alternatives=alternatives))
    return results


def _warnings_of_cleaning_rules(pairs: list[tuple[str, str]], src: str) -> list[list[str]]:
    """Return which of "repetition" and "language" apply to each source with its translation."""
    import polars as pl

    from tamis.cleaning.identifiers import (
        SURE,
        doubt,
        identifiable_text,
        identify,
        indistinguishable_from,
        is_identifiable,
    )
    from tamis.cleaning.measures.repetition import REPETITION, repeated_words
    from tamis.cleaning.shared_columns import with_columns_of_sides

    table = pl.DataFrame(pairs, {"src": pl.String, "tgt": pl.String}, orient="row")
    table = with_columns_of_sides(table, "prose")
    expected = indistinguishable_from(src)
    can_identify = is_identifiable(src)
    sources = identifiable_text(table["src_prose"], MIN_IDENTIFIED_LENGTH)
    repeats = repeated_words(table) > REPETITION.held_out

    warnings_by_pair = []
    for source, is_repeating in zip(sources, repeats, strict=True):
        warnings = []
        if is_repeating:
            warnings.append("repetition")
        is_unexpected = source and can_identify and identify(source) not in expected
        if is_unexpected and doubt(source, expected) > SURE:
            warnings.append("language")
        warnings_by_pair.append(warnings)
    return warnings_by_pair
