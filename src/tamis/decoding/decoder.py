"""Run the networks one piece at a time for a search, and say which pieces may come next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from tamis.common.devices import on_device
from tamis.models.attention import Lookup
from tamis.models.loss import chunks, has_softmax_kernel
from tamis.models.products import ROW_MULTIPLE, frozen_linear
from tamis.models.translator import Translator
from tamis.text.tidying import tidy
from tamis.tokens.batches import one_sentence_a_row, places_of
from tamis.tokens.tokenizer import EOS, Tokenizer

# A beam is in one of these states, which says what it may write next. Each is a row of
# `PieceRules.bans`.
ANY_TEXT, NO_END, NO_BLANK, ONLY_END = range(4)


@dataclass(frozen=True)
class PieceRules:
    """These rules say which pieces a search may write next."""

    banned: list[int]  # the pieces that are not text, other than EOS
    blank: np.ndarray  # [vocabulary], true for pieces with no visible text, such as EOS
    # These are the ids of the stand-ins, which are reserved tokens for placeholders and tags. A
    # translation may have each only as often as its source does.
    copied: Sequence[int] = ()

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> Self:
        """Return the rules for a tokenizer's vocabulary."""
        pieces = range(len(tokenizer))
        blank = [not tidy(tokenizer.decode([piece])) for piece in pieces]
        banned = [piece for piece in pieces if piece != EOS and not tokenizer.is_text(piece)]
        return cls(banned, np.array(blank), tokenizer.stand_ins)

    def without_copying(self) -> Self:
        """Return rules that simply ban the `copied` pieces, for sources that have none of them."""
        return replace(self, banned=[*self.banned, *self.copied], copied=())

    @property
    def bans(self) -> np.ndarray:
        """Return the mask to add to the log-probabilities in each state: [4, vocabulary].

        It has minus infinity for each piece that the state forbids, and 0 for the others.
        """
        bans = np.zeros((4, len(self.blank)), np.float32)
        bans[NO_END, EOS] = -np.inf
        bans[NO_BLANK, self.blank] = -np.inf
        bans[ONLY_END] = -np.inf
        bans[ONLY_END, EOS] = 0
        bans[:, self.banned] = -np.inf
        return bans


def best_pieces(logits: Tensor, bans: Tensor, kinds: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the log-probabilities and the ids of each row's best allowed pieces: [rows, count].

    `logits` is [rows, vocabulary]. `kinds`, [rows], says which row of `bans` applies to each.
    """
    if has_softmax_kernel(logits):
        from tamis.models.kernels.best_pieces import top_allowed

        return top_allowed(logits, bans, kinds, count)
    return logits.log_softmax(-1, torch.float32).add_(bans[kinds]).topk(count)


class NextPieces(NamedTuple):
    """These map pieces that may come next in one beam to their log-probabilities."""

    best: dict[int, float]  # the most probable of the allowed pieces
    asked: dict[int, float]  # the pieces that were asked for, whether or not they are allowed


class Decoder:
    """A decoder runs the networks step by step, and knows where each beam's tokens are cached.

    `slots` is the size of the key-value cache: the most tokens that all beams together can write.
    """

    def __init__(
        self,
        networks: Sequence[Translator],
        sources: list[list[int]],
        slots: int,
        rules: PieceRules,
    ) -> None:
        self._networks = networks
        self._device = networks[0].device
        self._bans = on_device(rules.bans, self._device)
        self._is_blank = on_device(rules.blank, self._device)
        source = one_sentence_a_row(sources, self._device)
        self._caches = [network.start(source, slots + ROW_MULTIPLE) for network in networks]
        self._projections = [
            network.rounded_projection or frozen_linear(network.projection())
            for network in networks
        ]
        self._source_places = on_device(places_of(sources), self._device)  # [sources, longest]
        # This has the cache slot of each token of each live beam: [beams, length].
        self._places = self._source_places.new_empty(len(sources), 0)
        self._used_slots = 0
        self._pads_rows = self._device.type == "cpu" and not networks[0].rounded_projection

    def step(
        self, owners: Tensor, history: Tensor, at_limit: Tensor, count: int
    ) -> tuple[Tensor, Tensor]:
        """Read each beam's last piece. Return the scores and ids of its best next pieces.

        `history` is [beams, length] and starts with BOS. `at_limit` is true for each beam that must
        end. The scores are log-probabilities, and both results are [beams, count].
        """
        kinds = self._kinds(history).masked_fill(at_limit, ONLY_END)
        scores, pieces = self._best_pieces(self._read(owners, history), self._padded(kinds), count)
        return scores[: len(owners)], pieces[: len(owners)]

    def step_asking(
        self, owners: Tensor, history: Tensor, count: int, asked: list[list[int]]
    ) -> Iterator[NextPieces]:
        """Read each beam's last piece. Yield its `count` best next pieces, and the `asked` ones."""
        beams = len(owners)
        logits = self._logits(self._read(owners, history), slice(None))
        kinds = self._padded(self._kinds(history))
        count = min(count, logits.shape[1])
        most = max(map(len, asked))
        table = np.array([pieces + [EOS] * (most - len(pieces)) for pieces in asked])
        of_asked = logits[:beams].gather(1, on_device(table, self._device)).float()
        scores, pieces = best_pieces(logits, self._bans, kinds, count)
        # The best piece's logit less its log-probability is what the softmax takes from all logits.
        of_asked -= (logits.gather(1, pieces[:, :1]) - scores[:, :1])[:beams]
        rows = zip(pieces.tolist(), scores.tolist(), asked, of_asked.tolist(), strict=False)
        for best, best_scores, wanted, wanted_scores in rows:
            allowed = (pair for pair in zip(best, best_scores, strict=True) if pair[1] > -np.inf)
            yield NextPieces(dict(allowed), dict(zip(wanted, wanted_scores, strict=False)))

    def keep(self, beams: Tensor) -> None:
        """Go on with these beams, in this order. A beam may be named more than once."""
        self._places = self._places[beams]

    def _kinds(self, history: Tensor) -> Tensor:
        """Return each beam's state, which is its row of the bans: [beams]."""
        last_pieces = history[:, -1]
        written = history.shape[1] - 1
        if written == 1:
            # A bare space may open a translation, but text must follow before it can end.
            return torch.where(self._is_blank[last_pieces], NO_BLANK, ANY_TEXT)
        # A translation is never empty.
        return torch.full_like(last_pieces, NO_END if written == 0 else ANY_TEXT)

    def _read(self, owners: Tensor, history: Tensor) -> list[Tensor]:
        """Run the networks on each beam's last piece, and return their states.

        Each network's states are [rows, width], and there may be more rows than beams.
        """
        first_new = self._used_slots
        self._used_slots += len(owners)
        new_slots = torch.arange(first_new, self._used_slots, device=self._device)
        self._places = torch.column_stack([self._places, new_slots])
        ids = self._padded(history[:, -1])
        past = Lookup(self._padded(self._places), first_new)
        source = Lookup(self._padded(self._source_places[owners]))
        return [
            network.step(ids, cache, past, source)
            for network, cache in zip(self._networks, self._caches, strict=True)
        ]

    def _padded(self, by_beam: Tensor) -> Tensor:
        """Repeat the last beam up to a multiple of `ROW_MULTIPLE`, if oneDNN will get the rows.

        The next step overwrites the cache slots that the copies fill.
        """
        beams = len(by_beam)
        if not self._pads_rows or beams <= ROW_MULTIPLE:
            return by_beam
        copies = by_beam[-1].expand(-beams % ROW_MULTIPLE, *by_beam.shape[1:])
        return torch.cat([by_beam, copies])

    def _best_pieces(
        self, states: list[Tensor], kinds: Tensor, count: int
    ) -> tuple[Tensor, Tensor]:
        """Return the `best_pieces` of all rows, whose logits are computed a chunk at a time."""
        embeddings = self._networks[0].embedding.weight
        count = min(count, len(embeddings))
        rounded = self._networks[0].rounded_projection
        if len(states) == 1 and rounded and rounded.for_kernel:
            from tamis.models.kernels.best_pieces import top_allowed

            return top_allowed(states[0], self._bans, kinds, count, rounded.for_kernel)
        by_chunk = [
            best_pieces(self._logits(states, chunk), self._bans, kinds[chunk], count)
            for chunk in chunks(states[0], embeddings)
        ]
        scores, pieces = zip(*by_chunk, strict=True)
        return torch.cat(scores), torch.cat(pieces)

    def _logits(self, states: list[Tensor], chunk: slice) -> Tensor:
        """Return the logits of a chunk of rows: [rows, vocabulary].

        For an ensemble, the softmax of these logits is the mean of its networks' probabilities.
        """
        by_network = [
            project(network_states[chunk])
            for project, network_states in zip(self._projections, states, strict=True)
        ]
        if len(by_network) == 1:
            return by_network[0]
        log_probabilities = [logits.log_softmax(-1, torch.float32) for logits in by_network]
        return torch.stack(log_probabilities).logsumexp(0)
