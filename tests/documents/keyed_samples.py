"""The tests of keyed documents share these fake models."""

from hypothesis import strategies as st

from tamis.corpus.streams import InputFile
from tamis.documents.document import Suggestion
from tamis.documents.registry import open_document
from tamis.text.languages import Languages

HOSTILE_PIECES = [
    *"\"'\\#&<>@?:,[]{}|*!%-\n\t\r \x1b\x85\xa0\u2028é😀a",
    *(": ", " #", "no", "null", "1e3", "0x1F", "~", "---", "]]>", "&amp;", "</string>", "\\u0041"),
]
hostile_texts = st.lists(st.sampled_from(HOSTILE_PIECES), min_size=1, max_size=5).map("".join)


def opened(folder, name, source, existing=None, tgt="fr"):
    """Return a document with this content, which builds on `existing` if that is given."""
    (folder / name).write_bytes(source.encode())
    document = open_document(InputFile(folder / name), Languages("en", tgt))
    if existing is not None:
        (folder / f"old-{name}").write_bytes(existing.encode())
        document.keep_translations(InputFile(folder / f"old-{name}"))
    return document


def rendered(document, translate=str.upper, warnings=()):
    """Return a document's new text, in which `translate` has made each translation."""
    suggestions = [Suggestion(translate(each.text), 0.25, warnings) for each in document.segments()]
    return document.render(suggestions).content.decode()


def as_people_save(text):
    """Return a text as it is, and as some editors would save it."""
    return [text, "\ufeff" + text.replace("\n", "\r\n"), text.rstrip("\n")]


def replaced_strings(value, text):
    """Return nested lists and dicts with this text in the place of each string."""
    if isinstance(value, dict):
        return {key: replaced_strings(item, text) for key, item in value.items()}
    if isinstance(value, list):
        return [replaced_strings(item, text) for item in value]
    return text if isinstance(value, str) else value
