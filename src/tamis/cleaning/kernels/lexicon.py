"""A link joins a source stem of a pair with one of its target. An entry is a pair of stems."""

import math
from typing import Any

from tamis.common.compiling import Array, helper, kernel

MIN_NEARNESS = 0.2


@kernel
def number_entries(
    src: Any, tgt: Any, by_stem: Array, pair_of: Array, first_links: Array, latest: Array, out: Any
) -> int:
    """Give each link its entry, and each entry its two stems. Return the count of entries.

    `by_stem` sorts the source tokens. `latest` starts as -1 for each stem.
    """
    (src_starts, src_stems), (tgt_starts, tgt_stems), (entries, sources, targets) = src, tgt, out
    count = 0
    for token in by_stem:
        pair, stem = pair_of[token], src_stems[token]
        first, length = tgt_starts[pair], tgt_starts[pair + 1] - tgt_starts[pair]
        link = first_links[pair] + (token - src_starts[pair]) * length
        for place in range(length):
            partner = tgt_stems[first + place]
            if latest[partner] < 0 or sources[latest[partner]] != stem:
                latest[partner], sources[count], targets[count] = count, stem, partner
                count += 1
            entries[link + place] = latest[partner]
    return count


@helper
def _nearness(source: int, source_step: float, target: int, target_step: float, pull: float) -> Any:
    """About 1 on average, and more for two words at the same place in their sentences."""
    distance = abs((source + 0.5) * source_step - (target + 0.5) * target_step)
    return max(1 + pull * (1 / 3 - distance), MIN_NEARNESS)


@kernel
def expect(
    starts: Any, entries: Array, table: Array, tokens: Any, weights: Array, pull: float
) -> None:
    """One E step. `table` has each entry's chance forward and backward, and then its counts.

    `tokens` has each token's chance of having no partner, and is used up.
    """
    (src_starts, tgt_starts), link = starts, 0
    for pair in range(len(weights)):
        src = tokens[0][src_starts[pair] : src_starts[pair + 1]]
        tgt = tokens[1][tgt_starts[pair] : tgt_starts[pair + 1]]
        src_step, tgt_step, first = 1 / len(src), 1 / len(tgt), link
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
        link = first
        for source in range(len(src)):
            for target in range(len(tgt)):
                entry, near = entries[link], _nearness(source, src_step, target, tgt_step, pull)
                table[entry, 2] += table[entry, 0] * near * tgt[target]
                table[entry, 3] += table[entry, 1] * near * src[source]
                link += 1


@helper
def _sum_up(stems: Array, found: Array, numbers: Array, facts: Array, out: Array) -> None:
    """`found` has how well the other side explains each token, and whether it has it too."""
    support, product, doubt, shared, unshared = 0.0, 1.0, 0.0, 0.0, 0.0
    for token in range(len(stems)):
        number, is_copied = numbers[stems[token]], found[token, 1]
        odds, rarity = 1 + found[token, 0] * facts[number, 0], facts[number, 2]
        product, doubt = product * odds, doubt + facts[number, 1] * (1 - is_copied) / odds
        shared, unshared = shared + rarity * is_copied, unshared + rarity * (1 - is_copied)
        if product > 1e200:
            support, product = support + math.log(product), 1.0
    out[0], out[1], out[2], out[3] = support + math.log(product), doubt, shared, unshared


@kernel
def weigh(
    src: Any, tgt: Any, folds: Array, lexicon: Any, pull: float, room: Any, out: Array
) -> None:
    """`room` has a zero for each stem, and two numbers for each token of a side."""
    (numbers, starts, targets, chances, facts), (last_token, of_src, of_tgt) = lexicon, room
    for pair in range(len(out)):
        first, fold = tgt[0][pair], folds[pair]
        sources, wanted = src[1][src[0][pair] : src[0][pair + 1]], tgt[1][first : tgt[0][pair + 1]]
        src_step, tgt_step = 1 / len(sources), 1 / len(wanted)
        for target in range(len(wanted)):
            last_token[wanted[target]] = first + target + 1
            of_tgt[target, 0] = of_tgt[target, 1] = 0
        for source in range(len(sources)):
            twin, number = last_token[sources[source]] - 1 - first, numbers[sources[source]]
            of_src[source, 0], of_src[source, 1] = 0, twin >= 0
            if twin >= 0:
                of_tgt[twin, 1] = 1
            for entry in range(starts[number], starts[number + 1]):
                target = last_token[targets[entry]] - 1 - first
                if target >= 0:
                    near = _nearness(source, src_step, target, tgt_step, pull)
                    of_tgt[target, 0] += chances[entry, fold, 0] * near * src_step
                    of_src[source, 0] += chances[entry, fold, 1] * near * tgt_step
        _sum_up(sources, of_src, numbers, facts[fold, 0], out[pair, 0])
        _sum_up(wanted, of_tgt, numbers, facts[fold, 1], out[pair, 1])


@kernel
def sum_shared(src: Any, tgt: Any, weights: Array, last_seen: Array, out: Array) -> None:
    for pair in range(len(out)):
        for stem in src[1][src[0][pair] : src[0][pair + 1]]:
            last_seen[stem] = pair + 1
        for stem in tgt[1][tgt[0][pair] : tgt[0][pair + 1]]:
            out[pair] += weights[stem] * (last_seen[stem] == pair + 1)
