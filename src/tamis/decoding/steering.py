"""Run a beam search whose translations must have given phrases, such as a glossary's terms.

A hypothesis that has written a phrase has paid for it, and would lose to those that put it off. So
hypotheses compete only within a *bank*, whose members have all got equally far with the phrases.
The beam is shared among the banks, as in Post and Vilar's dynamic beam allocation (2018).

A phrase that the model finds improbable upsets it, and it then tends to drop the rest of the
sentence. So the search also rewards the pieces of a *guide*, which is the unsteered translation.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise, zip_longest
from typing import NamedTuple

import numpy as np
import torch

from tamis.common.devices import on_device
from tamis.decoding.beam import Hypothesis
from tamis.decoding.decoder import Decoder, NextPieces, PieceRules
from tamis.decoding.settings import SearchSettings
from tamis.models.translator import Translator
from tamis.tokens.tokenizer import BOS, EOS

# The banks of a sentence together hold this many times as many hypotheses as an ordinary beam.
BEAM_FACTOR = 2
# If the settings have no `max_gap`, this one ends the search.
WIDEST_GAP = 20.0
# The gap is this many times as wide before a phrase, whose right article the model may not expect.
PENDING_GAP_FACTOR = 2


class Spelling(NamedTuple):
    """A spelling is one way to write a phrase in pieces."""

    ids: tuple[int, ...]
    # This is true if it starts with a letter and no space, as after an apostrophe. It must then not
    # follow a letter.
    is_attached: bool = False
    ends_a_word: bool = False  # if so, no letter may follow it without a space
    is_first: bool = False  # it starts with a capital, and may only start the translation


# A phrase is the spellings of which any one will do.
Phrase = tuple[Spelling, ...]


class WordEdges(NamedTuple):
    """These say for each piece whether its first and its last character is a letter or a digit."""

    starts: np.ndarray  # [vocabulary]
    ends: np.ndarray  # [vocabulary]
    spaced: np.ndarray  # [vocabulary], true for a piece that starts with a space


class Goal(NamedTuple):
    """This is what the search for one source is steered to."""

    phrases: Sequence[Phrase]
    guide: Sequence[int]  # the pieces of the unsteered translation
    limit: int  # the most pieces that a translation may have


class _Beam(NamedTuple):
    """A beam is one unfinished hypothesis."""

    log_probability: float
    reward: float  # for the pieces of the guide
    parent: int  # its row in the step before
    history: tuple[int, ...]  # BOS and the pieces so far
    pending: tuple[Phrase, ...]  # the phrases that it has not begun
    forced: tuple[int, ...] = ()  # the rest of the phrase that it is writing
    ends_a_word: bool = False  # of that phrase, or of the one that it has just written
    word_reward: float = 0.0  # the part of `reward` that it has earned since its last space

    @property
    def score(self) -> float:
        return self.log_probability + self.reward

    def asked_pieces(self) -> list[int]:
        """Return the pieces whose scores it needs, even if they are not among its best."""
        if self.forced:
            return [self.forced[0]]
        return [EOS, *(spelling.ids[0] for phrase in self.pending for spelling in phrase)]

    def with_piece(self, piece: int, log_probability: float) -> "_Beam":
        return self._replace(
            log_probability=self.log_probability + log_probability, history=(*self.history, piece)
        )


def _joining_signs(guide: Sequence[int], edges: WordEdges) -> set[int]:
    """Return the signs that the guide always joins to a word, as an apostrophe after an article."""
    pairs = list(pairwise(guide))
    joined = {piece for piece, after in pairs if edges.starts[after] and not edges.ends[piece]}
    return joined - {piece for piece, after in pairs if not edges.starts[after]}


class _Sentence:
    """This is the search for one source: its live beams, and its finished translations."""

    def __init__(self, goal: Goal, settings: SearchSettings, edges: WordEdges, wanted: int) -> None:
        self.beams = [_Beam(0.0, 0.0, 0, (BOS,), tuple(goal.phrases))]
        self.finished: list[Hypothesis] = []  # the best first
        self._limit = goal.limit
        self._guide = Counter(goal.guide)
        self._joining_signs = _joining_signs(goal.guide, edges)
        self._spellings_by_end: dict[int, list[tuple[int, ...]]] = defaultdict(list)
        for spelling in chain.from_iterable(goal.phrases):
            self._spellings_by_end[spelling.ids[-1]].append(spelling.ids)
        self._settings = settings
        self._edges = edges
        self._wanted = wanted

    def advance(self, scores: Iterable[tuple[int, NextPieces]]) -> None:
        """Add a piece to the beams. `scores` has each one's row in the step and next pieces."""
        extensions = [
            extension
            for beam, (row, pieces) in zip(self.beams, scores, strict=True)
            for extension in self._extensions(beam._replace(parent=row), pieces)
        ]
        banks: dict[tuple[int, int], list[_Beam]] = defaultdict(list)
        for beam in sorted(extensions, key=lambda beam: -beam.score):
            if beam.history[-1] == EOS:
                self._finish(beam, beam.history[1:-1])
            else:
                banks[len(beam.pending), len(beam.forced)].append(beam)
        self.beams = self._best_of([bank for _, bank in sorted(banks.items())])
        if self.beams and len(self.beams[0].history) > self._limit:
            if not self.finished:
                self._finish(self.beams[0], self.beams[0].history[1:])
            self.beams = []

    def _extensions(self, beam: _Beam, pieces: NextPieces) -> Iterator[_Beam]:
        """Yield the ways to add a piece to a beam."""
        if beam.forced:
            piece, *rest = beam.forced
            yield beam.with_piece(piece, pieces.asked[piece])._replace(forced=tuple(rest))
            return
        if not beam.pending and len(beam.history) > 1:
            yield beam.with_piece(EOS, pieces.asked[EOS])
        yield from self._free_extensions(beam, pieces.best)
        yield from self._phrase_starts(beam, pieces.asked)

    def _free_extensions(self, beam: _Beam, best: dict[int, float]) -> Iterator[_Beam]:
        """Yield the beam with each of the model's best pieces.

        None may complete a phrase, since it would then be written a second time.
        """
        for piece, log_probability in best.items():
            if piece == EOS or (beam.ends_a_word and self._edges.starts[piece]):
                continue
            history = (*beam.history, piece)
            if any(history[-len(ids) :] == ids for ids in self._spellings_by_end[piece]):
                continue
            is_of_guide = history.count(piece) <= self._guide[piece]
            reward = self._settings.piece_reward if is_of_guide else 0.0
            yield _Beam(
                beam.log_probability + log_probability,
                beam.reward + reward,
                beam.parent,
                history,
                beam.pending,
                word_reward=reward + (0.0 if self._edges.spaced[piece] else beam.word_reward),
            )

    def _phrase_starts(self, beam: _Beam, scores: dict[int, float]) -> Iterator[_Beam]:
        """Yield the beam with the first piece of each spelling that may come next.

        The word before a phrase loses its reward, since it may have to change to agree with it.
        """
        beam = beam._replace(reward=beam.reward - beam.word_reward, word_reward=0.0)
        follows_a_letter = self._edges.ends[beam.history[-1]]
        must_attach = beam.history[-1] in self._joining_signs
        for phrase in dict.fromkeys(beam.pending):
            index = beam.pending.index(phrase)
            pending = beam.pending[:index] + beam.pending[index + 1 :]
            for ids, is_attached, ends_a_word, is_first in phrase:
                if (is_attached and follows_a_letter) or (is_first and len(beam.history) > 1):
                    continue
                if must_attach and self._edges.spaced[ids[0]]:
                    continue
                started = beam.with_piece(ids[0], scores[ids[0]])
                yield started._replace(pending=pending, forced=ids[1:], ends_a_word=ends_a_word)

    def _finish(self, beam: _Beam, ids: tuple[int, ...]) -> None:
        self.finished.append(Hypothesis(list(ids), beam.score, beam.log_probability))
        self.finished.sort(key=lambda hypothesis: -hypothesis.score)
        del self.finished[self._wanted :]

    def _best_of(self, banks: list[list[_Beam]]) -> list[_Beam]:
        """Return each bank's best beam, then each one's second best, and so on while there is room.

        A beam is dropped if it is far behind its own bank, or behind the finished translations.
        """
        gap = self._settings.max_gap or WIDEST_GAP
        to_beat = self.finished[-1].score if len(self.finished) == self._wanted else -math.inf
        kept = []
        for bank in banks:
            factor = PENDING_GAP_FACTOR if bank[0].pending else 1
            floor = max(to_beat - gap, bank[0].score - factor * gap)
            kept.append([beam for beam in bank[: self._settings.beam] if beam.score > floor])
        in_turn = [beam for beams in zip_longest(*kept) for beam in beams if beam]
        return in_turn[: BEAM_FACTOR * self._settings.beam]


@torch.inference_mode()
def steered_search(
    networks: Sequence[Translator],
    sources: list[list[int]],
    goals: Sequence[Goal],
    settings: SearchSettings,
    rules: PieceRules,
    edges: WordEdges,
    wanted: int = 1,
) -> list[list[Hypothesis]]:
    """Return up to `wanted` translations of each source that have all its phrases, best first.

    A translation lacks a phrase only if it has reached its limit. `rules` must ban the stand-ins,
    which are written as phrases.
    """
    slots = BEAM_FACTOR * settings.beam * sum(goal.limit + 1 for goal in goals)
    device = networks[0].device
    decoder = Decoder(networks, sources, slots, rules)
    sentences = [_Sentence(goal, settings, edges, wanted) for goal in goals]
    while beams := [beam for sentence in sentences for beam in sentence.beams]:
        beam_counts = [len(sentence.beams) for sentence in sentences]
        owners = on_device(np.repeat(np.arange(len(sources)), beam_counts), device)
        history = on_device(np.array([beam.history for beam in beams]), device)
        asked = [beam.asked_pieces() for beam in beams]
        scores = enumerate(decoder.step_asking(owners, history, settings.beam + 1, asked))
        for sentence in sentences:
            if sentence.beams:
                sentence.advance(islice(scores, len(sentence.beams)))
        parents = [beam.parent for sentence in sentences for beam in sentence.beams]
        decoder.keep(on_device(np.array(parents, np.int64), device))
    return [sentence.finished for sentence in sentences]
