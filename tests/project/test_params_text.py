"""What `tamis upgrade` does to the text of params.yaml."""

import pytest
from ruamel.yaml import YAML

from tamis.project.params_text import dump_params, upgraded_params, with_value
from tests.support.toy import ROOT

OLD = """\
seed: 1        # of the weights

decode:        # the search
  beam: 5      # its width
  kinds: [a, b]

# About training.
train:
  steps: 10
"""
NEW = """\
seed: 1        # of the weights

decode:        # the search
  first: 0     # comes first
  beam: 5      # its width
  # This one has a comment above it.
  gap: 4.0     # and one beside it
  kinds: [a, b]
  last: null   # comes last

# About encoding.
encode:        # a new section
  every: 10    # inside it

# About training.
train:
  steps: 10
"""


def values(text):
    return YAML(typ="safe").load(text)


def test_new_params_and_sections_come_with_their_comments_and_in_their_places():
    def edited(text):
        return text.replace("beam: 5      # its width", "beam: 2      # mine")

    text, changes = upgraded_params(edited(OLD), OLD, NEW)
    assert text == edited(NEW)
    assert [change.describe() for change in changes] == [
        f"{key} is new" for key in ("decode.first", "decode.gap", "decode.last", "encode")
    ]


@pytest.mark.parametrize(
    "decode",
    [
        "decode:\n    beam: 2\n    kinds:\n    - a\n    - b\n",
        "decode: {beam: 2, kinds: [a, b]}\n",
        "decode:\n  kinds: [a,\n  b]\n  beam: 2\n",
    ],
)
def test_the_values_arrive_whatever_the_users_layout(decode):
    text, _ = upgraded_params(f"seed: 1  # mine\n{decode}train:\n  steps: 10\n", OLD, NEW)
    assert values(text) == values(NEW.replace("beam: 5", "beam: 2"))


def test_a_file_without_comments_of_the_users_gets_the_new_layout_with_the_users_values():
    def edited(text):
        return text.replace("beam: 5", "beam: 2").replace("[a, b]", "[c]") + "  more:\n    a: 1\n"

    reordered = "train:\n  steps: 10\n\n" + NEW.partition("\n# About training")[0]
    reordered = reordered.replace("of the weights", "reworded")
    text, _ = upgraded_params(edited(OLD), OLD, reordered)
    assert values(text) == values(edited(NEW))
    assert list(values(text)) == list(values(reordered))
    assert "# reworded" in text


def test_a_param_of_the_real_template_comes_with_its_line():
    template = (ROOT / "params.yaml").read_text()
    tree = YAML().load(template)
    row, _ = tree["corpus"]["held_out"].lc.key("pairs")
    del tree["corpus"]["held_out"]["pairs"]
    old = dump_params(tree)
    text, _ = upgraded_params(old, old, template)
    assert values(text) == values(template)
    assert template.splitlines()[row] in text


@pytest.mark.parametrize(
    "text",
    ["train:\r\n  max_tokens:   auto  # mine\r\n  init:\r\n", "train: {max_tokens: auto, init: ~}"],
)
def test_one_value_is_replaced_and_every_other_byte_stays(text):
    assert with_value(text, "train.max_tokens", 500) == text.replace("auto", "500")
