"""This toy format of `key=value` lines is all that a new kind of document has to define."""

from tamis.documents.document import Document, Rendered, Segment


class KeyValueDocument(Document):
    """Each value that is not empty is a segment. Keys and all other lines stay as they are."""

    def __init__(self, file, languages):
        super().__init__(file, languages)
        self._lines = [line.rstrip("\n") for line in file.lines()]

    def segments(self):
        segments = []
        for number, line in enumerate(self._lines, 1):
            _, _, value = line.partition("=")
            if value:
                segments.append(Segment(number, value))
        return segments

    def render(self, translations):
        lines = list(self._lines)
        for segment, translation in zip(self.segments(), translations, strict=True):
            key, _, _ = lines[segment.line - 1].partition("=")
            lines[segment.line - 1] = f"{key}={translation.text}"
        content = "".join(f"{line}\n" for line in lines)
        return Rendered(content.encode(), entries=len(translations))
