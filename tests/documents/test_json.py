"""Only the strings of a JSON file are translated, and an update adds only what is missing."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.errors import UserError
from tests.documents.keyed_samples import (
    as_people_save,
    hostile_texts,
    opened,
    rendered,
    replaced_strings,
)

SOURCE = """{
\t"nav" : {"home": "caf\\u00e9 \\/ page", "tabs": ["one", 2.50, null]},
\t"link": "see http://a.b/*c", "on": true
}
"""
trees = st.dictionaries(
    st.sampled_from("abcd"),
    st.recursive(st.just("text"), lambda inner: st.dictionaries(st.sampled_from("abc"), inner)),
)


@pytest.mark.parametrize("source", as_people_save(SOURCE))
def test_a_copy_is_the_same_file(tmp_path, source):
    assert rendered(opened(tmp_path, "en.JSON", source), str) == source


@given(hostile_texts)
@settings(max_examples=40, derandomize=True, deadline=None)
def test_any_translation_stays_a_string(tmp_path_factory, text):
    document = opened(tmp_path_factory.getbasetemp(), "en.json", SOURCE)
    assert json.loads(rendered(document, lambda _: text)) == replaced_strings(
        json.loads(SOURCE), text
    )


def test_metadata_is_not_translated(tmp_path):
    arb = '{"@@locale": "en", "hi": "hello", "@hi": {"description": "a greeting"}}'
    expected = arb.replace("hello", "HELLO").replace('"en"', '"pt_BR"')
    assert rendered(opened(tmp_path, "app_en.arb", arb, tgt="pt-BR")) == expected
    updated = rendered(opened(tmp_path, "app_en.arb", arb, '{"x": "y"}'))
    assert updated == '{"hi": "HELLO", "x": "y"}'
    chrome = (
        '{"hi": {"message": "hello", // short\n'
        '"description": "a greeting", "placeholders": {"a": {"content": "you"}}}}'
    )
    assert rendered(opened(tmp_path, "messages.json", chrome)) == chrome.replace("hello", "HELLO")


def test_an_update_follows_the_order_of_the_source_and_the_layout_of_the_target(tmp_path):
    source = '{"a": "a", "b": "b", "c": {"d": "d", "n": 1}, "e": "e", "f": "f", "g": "g"}'
    existing = '{\r\n    "b": "bé", // mine\r\n    "extra": "x",\r\n    "e": "",\r\n    "f": "ef" // ok\r\n}'  # noqa: E501
    assert rendered(opened(tmp_path, "en.json", source, existing)).split("\r\n") == [
        "{",
        '    "a": "A",',
        '    "b": "bé", // mine',
        '    "c": {',
        '        "d": "D",',
        '        "n": 1',
        "    },",
        '    "extra": "x",',
        '    "e": "E",',
        '    "f": "ef", // ok',
        '    "g": "G"',
        "}",
    ]


@given(trees, trees, st.sampled_from([None, 2]))
@settings(max_examples=60, derandomize=True, deadline=None)
def test_an_update_is_a_merge_in_which_the_target_wins(tmp_path_factory, source, old, indent):
    def merged(new, kept):
        if isinstance(new, dict) and isinstance(kept, dict):
            return kept | {key: merged(item, kept.get(key)) for key, item in new.items()}
        return kept or replaced_strings(new, "TEXT")

    def texts(tree):
        if isinstance(tree, str):
            return {(): tree}
        return {(key, *path): text for key in tree for path, text in texts(tree[key]).items()}

    folder = tmp_path_factory.getbasetemp()
    document = opened(folder, "en.json", json.dumps(source), json.dumps(old, indent=indent))
    assert texts(json.loads(rendered(document))) == texts(merged(source, old))


def test_an_update_names_what_it_cannot_match(tmp_path):
    source, existing = '{"a": {"b": "b"}, "l": ["x", "y"]}', '{"a": "a",\n"l": ["ix"]}'
    document = opened(tmp_path, "en.json", source, existing)
    assert rendered(document) == '{"a": "a",\n"l": ["ix", "Y"]}'
    shape, order = document.render([*document.suggestions.values()]).notes
    assert "line 1: this is kept, but its shape differs" in shape
    assert "line 2: check the order" in order


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('{"a": "b"\n"c": 1}', "line 2: this is not JSON"),
        ("", "line 1: this is not JSON"),
        ('{\n"a": "\\ud83d"}', "line 2: an escape stands for half"),
        ("[" * 100_000, "line 1: this is nested over"),
    ],
    ids=["comma", "empty", "surrogate", "deep"],
)
def test_a_damaged_file_is_refused(tmp_path, source, message):
    with pytest.raises(UserError, match=message):
        opened(tmp_path, "en.json", source)
