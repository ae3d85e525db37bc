"""Run a model on a held-out set, to get its translations and the references' likelihoods."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from tamis.decoding.settings import GREEDY, SearchSettings
from tamis.evaluation.metric import Outputs
from tamis.translation.inference.stand_ins import prepared_pair, with_known_count
from tamis.translation.inference.translator import translate_lines, translate_with_progress
from tamis.translation.model import ModelFacts, Request, TranslationModel

if TYPE_CHECKING:  # training scores its checkpoints with this module, and does not load Polars
    import polars as pl

    from tamis.corpus.origins import Origins


@dataclass(frozen=True)
class TextPairs:
    """These are a table's pairs as plain text, such as a test set, with a list for each column."""

    sources: list[str]
    references: list[str]
    domains: list[str | None]
    form_counts: list[float | None]  # as in a `Request`

    @classmethod
    def of_texts(cls, sources: Sequence[str], references: Sequence[str]) -> Self:
        """Return a set whose pairs have no domains and no plural forms."""
        return cls(list(sources), list(references), [None] * len(sources), [None] * len(sources))

    def take(self, rows: Sequence[int]) -> Self:
        """Return the set with only these pairs, in this order."""
        return type(self)(
            sources=[self.sources[row] for row in rows],
            references=[self.references[row] for row in rows],
            domains=[self.domains[row] for row in rows],
            form_counts=[self.form_counts[row] for row in rows],
        )

    def requests(self, facts: ModelFacts, search: SearchSettings) -> list[Request]:
        """Return a request for each source. A domain that the model does not know is left out."""
        rows = zip(self.sources, self.domains, self.form_counts, strict=True)
        return [
            Request(source, search, facts.known_domain(domain), count)
            for source, domain, count in rows
        ]


def translate_set(
    model: TranslationModel, pairs: TextPairs, search: SearchSettings, is_quiet: bool = False
) -> Outputs:
    """Return the model's translations of a set, as a user would get them, for the metrics."""
    translate = translate_lines if is_quiet else translate_with_progress
    translations = translate(model, pairs.requests(model.facts, search))
    return Outputs(
        pairs.sources,
        pairs.references,
        [translation.text for translation in translations],
        model.facts.tgt,
        source_language=model.facts.src,
    )


def with_likelihood(outputs: Outputs, model: TranslationModel, pairs: TextPairs) -> Outputs:
    """Return the outputs with each reference's negative log-likelihood in bits and its tokens.

    If the model has stand-ins (reserved tokens for placeholders and tags), the pairs are first
    prepared as its training pairs were.
    """
    requests = []
    targets = []
    # Scoring searches for nothing, so any search settings will do.
    for request, reference in zip(
        pairs.requests(model.facts, GREEDY), pairs.references, strict=True
    ):
        source = request.text
        if model.vocabulary.stand_ins:
            source, reference = prepared_pair(source, reference, model.vocabulary)
        shown = with_known_count(source, request.form_count, model.facts)
        requests.append(replace(request, text=shown))
        targets.append(reference)
    likelihoods = model.score(requests, targets)
    return replace(
        outputs,
        bits=[likelihood.nats / math.log(2) for likelihood in likelihoods],
        tokens=[likelihood.tokens for likelihood in likelihoods],
    )


def text_pairs(pairs: "pl.DataFrame", origins: "Origins") -> TextPairs:
    """Return the text of a corpus table, with the domain and plural form of each pair."""
    from tamis.corpus.tables import further_counts

    return TextPairs(
        pairs["src"].to_list(),
        pairs["tgt"].to_list(),
        origins.domains_of(pairs),
        further_counts(pairs).to_list(),
    )
