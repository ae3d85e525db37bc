"""Lines of text in, lines of text out."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import torch

from tamis.common.devices import choose_precision, computing_in, memory_advice
from tamis.common.text import UNSPACED, base_language, tidy
from tamis.common.threads import map_batches, workers_on
from tamis.decoding.beam import Hypothesis, PieceRules, beam_search
from tamis.decoding.settings import SearchSettings
from tamis.models.dispatch import forms_for
from tamis.models.products import with_lowered_weights
from tamis.models.translator import Translator
from tamis.tokens.tokenizer import Tokenizer
from tamis.translation.folder import TrainedModel

# Source tokens times beams in one batch. A small model gets more, up to the same size of cache.
BATCH_TOKENS = {"cpu": 8_000, "cuda": 100_000, "mps": 20_000}
MAX_BATCH_FACTOR, FULL_SIZE = 4, 512 * 6
GPU_MEMORY_SHARE = 0.25
# Less is not worth a thread of its own.
MIN_SHARED_SENTENCES = 8
# A translation may run to twice its usual length and a little more. Only a loop gets that far.
LENGTH_FACTOR = 2
LENGTH_MARGIN = 10


@dataclass(frozen=True)
class Translation:
    text: str
    parts: int  # over 1 if the line was too long to translate whole
    reached_limit: bool  # the model was stopped before it had ended


def batch_size(longest: int, settings: SearchSettings, network: Translator) -> int:
    shape, device = network.shape, network.device
    factor = FULL_SIZE // (shape.width * shape.decoder_layers)
    tokens = BATCH_TOKENS[device.type] * min(max(factor, 1), MAX_BATCH_FACTOR)
    if device.type == "cuda":
        # Keys and values in float32, for each layer and for two copies that attention gathers.
        each = LENGTH_FACTOR * 2 * 4 * shape.width * (shape.decoder_layers + 2)
        room = GPU_MEMORY_SHARE * torch.cuda.get_device_properties(device).total_memory
        tokens = min(tokens, int(room / each))
    return max(1, tokens // settings.beam // (longest + LENGTH_MARGIN))


class LineTranslator:
    def __init__(self, model: TrainedModel, settings: SearchSettings) -> None:
        self.model = model
        self._settings = settings
        self._precision = choose_precision(settings.precision, model.network.device)
        self._network = with_lowered_weights(model.network, self._precision)
        self._rules = PieceRules.of(model.tokenizer)
        self._joiner = "" if base_language(model.config.tgt) in UNSPACED else " "

    def translate(
        self,
        lines: Sequence[str],
        domains: Sequence[str | None] = (),
        advance: Callable[[int], None] = lambda _: None,
    ) -> list[Translation]:
        """One translation for each line. `advance` hears how many more lines are done."""
        tokenizer = self.model.tokenizer
        parts_by_line = self._parts([tidy(line) for line in lines])
        tagged = zip_longest(parts_by_line, domains)
        sources = [tokenizer.tag(source, domain) for parts, domain in tagged for source in parts]
        outputs = self.search(sources, advance, len(lines))
        translations = []
        first = 0
        for parts in parts_by_line:
            places = range(first, first + len(parts))
            first += len(parts)
            text = self._joiner.join(tidy(tokenizer.decode(outputs[part])) for part in places)
            reached_limit = any(len(outputs[part]) == self._limit(sources[part]) for part in places)
            translations.append(Translation(text, len(parts), reached_limit))
        return translations

    def search(
        self,
        sources: list[list[int]],
        advance: Callable[[int], None] = lambda _: None,
        units: int = 0,
    ) -> list[list[int]]:
        """The ids of each source's translation, found once. `advance` hears of `units` in all."""

        @memory_advice("Use a narrower beam, or another device.")
        def search_batch(batch: list[int]) -> list[Hypothesis]:
            given = [sources[part] for part in batch]
            limits = list(map(self._limit, given))
            with forms_for(tokens), computing_in(self._network.device, self._precision):
                return beam_search(self._network, given, limits, self._settings, self._rules)

        asked, sources = sources, list(map(list, dict.fromkeys(map(tuple, sources))))
        outputs: dict[tuple[int, ...], list[int]] = {}
        tokens = sum(map(len, sources))
        batches, reported = list(self._batches(sources)), 0
        searches = map_batches(search_batch, batches, self.model.network.device)
        for batch, hypotheses in zip(batches, searches, strict=True):
            outputs |= {tuple(sources[n]): h.ids for n, h in zip(batch, hypotheses, strict=True)}
            done = units * len(outputs) // len(sources)
            advance(done - reported)
            reported = done
        return [outputs[tuple(source)] for source in asked]

    def _parts(self, lines: list[str]) -> list[list[list[int]]]:
        tokenizer, max_tokens = self.model.tokenizer, self.model.config.max_source_tokens
        parts_by_line: list[list[list[int]]] = []
        for line, ids in zip(lines, tokenizer.encode(lines), strict=True):
            if len(ids) > max_tokens:
                parts_by_line.append(tokenizer.encode(split_to_fit(line, tokenizer, max_tokens)))
            else:
                parts_by_line.append([ids] if line else [])
        return parts_by_line

    def _limit(self, source: list[int]) -> int:
        usual = len(source) * max(1.0, self.model.config.target_tokens_per_source_token)
        return math.ceil(LENGTH_FACTOR * usual) + LENGTH_MARGIN

    def _batches(self, sources: list[list[int]]) -> Iterator[list[int]]:
        """Longest first, so that a lack of memory shows at once."""
        order = sorted(range(len(sources)), key=lambda part: -len(sources[part]))
        start, workers = 0, workers_on(self.model.network.device)
        while start < len(order):
            size = batch_size(len(sources[order[start]]), self._settings, self.model.network)
            size = min(size, max(MIN_SHARED_SENTENCES, -(-len(order) // workers)))
            yield order[start : start + size]
            start += size


SENTENCE_END = re.compile(r"(?<=[.!?…؟।]) |(?<=[.!?…][\"'”»)]) |(?<=[。！？])(?![”」』）])")
# Where to cut a sentence that is still too long, from best to worst.
WEAKER_BREAKS = (re.compile(r"[,;:] |[，；：、]"), re.compile(" "), re.compile("."))


def split_to_fit(line: str, tokenizer: Tokenizer, max_tokens: int) -> list[str]:
    """The line's sentences, each cut further until it fits. No character is left out."""
    sentences = filter(None, map(str.strip, SENTENCE_END.split(line)))
    return [part for sentence in sentences for part in _halve(sentence, tokenizer, max_tokens)]


def _halve(text: str, tokenizer: Tokenizer, max_tokens: int) -> list[str]:
    if len(text) == 1 or len(tokenizer.encode([text])[0]) <= max_tokens:
        return [text]
    # Only the middle half is searched, which keeps the parts even and the recursion shallow.
    low, high = len(text) // 4, max(1, 3 * len(text) // 4)
    by_kind = ([found.end() for found in kind.finditer(text, low, high)] for kind in WEAKER_BREAKS)
    cuts = next(filter(None, by_kind))
    cut = min(cuts, key=lambda cut: abs(2 * cut - len(text)))
    halves = (text[:cut].strip(), text[cut:].strip())
    return [part for half in halves for part in _halve(half, tokenizer, max_tokens)]
