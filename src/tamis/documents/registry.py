"""Find the format of a file to translate, by its name or by the user's word."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BufferedReader, BytesIO
from pkgutil import resolve_name
from typing import IO

from tamis.corpus.streams import (
    ANDROID_ENDINGS,
    JSON_ENDINGS,
    XLIFF_ENDINGS,
    YAML_ENDINGS,
    InputFile,
    explained_errors,
)
from tamis.documents.document import Document
from tamis.errors import UserError
from tamis.text.languages import Languages, base_language

GETTEXT = "tamis.documents.gettext.document:GettextDocument"
XLIFF = "tamis.documents.xliff.document:XliffDocument"
ANDROID = "tamis.documents.keyed.android:AndroidDocument"
# This maps each format's class to its file extensions. The class is named by a string and imported
# on demand, so that translating plain text loads no parser.
FORMATS = {
    GETTEXT: ("po", "pot"),
    XLIFF: XLIFF_ENDINGS,
    "tamis.documents.markup.markdown:MarkdownDocument": ("md", "markdown"),
    "tamis.documents.markup.html:HtmlDocument": ("html", "htm", "xhtml"),
    "tamis.documents.subtitles.document:SubtitleDocument": ("srt", "vtt"),
    "tamis.documents.keyed.json:JsonDocument": JSON_ENDINGS,
    "tamis.documents.keyed.yaml:YamlDocument": YAML_ENDINGS,
    ANDROID: ANDROID_ENDINGS,
}
# These formats hold each source beside its translation, and mark the machine's translations.
BILINGUAL = (GETTEXT, XLIFF)
# The outermost element tells the format of an .xml file.
XML_ROOTS = {"resources": ANDROID, "xliff": XLIFF}

# This is the name of plain text in `--format`.
TEXT = "text"
# Formats are without number, but plain text has few extensions: these, and the codes of languages.
TEXT_ENDINGS = {
    *("txt", "text", "tsv", "tab", "lines", "list", "lst", "log", "tmp"),
    *("src", "source", "tgt", "trg", "target", "ref", "hyp", "mt", "in", "input", "out", "output"),
    *("train", "dev", "valid", "test", "devtest", "mono"),
    *("raw", "clean", "norm", "tok", "detok", "tc", "lc", "bpe", "sp", "spm"),
}
# What follows the dot in "news.2024" or "Mr. Smith" is no extension.
EXTENSION = re.compile(r"\d*[a-z][\w-]*")


@dataclass(frozen=True)
class HeldFile(InputFile):
    """This is a document in memory whose format the user has named, such as standard input."""

    content: bytes = b""
    format_name: str = ""

    @property
    def extension(self) -> str:
        return self.format_name

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with explained_errors(self):
            yield BufferedReader(BytesIO(self.content))


def checked_format_name(name: str) -> str:
    """Return a value of `--format` as an extension, or refuse it."""
    extension = name.lower().removeprefix(".")
    if extension != TEXT and not any(extension in endings for endings in FORMATS.values()):
        raise UserError(f"There is no format {name!r}. Name {TEXT}, or one of {_known_formats()}.")
    return extension


def in_format(file: InputFile, format_name: str) -> InputFile:
    """Return a file that is read as if it had this extension."""
    with file.open() as stream:
        return HeldFile(file.path, content=stream.read(), format_name=format_name)


def format_of(file: InputFile) -> str | None:
    """Return the name of the class that reads a file, or None if there is none."""
    if file.extension in ANDROID_ENDINGS:
        # Android's parser explains why a file does not start as XML.
        return XML_ROOTS.get(file.xml_root() or "resources")
    return next((name for name, endings in FORMATS.items() if file.extension in endings), None)


def is_document(file: InputFile, source_language: Callable[[], str]) -> bool:
    """Say whether a file is a document and not plain text. Refuse one that is neither.

    `source_language` returns the model's, and is called only for an extension that is unknown.
    """
    if format_of(file):
        return True
    # A pipe has no format, and a missing file gets its own message when it is opened.
    if not file.path.is_file() or _is_plain_text(file, source_language):
        return False
    raise UserError(
        f"{file} is in no format that Tamis knows, and translating it line by line could damage "
        f"it. Tamis knows plain text (.txt), {_known_formats()}. If this is plain text, add "
        f"--format {TEXT}."
    )


def open_document(file: InputFile, languages: Languages) -> Document:
    """Read a file in the format that its extension names."""
    if class_name := format_of(file):
        return resolve_name(class_name)(file, languages)
    raise UserError(f"{file} is not a document that Tamis can fill. It knows {_known_formats()}.")


def _known_formats() -> str:
    endings = ", ".join(f".{ending}" for endings in FORMATS.values() for ending in endings)
    return endings.replace(", .xml", ", .xml (Android's strings, or XLIFF)")


def _is_plain_text(file: InputFile, source_language: Callable[[], str]) -> bool:
    if file.extension in TEXT_ENDINGS or not EXTENSION.fullmatch(file.extension):
        return True
    # Some extensions are also the codes of languages, as .ts is for Qt's XML and for Tsonga.
    with file.open() as stream:
        is_xml = b"<?xml" in stream.read(8)
    code = base_language(file.extension)
    return not is_xml and (_is_named_language(code) or code == base_language(source_language()))


def _is_named_language(code: str) -> bool:
    """Say whether a code is that of a language which CLDR has a name for.

    Most runs of three letters are the code of some language, as `tex` and `ass` are.
    """
    from babel import Locale

    from tamis.text.language_labels import parse_language

    language = parse_language(code)
    return language is not None and language.language in Locale("en").languages
