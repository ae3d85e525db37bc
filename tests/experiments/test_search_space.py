"""Test how the ranges of a search are read, and how its points become settings."""

import pytest
from dvc.utils.hydra import to_hydra_overrides
from hypothesis import given
from hypothesis import strategies as st

from tamis.errors import UserError
from tamis.experiments.study.grid import as_override
from tamis.experiments.study.space import Space, split_ranges
from tests.support.toy import PARAMS


def test_a_range_has_the_type_of_its_param_and_a_weight_rewrites_the_list_of_corpora():
    ranges, others = split_ranges(["a=0..0.3", "b=interval(1e-4, 2)", "c=../x", "d=1,2"])
    assert (ranges, others) == ({"a": ("0", "0.3"), "b": ("1e-4", "2")}, ["c=../x", "d=1,2"])
    space = Space(PARAMS)
    for key in ("model.tiny.dropout", "decode.beam", "corpus.files.train.0.weight"):
        space.add_range(key, "0", "1")
    assert space.settings(space.ends()[1]) == {
        "model.tiny.dropout": "1.0",
        "decode.beam": "1",
        "corpus.files.train": "[{path:'',weight:1.0}]",
    }
    with pytest.raises(UserError, match="names no corpus"):
        space.add_range("corpus.files.train.1.weight", "1", "2")


@given(
    st.lists(
        st.text("a é'\"\\,[]:", max_size=8)
        | st.fixed_dictionaries({"path": st.text("a '"), "n": st.none() | st.integers()})
    )
)
def test_a_value_is_written_as_dvc_reads_it(value):
    assert to_hydra_overrides([f"key={as_override(value)}"])[0].value() == value


@pytest.mark.parametrize("typed", ["strict", "'strict'"])
def test_the_users_own_choice_is_no_change_however_it_is_quoted(typed):
    space = Space(PARAMS)
    assert space.settings({"filter.preset": typed}) == {}
    assert space.settings({"filter.preset": "loose"}) == {"filter.preset": "loose"}
