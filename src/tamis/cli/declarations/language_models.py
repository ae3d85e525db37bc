"""The commands that use a language model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tamis.cli.declarations.options import AsJson

ModelName = Annotated[
    str,
    Option(
        metavar="NAME|DIR",
        help="One of the project's models (ngram, neural_ngram, gpt or mixture), a model's "
        "folder, or its name on the Hugging Face Hub.",
    ),
]
TextFile = Annotated[
    Path, Argument(metavar="FILE", help="A file of UTF-8 text, or - for standard input.")
]


def generate(
    prompt: Annotated[
        str, Argument(metavar="PROMPT", help="The text for the model to continue.")
    ] = "",
    model: ModelName = "gpt",
    greedy: Annotated[
        bool, Option("--greedy", help="Always take the likeliest token instead of sampling.")
    ] = False,
    temperature: Annotated[
        float | None,
        Option(
            min=0,
            metavar="T",
            help="The sampling temperature. A higher one gives more varied text.",
        ),
    ] = None,
    top_k: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Sample only from this many of the likeliest tokens."),
    ] = None,
    top_p: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            metavar="P",
            help="Sample only from the likeliest tokens that add up to this probability.",
        ),
    ] = None,
    max_tokens: Annotated[
        int | None, Option(min=1, metavar="N", help="Stop after this many tokens.")
    ] = None,
    seed: Annotated[
        int | None,
        Option(min=0, metavar="N", help="The random seed, which makes the text repeatable."),
    ] = None,
) -> None:
    """Write text with a language model.

    The defaults for sampling are in the section lm.generate of params.yaml.
    """
    from tamis.cli.language import write_text

    write_text(
        model,
        prompt,
        seed,
        temperature=0.0 if greedy else temperature,
        top_k=top_k,
        top_p=top_p,
        max_tokens=max_tokens,
    )


def perplexity(
    file: TextFile,
    model: ModelName = "gpt",
    lines: Annotated[bool, Option("--lines", help="Score each line on its own.")] = False,
    stride: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="The number of tokens by which a GPT's context window moves along a long text.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure how well a language model predicts a text.

    It prints the cross-entropy in nats per token, the perplexity, and the bits per byte.
    """
    from tamis.cli.language import print_perplexity

    print_perplexity(model, file, lines, stride, as_json)


def tokens(file: TextFile, model: ModelName = "ngram", as_json: AsJson = False) -> None:
    """Count a text's words and tokens, and list its commonest words."""
    from tamis.cli.language import print_tokens

    print_tokens(model, file, as_json)


def estimate(
    preset: Annotated[
        str | None,
        Argument(
            metavar="PRESET",
            help="The name of a model size in params.yaml. The default is the one in use.",
        ),
    ] = None,
    translation: Annotated[
        bool, Option("--translation", help="Estimate a translation model instead of a GPT.")
    ] = False,
    vocab_size: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="The size of the vocabulary. The default is that of the project's tokenizer, or "
            "else 32,000.",
        ),
    ] = None,
    context: Annotated[
        int | None,
        Option(
            min=2,
            metavar="N",
            help="The length of a sequence in tokens. The default is the GPT's context, or 30 "
            "for translation.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Count a model's parameters, FLOPs and cache size, without training it.

    For a GPT, it gives them for each kind of attention.
    """
    from tamis.cli.estimate import print_estimate

    print_estimate(preset, translation, vocab_size, context, as_json)
