"""A finding as headings, paragraphs and tables, for a terminal, a pull request or a page."""

import json
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from rich.cells import cell_len

from tamis.common.files import flatten, write_lines
from tamis.common.pages import write_page
from tamis.text.tidying import tidy

TEMPLATE = Path(__file__).parent / "templates/document.html"
WIDTH = 100
LATEX = {sign: "\\" + sign for sign in "&%$#_{}"} | {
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
    text: str
    kind: Literal["heading", "paragraph", "verdict", "aside", "command"] = "paragraph"


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numbers: Collection[int] = ()  # columns to align right; the others may hold anyone's text
    stacked: bool = False  # too wide for a terminal, where each cell gets a line
    caption: str = ""  # only a table that has one is given as LaTeX
    kind: str = "table"


@dataclass(frozen=True)
class Charts:
    """SVG pictures by their names. Only a page shows them."""

    charts: Mapping[str, str]
    kind: str = "charts"


Block = Text | Table | Charts


@dataclass
class Document:
    title: str
    blocks: list[Block] = field(default_factory=list)

    def section(self, heading: str, *blocks: Block) -> None:
        self.blocks += [Text(heading, "heading"), *blocks]

    def write_page(self, path: Path) -> None:
        write_page(path, TEMPLATE, title=self.title, blocks=self.blocks)

    def write_figures(self, folder: Path) -> None:
        for block in self.blocks:
            for name, picture in block.charts.items() if isinstance(block, Charts) else ():
                write_lines(folder / f"{name}.svg", [picture.rstrip()])

    def shown_as(self, style: Style) -> str:
        return {"text": self.as_text, "markdown": self.as_markdown, "latex": self.as_latex}[style]()

    def as_latex(self) -> str:
        tables = (block for block in self.blocks if isinstance(block, Table) and block.caption)
        return "\n\n".join([r"% \usepackage{booktabs}", *("\n".join(_latex(t)) for t in tables)])

    def as_text(self) -> str:
        parts = [self.title]
        for block in self.blocks:
            if isinstance(block, Table):
                parts.append("\n".join(_stacked(block) if block.stacked else _aligned(block)))
            elif isinstance(block, Text) and block.kind == "heading":
                parts.append(f"{block.text}\n{'─' * cell_len(block.text)}")
            elif isinstance(block, Text) and block.kind == "command":
                parts.append(f"  {block.text}")
            elif isinstance(block, Text):
                parts.append(textwrap.fill(block.text, WIDTH, break_on_hyphens=False))
        return "\n\n".join(parts)

    def as_markdown(self) -> str:
        parts = [f"## {_escaped(self.title)}"]
        for block in self.blocks:
            if isinstance(block, Table):
                parts.append("\n".join(_markdown_rows(block)))
            elif isinstance(block, Text) and block.kind == "command":
                parts.append(f"    {tidy(block.text)}")
            elif isinstance(block, Text):
                start = {"heading": "### ", "verdict": "> "}.get(block.kind, "")
                parts.append(start + _escaped(block.text))
        return "\n\n".join(parts)


def _aligned(table: Table) -> Iterator[str]:
    rows = [list(map(tidy, row)) for row in (table.header, *table.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        yield "  ".join(
            gap + cell if column in table.numbers else cell + gap
            for column, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        ).rstrip()


def _stacked(table: Table) -> Iterator[str]:
    margin = max(map(cell_len, table.header))
    for number, row in enumerate(table.rows):
        yield from [""] if number else []
        for name, cell in zip(table.header, row, strict=True):
            yield f"{name:{margin}}  {tidy(cell)}"


def _markdown_rows(table: Table) -> Iterator[str]:
    yield f"| {' | '.join(map(_escaped, table.header))} |"
    yield "".join("|--:" if n in table.numbers else "|---" for n in range(len(table.header))) + "|"
    for row in table.rows:
        cells = (cell if n in table.numbers else _code(cell) for n, cell in enumerate(row))
        yield f"| {' | '.join(cells)} |"


def _latex(table: Table) -> Iterator[str]:
    def escaped(text: str) -> str:
        return tidy(text).translate(str.maketrans(LATEX))

    def line(cells: Sequence[str]) -> str:
        signed = (
            re.sub(r"-(?=\d)", "$-$", escaped(c)) if n in table.numbers else escaped(c)
            for n, c in enumerate(cells)
        )
        return " & ".join(signed) + r" \\"

    columns = "".join("r" if n in table.numbers else "l" for n in range(len(table.header)))
    yield from (r"\begin{table}", r"\centering", rf"\begin{{tabular}}{{{columns}}}", r"\toprule")
    yield from (line(table.header), r"\midrule", *map(line, table.rows), r"\bottomrule")
    yield from (r"\end{tabular}", rf"\caption{{{escaped(table.caption)}}}", r"\end{table}")


def with_signatures(caption: str, signatures: Mapping[str, str]) -> str:
    return " ".join([caption, *(f"{key}: {text}." for key, text in signatures.items())])


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|#&~$@]", r"\\\g<0>", tidy(text))


def _code(text: str) -> str:
    """Only in a code span do links, mentions and issue numbers stay text."""
    text = tidy(text).replace("|", r"\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if len(fence) > 1 else ""
    return f"{fence}{padding}{text}{padding}{fence}" if text else ""


def p_value(p: float) -> str:
    return "under 0.001" if p < 0.00095 else f"{p:.3f}"


def as_written(value: object) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def listing(tree: Mapping[str, Any]) -> Table:
    return Table(["Key", "Value"], [[key, as_written(v)] for key, v in flatten(tree).items()])
