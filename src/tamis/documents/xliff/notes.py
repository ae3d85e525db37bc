"""Write notes for the reviewer of an XLIFF file, where the schemas of 1.2 and 2 allow them."""

from lxml.etree import _Element as Element

from tamis.corpus.formats.xml import local_name
from tamis.documents.document import Suggestion
from tamis.documents.xliff.file import add_after, add_before, new_element, remove

# These attributes mark the note about a suggestion, in XLIFF 1.2 and in XLIFF 2.
REVIEW_NOTE_1 = {"from": "Tamis", "annotates": "target"}
REVIEW_NOTE_2 = {"category": "tamis:machine-translation", "appliesTo": "target"}


def set_review_note(unit: Element, source: Element, suggestion: Suggestion) -> None:
    """Note a suggestion's confidence and warnings, in the place of an earlier such note.

    `unit` is a `trans-unit` or a `segment` with a target, and `source` is the part of it that was
    translated. Notes belong to a whole unit, so the note names its segment if there are several.
    """
    owner = unit if local_name(unit) == "trans-unit" else unit.getparent()
    assert owner is not None
    label = ""
    if local_name(source) == "mrk":
        label = f"Segment {source.get('mid')}: "
    elif len(segments := owner.findall("{*}segment")) > 1:
        label = f"Segment {segments.index(unit) + 1}: "
    remove_review_notes(owner, label)

    remarks = [f"Check: {warning}." for warning in suggestion.warnings]
    if suggestion.confidence is not None:
        remarks.insert(0, f"Confidence: {suggestion.confidence:.2f}.")
    if remarks:
        attributes = REVIEW_NOTE_1 if owner is unit else REVIEW_NOTE_2
        add_note(owner, label + " ".join(remarks), attributes)


def remove_review_notes(owner: Element, label: str = "") -> None:
    """Remove the notes about suggestions that start with `label` from a `trans-unit` or `unit`."""
    for note in [*owner.findall("{*}note"), *owner.findall("{*}notes/{*}note")]:
        attributes = dict(note.items())
        if attributes in (REVIEW_NOTE_1, REVIEW_NOTE_2) and (note.text or "").startswith(label):
            remove(note)
    for notes in owner.findall("{*}notes"):
        if notes.find("{*}note") is None:
            remove(notes)


def add_note(owner: Element, text: str, attributes: dict[str, str]) -> None:
    """Add a note to a `unit`, or to a `trans-unit` that has a target."""
    note = new_element(owner, "note", **attributes)
    note.text = text
    earlier = [*owner.iterchildren("{*}target", "{*}note"), *owner.findall("{*}notes/{*}note")]
    if earlier:
        add_after(earlier[-1], note)
    else:
        notes = new_element(owner, "notes")
        notes.append(note)
        add_before(next(owner.iterchildren("{*}originalData", "{*}segment", "{*}ignorable")), notes)
