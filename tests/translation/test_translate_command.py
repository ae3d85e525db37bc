"""These tests run `tamis translate` as a process, and load damaged model folders."""

import json
import os
import pty
import shutil
import subprocess
from functools import partial

import pytest

from tamis.errors import UserError
from tamis.lm.folder import load_language_model, save_language_model
from tamis.models.folder import CONFIG, WEIGHTS
from tamis.tokens.tokenizer import TOKENIZER
from tamis.translation.native.folder import load_model, save_model
from tests.support.project import BIN
from tests.support.toy import CPU, ROOT, toy_sentences

FIRST, SECOND = toy_sentences(2, seed=5)


@pytest.fixture(scope="module")
def folder(copy_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("a model")
    save_model(copy_model, folder)
    return folder


def start(folder, *arguments, **streams):
    """Start `tamis translate` with the model in `folder`. Streams that are not given are pipes."""
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
    command = [BIN / "tamis", "translate", "--model", folder, *arguments]
    return subprocess.Popen(command, cwd=folder, **streams)


def test_one_line_out_for_each_line_of_a_file(folder, tmp_path):
    split = FIRST.replace(" ", "\r", 1).replace(" ", "\u2028", 1)
    text = f"\ufeff{split}\r\n\r\n{'red cat ' * 100}\n{SECOND}"
    (tmp_path / "input").write_bytes(text.encode())
    output, notes = start(folder, "--beam", "2", tmp_path / "input").communicate()
    first, blank, overlong, last, end = output.decode().split("\n")
    assert (first, blank, last, end) == (FIRST, "", SECOND, "")
    assert len(overlong.split()) > 150
    assert b"Line 3: a sentence is long" in notes


def test_a_pipe_gets_each_answer_at_once_and_bad_bytes_get_their_line(folder):
    process = start(folder)
    process.stdin.write(f"{FIRST}\n".encode())
    process.stdin.flush()
    assert process.stdout.readline().decode() == f"{FIRST}\n"
    output, error = process.communicate(f"{SECOND}\n".encode() + b"caf\xe9\n")
    assert (process.returncode, output.decode()) == (1, f"{SECOND}\n")
    assert error.startswith(b"Error: standard input, line 3: byte 0xE9 is not UTF-8")


def test_a_user_at_a_terminal_is_told_the_direction_and_gets_a_translation(folder):
    keyboard, terminal = pty.openpty()
    process = start(folder, stdin=terminal)
    os.write(keyboard, f"{FIRST}\n\x04".encode())
    output, notes = process.communicate()
    assert (process.returncode, output.decode()) == (0, f"{FIRST}\n")
    assert b"Translating en to fr" in notes


@pytest.mark.parametrize("name", [CONFIG, WEIGHTS, TOKENIZER])
def test_a_cut_or_missing_file_is_named(folder, tmp_path, name):
    path = shutil.copytree(folder, tmp_path / "copy") / name
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(UserError, match=f"{name} is damaged"):
        load_model(path.parent, CPU)
    path.unlink()
    with pytest.raises(UserError, match=f"{name} does not exist"):
        load_model(path.parent, CPU)


def test_a_model_from_a_later_release_is_refused(folder, tmp_path):
    path = shutil.copytree(folder, tmp_path / "copy") / CONFIG
    path.write_text(path.read_text().replace('"format_version": ', '"format_version": 9'))
    with pytest.raises(UserError, match=r"format 9\d.*Upgrade Tamis"):
        load_model(path.parent, CPU)


@pytest.mark.parametrize("name", ["model", "language model"])
def test_one_changed_bit_of_the_weights_is_noticed(folder, tmp_path, name):
    copy = tmp_path / "copy"
    if name == "model":
        shutil.copytree(folder, copy)
        load = partial(load_model, device=CPU)
    else:
        load = load_language_model
        save_language_model(load_language_model(ROOT / "tests/stored/language-model-1/gpt"), copy)
    content = bytearray((copy / "model.safetensors").read_bytes())
    content[-200] ^= 1
    (copy / "model.safetensors").write_bytes(content)
    with pytest.raises(UserError, match=r"model\.safetensors is damaged"):
        load(copy)


def run(folder, *arguments, text=""):
    """Run the command on this input, and return its exit status, its output and its notes."""
    process = start(folder, *arguments)
    output, notes = process.communicate(text.encode())
    return process.returncode, output.decode(), notes.decode()


def test_json_has_the_best_translations_with_confidence_and_warnings(folder):
    german = "Die Verbindung zu dem Gerät konnte leider nicht hergestellt werden."
    _, output, _ = run(folder, "--json", "--n-best", "3", text=f"  {FIRST} \n{german}\n\n")
    sure, foreign, blank = map(json.loads, output.splitlines())
    assert (sure["text"], blank["text"]) == (f"  {FIRST} ", "")
    assert len({each["text"] for each in sure["n_best"]}) == 3
    assert sure["confidence"] > max(0.8, foreign["confidence"], sure["n_best"][1]["confidence"])
    assert "language" in foreign["warnings"]


def test_output_writes_a_new_file_and_refuses_one_that_exists(folder, tmp_path):
    path = tmp_path / "input"
    path.write_text(f"{FIRST}\n")
    status, _, error = run(folder, path, "--output", path)
    assert (status, "exists already" in error) == (1, True)
    assert run(folder, path, "--model", folder, "--output", tmp_path / "new")[:2] == (0, "")
    assert (tmp_path / "new").read_text() == path.read_text() == f"{FIRST}\n"
