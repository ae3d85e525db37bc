"""What a model costs, from its shape alone."""

from dataclasses import dataclass

from tamis.models.settings import GptShape, Shape

FLOAT32_BYTES = 4


@dataclass(frozen=True)
class Costs:
    parameters: int
    flops: int  # in matrix products, to write one more token once the cache is full
    cache_bytes: int  # of that full cache, for one sequence in float32


def gpt_costs(shape: GptShape, vocab_size: int) -> Costs:
    width, head = shape.width, shape.width // shape.heads
    seen = min(shape.context, shape.window or shape.context)
    if shape.attention == "latent":
        cached = shape.latent + shape.rotary_width
        inner = shape.latent * shape.heads * (2 * head - shape.rotary_width)
        norms, mixing = 2 * shape.latent, shape.heads * (cached + shape.latent)
    else:
        cached, inner, norms, mixing = 2 * shape.key_heads * head, 0, 0, 2 * width
    matrices = width * (2 * width + cached + 2 * shape.feed_forward) + inner
    biases = shape.bias * (3 * width + cached + shape.feed_forward)
    tables = width * (vocab_size + shape.context * (shape.positions == "learned"))
    # With a window, its oldest token is forgotten as soon as the newest is written.
    kept = min(shape.context, (shape.window or shape.context + 1) - 1)
    return Costs(
        shape.layers * (matrices + biases + norms + 4 * width) + tables + 2 * width,
        2 * (shape.layers * (matrices + seen * mixing) + width * vocab_size),
        FLOAT32_BYTES * shape.layers * cached * kept,
    )


def translator_costs(shape: Shape, vocab_size: int, length: int) -> Costs:
    """For a source and a target of this length. Encoding the source is not in the FLOPs."""
    width = shape.width
    shared = 4 * width**2 + 2 * width * shape.feed_forward
    encoder = shape.encoder_layers * (shared + 4 * width)
    decoder = shape.decoder_layers * (shared + 4 * width**2 + 6 * width)
    step = shape.decoder_layers * (shared + 2 * width**2 + 4 * width * length)
    return Costs(
        encoder + decoder + width * (vocab_size + 4 * shape.design.pre_norm),
        2 * (step + width * vocab_size),
        FLOAT32_BYTES * shape.decoder_layers * 4 * width * length,
    )
