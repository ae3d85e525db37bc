"""A link joins a source stem of a pair with one of its target. An entry is a pair of stems."""

import math
from typing import Any

from tamis.common.compiling import Array, kernel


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


@kernel
def expect(
    src_starts: Array, tgt_starts: Array, entries: Array, table: Array, src: Array, tgt: Array
) -> None:
    """One E step. `table` has each entry's chance and count forward, and then backward.

    `src` and `tgt` come with each token's chance of having no partner, and are used up.
    """
    link = 0
    for pair in range(len(src_starts) - 1):
        sources = range(src_starts[pair], src_starts[pair + 1])
        targets, first = range(tgt_starts[pair], tgt_starts[pair + 1]), link
        for source in sources:
            total = src[source]
            for target in targets:
                tgt[target] += table[entries[link], 0]
                total += table[entries[link], 2]
                link += 1
            src[source] = 1 / total
        for target in targets:
            tgt[target] = 1 / tgt[target]
        link = first
        for source in sources:
            for target in targets:
                table[entries[link], 1] += table[entries[link], 0] * tgt[target]
                table[entries[link], 3] += table[entries[link], 2] * src[source]
                link += 1


@kernel
def weigh(
    given: Any, explained: Any, lift: Any, reliability: Array, scale: float, sums: Array, out: Array
) -> None:
    """Each pair's support and doubt. `sums` has room for each stem."""
    for pair in range(len(out)):
        stems = given[1][given[0][pair] : given[0][pair + 1]]
        wanted = explained[1][explained[0][pair] : explained[0][pair + 1]]
        for stem in wanted:
            sums[stem] = 0
        for stem in stems:
            for entry in range(lift[0][stem], lift[0][stem + 1]):
                sums[lift[1][entry]] += lift[2][entry]
        support, product, doubt, factor = 0.0, 1.0, 0.0, scale / max(1, len(stems))
        for stem in wanted:
            odds = sums[stem] * factor
            product, doubt = product * (1 + odds), doubt + reliability[stem] / (1 + odds)
            if product > 1e200:
                support, product = support + math.log(product), 1.0
        out[pair, 0], out[pair, 1] = support + math.log(product), doubt


@kernel
def sum_shared(src: Any, tgt: Any, weights: Array, last_seen: Array, out: Array) -> None:
    for pair in range(len(out)):
        for stem in src[1][src[0][pair] : src[0][pair + 1]]:
            last_seen[stem] = pair + 1
        for stem in tgt[1][tgt[0][pair] : tgt[0][pair + 1]]:
            out[pair] += weights[stem] * (last_seen[stem] == pair + 1)
