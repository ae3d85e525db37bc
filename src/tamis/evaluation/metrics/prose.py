"""These scores show how much of BLEU and chrF is earned by translating, and not by copying.

Spans (whatever is not prose, such as placeholders and tags) are only copied, yet each counts as
several correct words. The *prose* scores leave the spans out of the translations and the
references. The *copy* scores are what the untranslated source would get.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from tamis.evaluation.metric import Floats, Metric, Outputs, Standing
from tamis.evaluation.metrics.bleu import BLEU, bleu_tokenizer
from tamis.evaluation.metrics.chrf import CHRF
from tamis.text.finding import without_spans
from tamis.text.languages import UNKNOWN_LANGUAGE
from tamis.text.scripts import alphabet_of

# If more than this share of the references' characters are in spans, systems are compared by their
# prose scores.
MAX_SPAN_SHARE = 0.05


def span_share(references: Sequence[str]) -> float:
    """Return the share of the references' characters, spaces aside, that are in spans."""
    all_characters = _count_visible_characters(references)
    prose_characters = _count_visible_characters(_prose_of(references))
    return 1 - prose_characters / all_characters if all_characters else 0.0


def has_many_spans(references: Sequence[str]) -> bool:
    """Say whether so much of the references is in spans that the prose scores should decide."""
    return span_share(references) > MAX_SPAN_SHARE


def _count_visible_characters(lines: Sequence[str]) -> int:
    return len("".join(" ".join(lines).split()))


def _prose_of(lines: Sequence[str], language: str = UNKNOWN_LANGUAGE) -> list[str]:
    """Return the lines without their spans, among which are words in a foreign script."""
    alphabet = alphabet_of(language)
    return [without_spans(line, alphabet) for line in lines]


def _as_prose(outputs: Outputs) -> Outputs:
    """Return the outputs with the spans taken out of the translations and all references."""
    tokenizer = outputs.bleu_tokenizer
    if tokenizer == "auto":
        # The tokenizer is chosen before the spans are removed, so that it is the same as in the
        # signature of the ordinary BLEU.
        tokenizer = bleu_tokenizer(outputs.language, outputs.references)
    return replace(
        outputs,
        translations=_prose_of(outputs.translations, outputs.language),
        references=_prose_of(outputs.references, outputs.language),
        more_references=[_prose_of(lines, outputs.language) for lines in outputs.more_references],
        bleu_tokenizer=tokenizer,
    )


def _as_copies(outputs: Outputs) -> Outputs:
    """Return the outputs of a system that only copies its sources."""
    return replace(outputs, translations=outputs.sources)


def _variant(
    metric: Metric, name: str, change: Callable[[Outputs], Outputs], rank: int, standing: Standing
) -> Metric:
    """Return a copy of `metric` that applies `change` to the outputs before it scores them."""

    def count(outputs: Outputs) -> Floats | None:
        return metric.count(change(outputs))

    return replace(
        metric,
        key=f"{name}.{metric.key}",
        label=f"{name} {metric.label}",
        rank=rank,
        count=count,
        signature=None,
        standing=standing,
    )


PROSE_BLEU = _variant(BLEU, "prose", _as_prose, rank=1, standing="with spans")
PROSE_CHRF = _variant(CHRF, "prose", _as_prose, rank=2, standing="with spans")
# These scores do not depend on the model. They are inside a tuple so that `all_metrics` does not
# find them, and does not offer them for comparing models.
COPY_SCORES = (
    _variant(BLEU, "copy", _as_copies, rank=BLEU.rank, standing="minor"),
    _variant(CHRF, "copy", _as_copies, rank=CHRF.rank, standing="minor"),
)
