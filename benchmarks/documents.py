"""Count the Markdown and HTML files that keep their blocks, code and links through a translation.

python benchmarks/documents.py MODEL FOLDER

MODEL is a model's folder, or one of two stand-ins: `copy` must give each file back byte for byte,
and `reverse` spells each word backwards. The files are compared as a browser would get them: lxml
reads the HTML, and Markdown is first rendered by a parser with none of the changes of Tamis's.
"""

import argparse
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import lxml.html
from markdown_it import MarkdownIt
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.front_matter import front_matter_plugin

from tamis.api import Translator
from tamis.corpus.streams import InputFile
from tamis.documents.document import Suggestion
from tamis.documents.registry import open_document
from tamis.errors import UserError
from tamis.text.languages import Languages

MARKDOWN = (".md", ".markdown")
HTML = (".html", ".htm", ".xhtml")
BLOCKS = re.compile("blockquote|d[dlt]|details|div|h[1-6r]|li|[ou]l|p|pre|table|t[dhr]")
STAND_INS: dict[str, Callable[[str], str]] = {
    "copy": str,
    "reverse": lambda text: re.sub(r"(</?t+\d+/?>)|[^\W\d_]+", lambda m: m[1] or m[0][::-1], text),
}


def structure(path: Path) -> dict[str, object]:
    """Return what a translation must keep of a file. Code and links may move in a sentence."""
    page = path.read_bytes()
    encoding = None
    if path.suffix.lower() in MARKDOWN:
        markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"])
        markdown.use(front_matter_plugin).use(footnote_plugin)
        page, encoding = markdown.render(page.decode("utf-8-sig")).encode(), "utf-8"
    root = lxml.html.document_fromstring(page + b"<p>", lxml.html.HTMLParser(encoding=encoding))
    blocks = [element for element in root.iter("{*}*") if BLOCKS.fullmatch(element.tag)]
    code = root.iter("code", "pre", "kbd", "script", "style")
    return {
        "blocks": [[block.tag, *(up.tag for up in block.iterancestors())] for block in blocks],
        "code": sorted(element.text_content() for element in code),
        "links": sorted(root.xpath("//@href | //@src")),
        "emphasis": Counter(element.tag for element in root.iter("em", "strong", "b", "i")),
    }


def filler(model: str) -> Callable[[Path, Path], int]:
    """Return a function that translates a file into another, and counts the segments it filled."""
    if model not in STAND_INS:
        return Translator(model).fill

    def fill(path: Path, output: Path) -> int:
        document = open_document(InputFile(path), Languages("en", "fr"))
        texts = [STAND_INS[model](segment.text) for segment in document.segments()]
        rendered = document.render([Suggestion(text) for text in texts])
        for line in rendered.refused:
            print(f"{path}, line {line}: not translated")
        output.write_bytes(rendered.content)
        return rendered.entries

    return fill


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    fill = filler(arguments.model)
    counts: Counter[str] = Counter()
    with TemporaryDirectory() as scratch:
        for path in sorted(arguments.folder.rglob("*")):
            if path.suffix.lower() not in MARKDOWN + HTML:
                continue
            output = Path(scratch, path.name)
            try:
                counts["segments"] += fill(path, output)
            except UserError as error:
                print(error)
                counts["files refused"] += 1
                continue
            counts["files"] += 1
            counts["files with the same bytes"] += output.read_bytes() == path.read_bytes()
            before, after = structure(path), structure(output)
            for part in before:
                counts[f"files with the same {part}"] += before[part] == after[part]
                if before[part] != after[part]:
                    print(f"{path}: the {part} changed")
    for name, count in counts.items():
        print(f"{count:8,} {name}")


if __name__ == "__main__":
    main()
