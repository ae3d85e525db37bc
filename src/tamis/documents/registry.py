"""Find the format of a document by its file name."""

from pkgutil import resolve_name

from tamis.corpus.streams import XLIFF_ENDINGS, InputFile
from tamis.documents.document import Document
from tamis.errors import UserError
from tamis.text.languages import Languages

# This maps each format's class to its file extensions. The class is named by a string and imported
# on demand, so that translating plain text loads no parser.
FORMATS = {
    "tamis.documents.gettext:GettextDocument": ("po", "pot"),
    "tamis.documents.xliff:XliffDocument": XLIFF_ENDINGS,
    "tamis.documents.markdown:MarkdownDocument": ("md", "markdown"),
    "tamis.documents.html:HtmlDocument": ("html", "htm", "xhtml"),
    "tamis.documents.subtitles:SubtitleDocument": ("srt", "vtt"),
}


def is_document(file: InputFile) -> bool:
    """Say whether the file's extension belongs to a document format."""
    return any(file.extension in endings for endings in FORMATS.values())


def open_document(file: InputFile, languages: Languages) -> Document:
    """Read a file in the format that its extension names."""
    for class_name, endings in FORMATS.items():
        if file.extension in endings:
            return resolve_name(class_name)(file, languages)
    known = ", ".join(f".{ending}" for endings in FORMATS.values() for ending in endings)
    raise UserError(f"{file} is not a document that Tamis can fill. It knows {known}.")
