"""Learn a model's lexicon from a sample of its training pairs."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tamis.text.stems import MAX_STEMS
from tamis.translation.lexicon.checks import prose_faults
from tamis.translation.lexicon.entries import Words, learn_entries
from tamis.translation.lexicon.stored import Entry, Lexicon, folded, prose_words, word_hash

# The known words come from at most this many targets of a table.
SAMPLED_PAIRS = 500_000
# Pairs are aligned up to this many pairs or this many links, whichever comes first. A link is one
# source word with one target word of the same pair.
ALIGNED_PAIRS = 40_000
ALIGNED_LINKS = 15_000_000
# A word is seldom kept if at most this share of its pairs have it in the target too.
MAX_KEPT_SHARE = 0.1
# A warning is silenced if more than this share of real translations get it, of at most
# `TRIED_PAIRS`. The share is generous, since people translate more freely than a model does.
MAX_FALSE_ALARMS = 0.4
TRIED_PAIRS = 1000


def learn_lexicon(pairs: pl.DataFrame, more_targets: Iterable[str] = ()) -> Lexicon:
    """Return the lexicon of these pairs. `more_targets` adds known words, and no translations."""
    sources, targets = _words_to_align(pairs)
    all_targets = pl.concat([pairs["tgt"], pl.Series(more_targets, dtype=pl.String)])
    target_words = _distinct_words(all_targets)
    return Lexicon(
        target_words=target_words,
        has_all_words=True,
        seldom_kept=_seldom_kept(sources, targets, target_words),
        entries=learn_entries(sources, targets),
    )


def with_inherited(own: Lexicon, parent: Lexicon | None) -> Lexicon:
    """Return the lexicon of a fine-tuned model. `parent` is None if the parent model has none."""
    if not parent:
        return replace(own, has_all_words=False)
    entries = {**parent.entries, **own.entries}
    for stem in own.entries.keys() & parent.entries.keys():
        entries[stem] = _merged(own.entries[stem], parent.entries[stem])
    return Lexicon(
        target_words=own.target_words | parent.target_words,
        has_all_words=parent.has_all_words,
        # The new corpus may keep a word that the parent's corpus translated.
        seldom_kept=own.seldom_kept | (parent.seldom_kept - own.target_words),
        entries=entries,
    )


def with_false_alarms_silenced(lexicon: Lexicon, held_out: pl.DataFrame) -> Lexicon:
    """Return the lexicon without the warnings that many real, held-out translations would get.

    For example, a small corpus of a language with many inflections lacks most of its words.
    """
    tried = _shuffled(held_out, TRIED_PAIRS).select("src", "tgt").rows()
    alarms = Counter(kind for src, tgt in tried for kind in prose_faults(src, tgt, lexicon))
    silenced = [kind for kind, count in alarms.items() if count > MAX_FALSE_ALARMS * len(tried)]
    return replace(lexicon, silenced=tuple(sorted(silenced)))


def _shuffled(pairs: pl.DataFrame, most: int) -> pl.DataFrame:
    """Return up to `most` of the pairs, in a random order that is the same in every run."""
    return pairs[np.random.default_rng(0).permutation(pairs.height)[:most]]


def _distinct_words(texts: pl.Series) -> frozenset[int]:
    """Return the hashes of the texts' words. What stands between spaces is read only once."""
    runs: set[str] = set()
    for batch in texts.to_frame().iter_slices():
        runs.update(batch.to_series().str.split(" ").explode().unique().to_list())
    return frozenset(word_hash(word) for run in runs for word in prose_words(run))


def _words_to_align(pairs: pl.DataFrame) -> tuple[list[Words], list[Words]]:
    """Return the words of the sources and of the targets, for as many pairs as are aligned."""
    sources, targets = [], []
    links = 0
    for src, tgt in _shuffled(pairs, ALIGNED_PAIRS).select("src", "tgt").iter_rows():
        source, target = prose_words(src), prose_words(tgt)
        if not (source and target) or max(len(source), len(target)) > MAX_STEMS:
            continue
        links += len(source) * len(target)
        if links > ALIGNED_LINKS:
            break
        sources.append(source)
        targets.append(target)
    return sources, targets


def _seldom_kept(
    sources: Sequence[Words], targets: Sequence[Words], target_words: frozenset[int]
) -> frozenset[int]:
    """Return the hashes of the source words that their targets seldom have too."""
    seen: Counter[str] = Counter()
    kept: Counter[str] = Counter()
    for source, target in zip(sources, targets, strict=True):
        words = set(map(folded, source))
        seen.update(words)
        kept.update(words.intersection(map(folded, target)))
    # A word that the target language has too, such as "central", needs more pairs to show it.
    kept.update(word for word in seen if word_hash(word) in target_words)
    seldom = (word for word, count in seen.items() if kept[word] <= MAX_KEPT_SHARE * count)
    return frozenset(map(word_hash, seldom))


def _merged(own: Entry, inherited: Entry) -> Entry:
    """Return an entry that accepts the translations of both."""
    return Entry(
        translations=tuple(sorted({*own.translations, *inherited.translations})),
        pairs=own.pairs + inherited.pairs,
        misses=own.misses + inherited.misses,
        chance=max(own.chance, inherited.chance),
    )
