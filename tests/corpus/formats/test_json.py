"""JSON and JSON Lines are read in each shape that programs give them."""

import json

import pytest

from tamis.errors import UserError
from tests.corpus.samples import (
    PAIRS,
)
from tests.support.toy import texts

SAME_PAIRS = {
    "flat.jsonl": "\n\n".join(json.dumps({"id": 1, "FR": t, "eng": s}) for s, t in PAIRS),
    "nested.jsonl": "".join("\ufeff" + json.dumps({"translation": {"en": s, "fr": t}}) + "\r\n" for s, t in PAIRS),
    "array.json": json.dumps([{"en": s, "fr": t} for s, t in PAIRS], indent=2),
    "one line.json": json.dumps([{"translation": {"en": s, "fr": t}} for s, t in PAIRS]),
    "arrays.json": json.dumps(PAIRS),
    "arrays.jsonl": "\n".join(map(json.dumps, PAIRS)),
    "wrapped.json": json.dumps({"version": 1, "data": [{"en": s, "fr": t} for s, t in PAIRS]}),
    "columns.json": json.dumps({"fr": {n: t for n, (_, t) in enumerate(PAIRS)}, "en": {n: s for n, (s, _) in enumerate(PAIRS)}}),
    "jq.json": "\n".join(json.dumps({"en": s, "fr": t}, indent=1) for s, t in PAIRS),
    "keys change.jsonl": "\n".join(json.dumps({"en": s, "fr": t} if n < 2 else {"source": s, "target": t}) for n, (s, t) in enumerate(PAIRS)),
}  # fmt: skip


@pytest.mark.parametrize("name", SAME_PAIRS)
def test_the_same_pairs_however_they_are_saved(read, name):
    assert texts(read(name, SAME_PAIRS[name])) == PAIRS


def test_a_record_with_a_gap_does_not_borrow_another_field(read):
    records = '{"source": "web", "en": "a", "fr": "b"}\n{"source": "web", "FR": "c"}'
    assert texts(read("a.jsonl", records)) == [("a", "b"), ("", "c")]


BAD_FILES = {
    "cut.jsonl": ('{"en": "a", "fr": "b"}\n{"en": "a', "line 2: this is not a JSON object"),
    "deep.jsonl": ("[" * 100_000, "line 1: this is not a JSON object"),
    "list.jsonl": ('{"en": ["a"], "fr": "b"}', "line 1: a sentence must be a string"),
    "other.jsonl": ('\n{"en": "a", "de": "b"}', "line 2: there is no column for fr"),
    "keys.jsonl": ('{"en": "a", "fr": "b"}\n{"x": "c", "y": "d"}', "line 2: there is no column for en"),
    "one key.jsonl": ('{"en": "a", "fr": "b"}\n{"en": "c", "French": "d"}', "line 2: the keys change"),
    "cut.json": ('[\n{"en": "a", "fr": "b"},\n{"en": "a', "line 3: this is not a JSON object"),
}  # fmt: skip


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_named_with_the_cause(read, name):
    content, expected = BAD_FILES[name]
    with pytest.raises(UserError, match=f"{name}.*{expected}"):
        read(name, content)
