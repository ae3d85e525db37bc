"""The commands that use a trained translation model."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from tamis.cli.declarations.options import PageFile
from tamis.decoding.settings import MAX_BEAM
from tamis.errors import UserError
from tamis.pipeline import layout

FINAL_MODEL = str(layout.FINAL)


def translate(
    file: Annotated[
        Path | None,
        Argument(
            metavar="FILE",
            help="A UTF-8 text, or a document: PO, XLIFF, Markdown, HTML, SRT, WebVTT, JSON, YAML "
            "or Android's strings.xml. By default, standard input is read.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write to this new file instead of standard output."),
    ] = None,
    update: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Keep the translations in this file, and add those that it lacks, in place.",
        ),
    ] = None,
    format_name: Annotated[
        str | None,
        Option(
            "--format",
            metavar="NAME",
            help="Read the input as text, or as if it had this extension, such as json or md.",
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="DIR|NAME",
            help="The model's folder, or its name on the Hugging Face Hub. The default is "
            "models/final. Repeat the option for an ensemble.",
        ),
    ] = None,
    beam: Annotated[
        int | None,
        Option(
            min=1,
            max=MAX_BEAM,
            metavar="N",
            help="The beam's width, where 1 is greedy search. By default it is the one that the "
            "model was scored with.",
        ),
    ] = None,
    domain: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Translate in the style of the training corpus that has this domain.",
        ),
    ] = None,
    glossary: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table of terms, and the translations that they must get."),
    ] = None,
    n_best: Annotated[
        int | None,
        Option(
            min=1,
            max=MAX_BEAM,
            metavar="N",
            help="Print this many translations of each line, each with its confidence.",
        ),
    ] = None,
    sample: Annotated[
        bool,
        Option("--sample", help="Draw translations at random instead of searching for the best."),
    ] = False,
    seed: Annotated[
        int | None,
        Option(min=0, metavar="N", help="The random seed, which makes --sample repeatable."),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print each line as JSON, with its confidence and warnings.")
    ] = False,
) -> None:
    """Translate a text line by line, or a document in its own format."""
    from tamis.cli.translate import translate_input

    translate_input(
        file,
        output,
        model or [FINAL_MODEL],
        beam=beam,
        domain=domain,
        glossary=glossary,
        n_best=n_best,
        sample=sample,
        seed=seed,
        as_json=as_json,
        update=update,
        format_name=format_name,
    )


def attention(
    sentence: Annotated[
        str,
        Argument(
            metavar="SENTENCE", help="The sentence to translate, in the model's source language."
        ),
    ],
    model: Annotated[
        str,
        Option(metavar="DIR|NAME", help="The model's folder, or its name on the Hugging Face Hub."),
    ] = FINAL_MODEL,
    layer: Annotated[
        int | None,
        Option(
            min=1, metavar="N", help="Draw this decoder layer instead of the mean of all layers."
        ),
    ] = None,
    html: PageFile = None,
) -> None:
    """Show which source tokens the model attends to as it translates a sentence.

    It draws the cross-attention as a grid, and gives the entropy of each layer.
    """
    from tamis.cli.attention import draw_attention

    draw_attention(sentence, model, layer, html)


def export(
    out: Annotated[
        Path, Argument(metavar="OUT", help="The new folder to write, or for ARPA the new file.")
    ],
    kind: Annotated[
        Literal["ctranslate2", "huggingface", "arpa"],
        Option(
            "--format",
            metavar="NAME",
            help="The format to write: ctranslate2, huggingface or arpa.",
        ),
    ],
    model: Annotated[
        str | None,
        Option(
            metavar="DIR|NAME",
            help="The model's folder, its name on the Hugging Face Hub, or the name of one of "
            "the project's language models. The default is models/final, or ngram for ARPA.",
        ),
    ] = None,
    weights: Annotated[
        Literal["float32", "int8"],
        Option(metavar="TYPE", help="The type of the weights for CTranslate2: float32 or int8."),
    ] = "float32",
) -> None:
    """Export a model for CTranslate2 or the Hugging Face Hub.

    Language models can be exported for the Hub too, and an n-gram model as an ARPA file.
    """
    from tamis.cli.export import export_arpa, export_ctranslate2, export_huggingface

    if kind == "ctranslate2":
        export_ctranslate2(model or FINAL_MODEL, out, weights)
    elif weights != "float32":
        raise UserError(f"Only ctranslate2 has {weights} weights. Leave --weights out.")
    elif kind == "huggingface":
        export_huggingface(model or FINAL_MODEL, out)
    else:
        export_arpa(model or "ngram", out)
