"""These kernels fit the lexicon and judge pairs by it.

`src` and `tgt` are each two arrays: the offset at which each sentence starts, and the stem id of
each token. In a sentence pair, every source token has a *link* to every target token. An *entry* of
the lexicon is a distinct (source stem, target stem).

"""

import math
from typing import Any

from tamis.common.compiling import Array, helper, kernel

# A link keeps at least this weight, however far it is from the diagonal.
MIN_NEARNESS = 0.2
# Once a running product exceeds this, it is moved into a sum of logarithms to avoid overflow.
MAX_PRODUCT = 1e200


@kernel
def number_entries(
    src: Any, tgt: Any, by_stem: Array, pair_of: Array, first_links: Array, latest: Array, out: Any
) -> int:
    """Give an id to each distinct (source stem, target stem), and return how many there are.

    `out` is three arrays to fill: each link's id, and each id's source stem and target stem.

    `by_stem` lists the source tokens sorted by stem, and `pair_of` has each source token's pair.
    `first_links` has the index of each pair's first link. `latest` is scratch memory that must
    start as -1 for each stem. It records the latest entry that has the stem as its target.
    """
    src_starts, src_stems = src
    tgt_starts, tgt_stems = tgt
    entries, sources, targets = out
    count = 0
    for token in by_stem:
        pair = pair_of[token]
        stem = src_stems[token]
        first = tgt_starts[pair]
        length = tgt_starts[pair + 1] - first
        link = first_links[pair] + (token - src_starts[pair]) * length
        for place in range(length):
            partner = tgt_stems[first + place]
            # All tokens of one source stem are visited in a row. So if this entry exists already,
            # it is the latest entry of the target stem.
            if latest[partner] < 0 or sources[latest[partner]] != stem:
                latest[partner] = count
                sources[count] = stem
                targets[count] = partner
                count += 1
            entries[link + place] = latest[partner]
    return count


@helper
def _nearness(source: int, source_step: float, target: int, target_step: float, pull: float) -> Any:
    """Return a link's weight: about 1 on average, and more for two words at the same place.

    `source` and `target` are the two words' positions. Each step is 1 divided by the length of that
    side. `pull` is the strength of the preference for the diagonal.
    """
    distance = abs((source + 0.5) * source_step - (target + 0.5) * target_step)
    return max(1 + pull * (1 / 3 - distance), MIN_NEARNESS)


@kernel
def expect(
    starts: Any, entries: Array, table: Array, tokens: Any, weights: Array, pull: float
) -> None:
    """Run the E step in both directions, and add each entry's expected counts to `table`.

    `table` is [entries, 4]: P(target | source), P(source | target), and then the counts for those
    two directions. `tokens` has an array for each side, with each token's weight for aligning to
    the null word. Both arrays are overwritten.
    """
    src_starts, tgt_starts = starts
    link = 0
    for pair in range(len(weights)):
        src = tokens[0][src_starts[pair] : src_starts[pair + 1]]
        tgt = tokens[1][tgt_starts[pair] : tgt_starts[pair + 1]]
        src_step = 1 / len(src)
        tgt_step = 1 / len(tgt)
        first_link = link
        # The first pass sums each token's chances, and leaves the factor that normalises them.
        for source in range(len(src)):
            total = src[source]
            for target in range(len(tgt)):
                near = _nearness(source, src_step, target, tgt_step, pull)
                tgt[target] += table[entries[link], 0] * near
                total += table[entries[link], 1] * near
                link += 1
            src[source] = weights[pair] / total
        for target in range(len(tgt)):
            tgt[target] = weights[pair] / tgt[target]
        # The second pass gives each link its share.
        link = first_link
        for source in range(len(src)):
            for target in range(len(tgt)):
                entry = entries[link]
                near = _nearness(source, src_step, target, tgt_step, pull)
                table[entry, 2] += table[entry, 0] * near * tgt[target]
                table[entry, 3] += table[entry, 1] * near * src[source]
                link += 1


@helper
def _sum_up(stems: Array, matches: Array, numbers: Array, facts: Array, out: Array) -> None:
    """Write the four sums of `Lexicon.evidence` for one side of one pair to `out`.

    `matches` is [tokens, 2]. It has each token's probability given the other side, and then a 1 if
    the other side has the same stem.
    """
    support = doubt = shared = unshared = 0.0
    product = 1.0
    for token in range(len(stems)):
        number = numbers[stems[token]]
        is_copied = matches[token, 1]
        odds = 1 + matches[token, 0] * facts[number, 0]
        rarity = facts[number, 2]
        product *= odds
        doubt += facts[number, 1] * (1 - is_copied) / odds
        shared += rarity * is_copied
        unshared += rarity * (1 - is_copied)
        if product > MAX_PRODUCT:
            support += math.log(product)
            product = 1.0
    out[0] = support + math.log(product)
    out[1] = doubt
    out[2] = shared
    out[3] = unshared


@kernel
def weigh(
    src: Any, tgt: Any, folds: Array, lexicon: Any, pull: float, scratch: Any, out: Array
) -> None:
    """Write the result of `Lexicon.evidence` to `out`. `lexicon` has that class's five arrays.

    `scratch` has three arrays: a zero for each stem, and a [tokens, 2] buffer for each side.
    """
    src_starts, src_stems = src
    tgt_starts, tgt_stems = tgt
    numbers, starts, entry_targets, chances, facts = lexicon
    last_token, src_matches, tgt_matches = scratch
    for pair in range(len(out)):
        fold = folds[pair]
        first = tgt_starts[pair]
        sources = src_stems[src_starts[pair] : src_starts[pair + 1]]
        targets = tgt_stems[first : tgt_starts[pair + 1]]
        src_step = 1 / len(sources)
        tgt_step = 1 / len(targets)
        # `last_token` maps a stem to its position in this pair's target. A stem that only earlier
        # targets had gives a negative position, so the array needs no clearing.
        for target in range(len(targets)):
            last_token[targets[target]] = first + target + 1
            tgt_matches[target, 0] = 0
            tgt_matches[target, 1] = 0
        for source in range(len(sources)):
            copy = last_token[sources[source]] - 1 - first
            number = numbers[sources[source]]
            src_matches[source, 0] = 0
            src_matches[source, 1] = copy >= 0
            if copy >= 0:
                tgt_matches[copy, 1] = 1
            for entry in range(starts[number], starts[number + 1]):
                target = last_token[entry_targets[entry]] - 1 - first
                if target >= 0:
                    near = _nearness(source, src_step, target, tgt_step, pull)
                    tgt_matches[target, 0] += chances[entry, fold, 0] * near * src_step
                    src_matches[source, 0] += chances[entry, fold, 1] * near * tgt_step
        _sum_up(sources, src_matches, numbers, facts[fold, 0], out[pair, 0])
        _sum_up(targets, tgt_matches, numbers, facts[fold, 1], out[pair, 1])


@kernel
def sum_shared(src: Any, tgt: Any, weights: Array, last_seen: Array, out: Array) -> None:
    """Add to `out` the weights of the stems that both sides of each pair have.

    `last_seen` starts as a zero for each stem.
    """
    src_starts, src_stems = src
    tgt_starts, tgt_stems = tgt
    for pair in range(len(out)):
        for stem in src_stems[src_starts[pair] : src_starts[pair + 1]]:
            last_seen[stem] = pair + 1
        for stem in tgt_stems[tgt_starts[pair] : tgt_starts[pair + 1]]:
            # A product keeps a branch out of this loop.
            out[pair] += weights[stem] * (last_seen[stem] == pair + 1)
