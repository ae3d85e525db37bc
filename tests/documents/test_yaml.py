"""Only the strings of a YAML file are translated, and an update adds only what is missing."""

import pytest
from hypothesis import given, settings
from ruamel.yaml import YAML

from tamis.errors import UserError
from tests.documents.keyed_samples import (
    as_people_save,
    hostile_texts,
    opened,
    rendered,
    replaced_strings,
)

SOURCE = """# A heading
base: &base
  plain: some words   # a comment
  single: 'it''s'
  double: "tab\\there"
  named: &name !!str a name
  wrapped: one line
    and another
other:
  <<: *base
  again: *name
  flow: [red, {key: 'green'}, 3]
  items:
  - first
  - key: second
    count: 1.5
  literal: |  # kept
    line one
      line two

  folded: >-
    one
    paragraph

    another
  kept: |+
    blank line below

  indented: |2
      code
  enabled: true
  nothing:
---
second: document
"""


def loaded(text, version=(1, 1)):
    parser = YAML(typ="safe", pure=True)
    parser.version = version
    return list(parser.load_all(text))


@pytest.mark.parametrize("source", as_people_save(SOURCE))
def test_a_copy_is_the_same_file(tmp_path, source):
    assert rendered(opened(tmp_path, "en.yml", source), str) == source


@pytest.mark.parametrize("source", as_people_save(SOURCE))
def test_each_scalar_keeps_its_style(tmp_path, source):
    text = rendered(opened(tmp_path, "en.yml", source)).replace("\r\n", "\n")
    for part in (
        "plain: SOME WORDS   # a comment\n  single: 'IT''S'\n  double: \"TAB\\tHERE\"\n",
        "&name !!str A NAME\n",
        "again: *name\n  flow: [RED, {key: 'GREEN'}, 3]\n",
        "|  # kept\n    LINE ONE\n      LINE TWO\n\n  folded: >-\n    ONE PARAGRAPH\n\n    ANOTHER\n",  # noqa: E501
        "|+\n    BLANK LINE BELOW\n\n  indented: |2\n      CODE\n",
    ):
        assert part in text


@given(hostile_texts)
@settings(max_examples=40, derandomize=True, deadline=None)
def test_any_translation_stays_a_string(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp()
    expected = replaced_strings(loaded(SOURCE), text)
    for existing in (None, "# Nothing yet\n"):
        document = opened(folder, "en.yml", SOURCE, existing)
        assert loaded(rendered(document, lambda _: text, ["a\nwarning"])) == expected


def test_what_is_no_string_stays(tmp_path):
    source = "a: [yes, off, 12, 2024-01-02, ~, :day]\nb: !ruby/regexp /x/\n"
    assert opened(tmp_path, "en.yml", source).segments() == []


def test_the_key_of_a_rails_locale_becomes_the_targets(tmp_path):
    source = "en:\n  hi: hello\n"
    assert rendered(opened(tmp_path, "en.yml", source), str) == source
    assert rendered(opened(tmp_path, "en.yml", source)) == "fr:\n  hi: HELLO\n"
    assert rendered(opened(tmp_path, "en.yml", source, tgt="no")) == '"no":\n  hi: HELLO\n'
    assert rendered(opened(tmp_path, "en.yml", "nav:\n  hi: hello\n")) == "nav:\n  hi: HELLO\n"
    with pytest.raises(UserError, match="line 1: the target language is de"):
        opened(tmp_path, "en.yml", source, "de:\n  hi: hallo\n")


def test_warnings_become_a_comment_above(tmp_path):
    assert rendered(opened(tmp_path, "en.yml", "top:\n  - x\n"), warnings=["one", "two"]) == (
        "top:\n  # Check this machine translation (confidence 0.25): one; two.\n  - X\n"
    )


@pytest.mark.parametrize(
    ("existing", "expected"),
    [
        ("fr:\n", "fr:\n  a: A\n  b:\n    c: 'C'\n  d: D\n"),
        ("fr: {}  # mine", "fr:  # mine\n  a: A\n  b:\n    c: 'C'\n  d: D"),
        ("# Heading\n", "# Heading\nfr:\n  a: A\n  b:\n    c: 'C'\n  d: D\n"),
        (
            "fr:\n    # About d\n    d: dé  # mine\n    x: y\n",
            "fr:\n    a: A\n    b:\n        c: 'C'\n    # About d\n    d: dé  # mine\n    x: y\n",
        ),
        (
            'fr:\r\n  a:  # mine\r\n  b:\r\n  d: ""\r\n',
            "fr:\r\n  a: A  # mine\r\n  b:\r\n    c: 'C'\r\n  d: \"D\"\r\n",
        ),
        (
            "fr:\n  a: |+\n    long\n\n  d: no\n",
            "fr:\n  a: |+\n    long\n\n  b:\n    c: 'C'\n  d: no\n",
        ),
        ("fr: {b: {}, x: y}", "fr: {a: A, b: {c: 'C'}, d: D, x: y}"),
    ],
)
def test_an_update_adds_only_what_is_missing(tmp_path, existing, expected):
    source = "en:\n  a: a\n  b:\n    c: 'c'\n  d: d\n"
    assert rendered(opened(tmp_path, "en.yml", source, existing)) == expected


def test_an_alias_is_written_out_unless_the_target_has_its_anchor(tmp_path):
    source = "a: &name text\nb: *name\n"
    assert rendered(opened(tmp_path, "en.yml", source, "a: &name x\n")) == "a: &name x\nb: *name\n"
    assert rendered(opened(tmp_path, "en.yml", source, "a: x\n")) == "a: x\nb: TEXT\n"


def test_merged_keys_are_not_missing(tmp_path):
    merged, written_out = "a: &a {k: x}\nb:\n  <<: *a\n", "a: {k: x}\nb:\n  k: x\n"
    assert rendered(opened(tmp_path, "en.yml", merged, written_out)) == written_out
    assert rendered(opened(tmp_path, "en.yml", written_out, merged)) == merged


def test_aliases_that_multiply_are_refused(tmp_path):
    levels = "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(30))
    with pytest.raises(UserError, match="the aliases stand for too much text"):
        opened(tmp_path, "en.yml", f"k0: &k0 text\n{levels}", "x: y\n")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a: b\nc: d: e\n", "line 2: this is not YAML"),
        ("a: b\nc: \x00\n", "line 2: this is not YAML"),
        ("a: b\nc: *d\n", "line 2: .*no anchor d"),
        ("a: |\r  b\r", "line 1: there is a carriage return"),
        ("- " * 5000, "line 1: this is nested over"),
    ],
    ids=["colon", "control", "alias", "return", "deep"],
)
def test_a_damaged_file_is_refused(tmp_path, source, message):
    with pytest.raises(UserError, match=message):
        opened(tmp_path, "en.yml", source)
