"""Build a report from headings, paragraphs and tables, and show it in one of several formats."""

import json
import re
import textwrap
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from rich.cells import cell_len

from tamis.common.files import flatten, write_lines
from tamis.common.pages import write_page
from tamis.experiments.reports.terminal import WIDTH, aligned_lines, stacked_lines
from tamis.text.tidying import tidy

TEMPLATE = Path(__file__).parent / "templates/document.html"
LATEX_ESCAPES = {sign: "\\" + sign for sign in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "→": r"$\to$",
}

Style = Literal["text", "markdown", "latex"]


@dataclass(frozen=True)
class Text:
    """A text block is a heading, a paragraph or a command. Its kind decides how it is styled."""

    text: str
    kind: Literal["heading", "paragraph", "verdict", "aside", "command"] = "paragraph"


@dataclass(frozen=True)
class Table:
    """A table has a header and rows, whose cells are already formatted as text."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Collection[int] = ()  # columns to align right; the others may hold untrusted text
    stacked: bool = False  # whether each cell gets its own line in a terminal, as sentences need
    caption: str = ""  # the LaTeX output includes only tables that have a caption
    kind: str = "table"  # tells the HTML template what type of block this is


@dataclass(frozen=True)
class Charts:
    """This block holds SVG pictures by their names. Only an HTML page shows them."""

    charts: Mapping[str, str]
    kind: str = "charts"


Block = Text | Table | Charts


@dataclass
class Document:
    """A document is a title and a list of blocks, for a terminal, Markdown, LaTeX or HTML."""

    title: str
    blocks: list[Block] = field(default_factory=list)

    def section(self, heading: str, *blocks: Block) -> None:
        """Append a heading and the blocks under it."""
        self.blocks += [Text(heading, "heading"), *blocks]

    def write_page(self, path: Path) -> None:
        """Write the document as an HTML page."""
        write_page(path, TEMPLATE, title=self.title, blocks=self.blocks)

    def write_figures(self, folder: Path) -> None:
        """Write each chart to `<name>.svg` in the folder."""
        for block in self.blocks:
            if isinstance(block, Charts):
                for name, picture in block.charts.items():
                    write_lines(folder / f"{name}.svg", [picture.rstrip()])

    def shown_as(self, style: Style) -> str:
        """Return the document in the format that the user asked for."""
        if style == "markdown":
            return self.as_markdown()
        if style == "latex":
            return self.as_latex()
        return self.as_text()

    def as_latex(self) -> str:
        """Return the tables that have a caption as LaTeX. All other blocks are left out."""
        parts = [r"% \usepackage{booktabs}"]
        for block in self.blocks:
            if isinstance(block, Table) and block.caption:
                parts.append(_latex_table(block))
        return "\n\n".join(parts)

    def as_text(self) -> str:
        """Return the document as plain text for a terminal, without its charts."""
        parts = [self.title]
        for block in self.blocks:
            if isinstance(block, Table):
                parts.append(_terminal_table(block))
            elif isinstance(block, Text):
                parts.append(_terminal_text(block))
        return "\n\n".join(parts)

    def as_markdown(self) -> str:
        """Return the document as Markdown, as for a pull request, without its charts."""
        parts = [f"## {_escape_markdown(self.title)}"]
        for block in self.blocks:
            if isinstance(block, Table):
                parts.append(_markdown_table(block))
            elif isinstance(block, Text):
                parts.append(_markdown_text(block))
        return "\n\n".join(parts)


def _terminal_text(block: Text) -> str:
    if block.kind == "heading":
        return f"{block.text}\n{'─' * cell_len(block.text)}"
    if block.kind == "command":
        return f"  {block.text}"  # not wrapped, so that it can be pasted
    return textwrap.fill(block.text, WIDTH, break_on_hyphens=False)


def _terminal_table(table: Table) -> str:
    if table.stacked:
        return "\n".join(stacked_lines(table.header, table.rows))
    return "\n".join(aligned_lines(table.header, table.rows, table.numbers))


def _markdown_text(block: Text) -> str:
    if block.kind == "command":
        return f"    {tidy(block.text)}"
    prefix = {"heading": "### ", "verdict": "> "}.get(block.kind, "")
    return prefix + _escape_markdown(block.text)


def _markdown_table(table: Table) -> str:
    headings = [_escape_markdown(heading) for heading in table.header]
    alignments = ["--:" if n in table.numbers else "---" for n in range(len(table.header))]
    lines = [f"| {' | '.join(headings)} |", f"|{'|'.join(alignments)}|"]
    for row in table.rows:
        cells = [cell if n in table.numbers else _code_span(cell) for n, cell in enumerate(row)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _escape_markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&~$@]", r"\\\g<0>", tidy(text))


def _code_span(text: str) -> str:
    """Return a cell as a Markdown code span, so that GitHub links no URL, @name or #123 in it."""
    text = tidy(text).replace("|", r"\|")
    if not text:
        return ""
    most_backticks = max((len(run) for run in re.findall("`+", text)), default=0)
    fence = "`" * (most_backticks + 1)
    padding = " " if most_backticks else ""
    return f"{fence}{padding}{text}{padding}{fence}"


def _latex_table(table: Table) -> str:
    alignments = "".join("r" if n in table.numbers else "l" for n in range(len(table.header)))
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _latex_row(table.header, table.numbers),
        r"\midrule",
        *(_latex_row(row, table.numbers) for row in table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        rf"\caption{{{_escape_latex(table.caption)}}}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _latex_row(row: Sequence[str], numbers: Collection[int]) -> str:
    cells = []
    for column, cell in enumerate(row):
        escaped = _escape_latex(cell)
        if column in numbers:
            escaped = re.sub(r"-(?=\d)", "$-$", escaped)  # a minus sign, not a hyphen
        cells.append(escaped)
    return " & ".join(cells) + r" \\"


def _escape_latex(text: str) -> str:
    return tidy(text).translate(str.maketrans(LATEX_ESCAPES))


def with_signatures(caption: str, signatures: Mapping[str, str]) -> str:
    """Return a table's caption followed by the signature of each metric."""
    return " ".join([caption, *(f"{key}: {text}." for key, text in signatures.items())])


def p_value(p: float) -> str:
    """Format a p-value with three decimals."""
    return "under 0.001" if p < 0.00095 else f"{p:.3f}"


def as_written(value: object) -> str:
    """Format a value for a table cell. A non-empty string stays as it is, and the rest is JSON."""
    if isinstance(value, str) and value:
        return value
    return json.dumps(value, ensure_ascii=False)


def listing(tree: Mapping[str, Any]) -> Table:
    """Return a table of a nested mapping, with a row for each dotted key and its value."""
    rows = [[key, as_written(value)] for key, value in flatten(tree).items()]
    return Table(["Key", "Value"], rows)
