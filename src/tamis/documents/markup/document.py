"""Translate the prose of a marked-up file in place. Markdown and HTML both build on this."""

from abc import abstractmethod
from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO

from tamis.corpus.streams import InputFile
from tamis.documents.document import Document, Rendered, Segment, Suggestion
from tamis.documents.markup.passages import Passage, Row
from tamis.documents.markup.pieces import LINE_END, Piece, Run, spliced
from tamis.text.languages import Languages
from tamis.text.lines import read_text

# An edit is a start and an end in the source, and what goes between them.
Edit = tuple[int, int, str]


class MarkupDocument(Document):
    """This is a file of text and markup. Only the passages whose translation differs are edited."""

    def __init__(self, file: InputFile, languages: Languages) -> None:
        super().__init__(file, languages)
        with file.open() as stream:
            self._content = stream.read()
        self.source = self._decoded(self._content)
        self._line_starts = [0, *(match.end() for match in LINE_END.finditer(self.source))]
        self._runs = self._read_runs()
        self._passages_by_run: dict[Run, list[Passage]] = {}
        self._find_passages(self._runs)
        self._passages = sorted(
            (passage for passages in self._passages_by_run.values() for passage in passages),
            key=lambda passage: passage.start,
        )

    def segments(self) -> list[Segment]:
        return [Segment(self.line_of(passage.start), passage.text) for passage in self._passages]

    def render(self, translations: Sequence[Suggestion]) -> Rendered:
        changes = {
            passage: translation.text
            for passage, translation in zip(self._passages, translations, strict=True)
            if translation.text != passage.text
        }
        editor = _Editor(self._passages_by_run, changes)
        edits = editor.edits(self._runs)
        content = self._finished(edits).encode() if edits else self._content
        refused = sorted(self.line_of(passage.start) for passage in editor.refused)
        return Rendered(content, len(self._passages) - len(refused), refused)

    def line_of(self, offset: int) -> int:
        """Return the number of the line that has this offset of the source."""
        return bisect(self._line_starts, offset)

    @abstractmethod
    def _read_runs(self) -> list[Run]:
        """Return the runs of `source` that may have prose."""

    @abstractmethod
    def _finished(self, edits: list[Edit]) -> str:
        """Return the source with these edits, and with whatever else a translated file needs."""

    def _decoded(self, content: bytes, encoding: str = "UTF-8", hint: str = "") -> str:
        """Return the file's text, with its own line ends and byte order mark."""
        read_text(BytesIO(content), str(self.file), encoding, hint)  # This names a bad byte's line.
        return content.decode(encoding)

    def _find_passages(self, runs: Sequence[Run]) -> None:
        for run in runs:
            self._passages_by_run[run] = Row(run.pieces).passages()
            for piece in run.pieces:
                self._find_passages(piece.inner)


class _Editor:
    """This writes translations into runs. `refused` has the passages that could not change."""

    def __init__(self, passages: dict[Run, list[Passage]], changes: dict[Passage, str]) -> None:
        self._passages = passages
        self._changes = changes
        self.refused: set[Passage] = set()

    def edits(self, runs: Sequence[Run], origin: int = 0) -> list[Edit]:
        """Return an edit for each run that changes, with its offsets counted from `origin`."""
        edits = []
        for run in runs:
            pieces = self._translated(run)
            if pieces == list(run.pieces):
                continue
            written = run.write(pieces)
            if written is None:
                self._refuse(run)
            else:
                edits.append((run.start - origin, run.end - origin, written))
        return edits

    def _translated(self, run: Run) -> list[Piece]:
        old = [self._with_inner_edits(piece) for piece in run.pieces]
        pieces: list[Piece] = []
        position = 0
        for passage in self._passages[run]:
            if passage not in self._changes:
                continue
            if new := passage.translated(self._changes[passage], old):
                pieces += old[position : passage.places.start] + new
                position = passage.places.stop
            else:
                self.refused.add(passage)
        return pieces + old[position:]

    def _with_inner_edits(self, piece: Piece) -> Piece:
        edits = self.edits(piece.inner, piece.start)
        return replace(piece, source=spliced(piece.source, edits)) if edits else piece

    def _refuse(self, run: Run) -> None:
        self.refused.update(passage for passage in self._passages[run] if passage in self._changes)
        for piece in run.pieces:
            for inner in piece.inner:
                self._refuse(inner)
