"""Reading params.yaml, and the errors that name a line and a remedy."""

import re
import shutil

import pytest

from tamis.corpus.settings import CorpusSettings
from tamis.errors import UserError
from tamis.pipeline.params import Params
from tamis.project.schema import validate
from tamis.training.settings import TrainSettings
from tests.support.project import set_params
from tests.support.toy import ROOT


@pytest.fixture
def path(tmp_path):
    return shutil.copy(ROOT / "params.yaml", tmp_path / "params.yaml")


def complaint(path):
    """Return the message with which the file is refused."""
    with pytest.raises(UserError) as error:
        validate(Params(path))
    return str(error.value)


def line_named_in(message, path):
    """Return the text of the line whose number a message gives."""
    return path.read_text().splitlines()[int(re.search(r"line (\d+)", message)[1]) - 1]


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("decode.beam", 0, "decode.beam is 0, but should be greater than or equal to 1"),
        ("decode.beam", "five", "decode.beam is 'five', but should be a valid integer"),
        ("decode.beam", True, "decode.beam is True, but should be a number"),
        ("decode.beams", 4, "decode.beams is not a param of Tamis. Did you mean beam?"),
        ("epochs", 4, "epochs is not a param of Tamis. Remove it."),
        ("filter.preset", "lose", "must be one of strict, loose, none, oracle"),
        ("filter.loose.max_word", 9, "Did you mean max_words?"),
        ("corpus.preset", "wmt", "'wmt14'"),
        ("noise.kinds", ["swapped"], "should be 'misaligned', 'wrong_language'"),
        ("train.max_tokens", "1.2M", "should be a valid integer or 'auto'"),
        ("train.label_smoothing", 1, "less than 1"),
        ("train.muon.rate", float("nan"), "finite"),
        ("train.adam", 3, "should be a section of params"),
        ("tokenizer.vocab_size", 100, "greater than or equal to 300"),
    ],
)
def test_a_bad_value_is_named_with_its_line(path, key, value, expected):
    set_params(path, {key: value})
    message = complaint(path)
    assert expected in message
    assert line_named_in(message, path).strip().startswith(key.rpartition(".")[2] + ":")


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"model.big.heads": 7}, "in model.big, width (1024) must be a multiple"),
        ({"corpus.tgt": "EN"}, "src and tgt must differ"),
        ({"corpus.preset": "files"}, "corpus.files.train is empty"),
        ({"corpus.files.train": [{"path": "a", "wieght": 2}]}, "wieght is not a param"),
        (
            {"corpus.files.train": ["a", {"path": "b", "weight": 0}]},
            "weight is 0, but should be gr",
        ),
        ({"corpus.files.train": [{"weight": 2}]}, "path is missing"),
        ({"corpus.files.train": ["a", "a"]}, "train lists a twice"),
        (
            {"corpus.files.test": {"path": "a", "domain": "law"}},
            "no corpus in train has the domain",
        ),
        ({"corpus.files.encoding": "ansi-ish"}, "is no encoding"),
        ({"filter.best_own_share": 0.5}, "score_column must name a column"),
        ({"corpus.preset": "hub"}, "corpus.hub.name is empty"),
    ],
)
def test_values_that_do_not_go_together_are_refused(path, changes, expected):
    set_params(path, changes)
    assert expected in complaint(path)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("  beam:", "  baem:", "decode.beam is missing. Is baem a slip for beam?"),
        ("  clip_norm:", "  Clip_Norm:", "Is Clip_Norm a slip for clip_norm?"),
        ("  length_penalty:", "  beam:", "duplicate key"),
        ("  length_penalty:", "\tlength_penalty:", "Check the indentation"),
    ],
)
def test_a_slip_in_the_file_is_named_with_its_line(path, old, new, expected):
    path.write_text(path.read_text().replace(f"\n{old}", f"\n{new}"))
    message = complaint(path)
    assert expected in message
    assert line_named_in(message, path).startswith(new)


def test_a_missing_param_is_named_with_where_to_get_it(path):
    path.write_text(re.sub(r"  clip_norm:.*\n", "", path.read_text()))
    message = complaint(path)
    assert "train.clip_norm is missing" in message
    assert "`tamis upgrade`" in message
    assert "from git" in message


def test_values_are_read_as_dvc_reads_them(path):
    text = path.read_text().replace("tgt: fr", "tgt: no").replace("1.0e-09", "1e-4")
    text = text.replace("max_tokens: auto", "max_tokens: 1.2e6")
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    params = Params(path)
    validate(params)
    assert params.get("corpus", CorpusSettings).tgt == "no"
    train = params.get("train", TrainSettings)
    assert (train.adam.epsilon, train.max_tokens) == (1e-4, 1_200_000)


def test_files_that_are_set_but_unused_are_pointed_out(path, capsys):
    set_params(path, {"corpus.files.train": "data/train"})
    validate(Params(path))
    assert "corpus.preset is demo" in capsys.readouterr().err
