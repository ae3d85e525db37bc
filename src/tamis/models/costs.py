"""Work out a model's parameters, FLOPs and cache size from its shape, without building it."""

from dataclasses import dataclass

from tamis.models.settings import GptShape, Shape

FLOAT32_BYTES = 4


@dataclass(frozen=True)
class Costs:
    """These are the size of a model, and the work and memory that it needs to generate a token."""

    parameters: int
    flops: int  # in matrix products, to write one more token once the cache is full
    cache_bytes: int  # of the full key-value cache, for one sequence in float32


def gpt_costs(shape: GptShape, vocab_size: int) -> Costs:
    """Return the costs of a GPT whose context is full."""
    width = shape.width
    head = width // shape.heads
    # These are for one layer. `cached` is the floats that it caches for a token, and `per_key` is
    # the multiplications with which a query attends to one key.
    if shape.attention == "latent":
        cached = shape.latent + shape.rotary_width
        per_key = shape.heads * (cached + shape.latent)
        expansion = shape.latent * shape.heads * (2 * head - shape.rotary_width)
        norms = 4 * width + 2 * shape.latent
    else:
        cached = 2 * shape.key_heads * head
        per_key = 2 * width
        expansion = 0
        norms = 4 * width
    matrices = width * (2 * width + cached + 2 * shape.feed_forward) + expansion
    biases = 3 * width + cached + shape.feed_forward if shape.bias else 0

    embeddings = width * vocab_size
    if shape.positions == "learned":
        embeddings += width * shape.context
    last_norm = 2 * width

    if shape.window:
        visible_tokens = min(shape.context, shape.window)
        # A window's oldest token is forgotten as soon as the newest is written.
        cached_tokens = min(shape.context, shape.window - 1)
    else:
        visible_tokens = cached_tokens = shape.context
    return Costs(
        parameters=shape.layers * (matrices + biases + norms) + embeddings + last_norm,
        flops=2 * (shape.layers * (matrices + visible_tokens * per_key) + width * vocab_size),
        cache_bytes=FLOAT32_BYTES * shape.layers * cached * cached_tokens,
    )


def translator_costs(shape: Shape, vocab_size: int, length: int) -> Costs:
    """Return the costs of a translator, for a source and a target of `length` tokens each.

    The FLOPs do not include encoding the source.
    """
    width = shape.width
    attention = 4 * width**2
    feed_forward = 2 * width * shape.feed_forward
    norm = 2 * width
    encoder = shape.encoder_layers * (attention + feed_forward + 2 * norm)
    decoder = shape.decoder_layers * (2 * attention + feed_forward + 3 * norm)
    last_norms = 2 * norm if shape.design.pre_norm else 0
    embeddings = width * vocab_size

    # A layer caches the keys and values of the source and of the target.
    cached = 4 * width * length
    # In cross-attention, a step projects only its query and its output.
    multiplications = attention + 2 * width**2 + feed_forward + cached
    return Costs(
        parameters=encoder + decoder + embeddings + last_norms,
        flops=2 * (shape.decoder_layers * multiplications + embeddings),
        cache_bytes=FLOAT32_BYTES * shape.decoder_layers * cached,
    )
