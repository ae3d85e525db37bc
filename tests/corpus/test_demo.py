"""The demo is fetched by the real pip and split, from a made-up wheel."""

import json
from dataclasses import replace
from zipfile import ZipFile

import polars as pl
import pytest

from tamis.common.files import file_sha256
from tamis.corpus.settings import DemoSource
from tamis.errors import UserError
from tests.support.toy import CORPUS, download, texts, toy_pairs

PAIRS = toy_pairs(600)


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Make a wheel of 200 components that pip finds offline, and return its settings."""
    wheel = tmp_path / "strings-1.0-py3-none-any.whl"
    with ZipFile(wheel, "w") as archive:
        metadata = "Metadata-Version: 2.1\nName: strings\nVersion: 1.0\nRequires-Python: >=3.14\n"
        archive.writestr("strings-1.0.dist-info/METADATA", metadata)
        archive.writestr("strings-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        for number in range(200):
            messages = [*PAIRS[3 * number : 3 * number + 3], ("Password", "Mot de passe")]
            messages.append((f"Brand {number}",) * 2)
            english = {
                "only_english": "Lost",
                "step": {str(k): p[0] for k, p in enumerate(messages)},
            }
            french = {"step": {str(k): p[1] for k, p in reversed(list(enumerate(messages)))}}
            folder = f"homeassistant/components/part{number}/translations"
            archive.writestr(f"{folder}/en.json", json.dumps(english))
            archive.writestr(f"{folder}/fr.json", json.dumps(french))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setattr(
        "tamis.corpus.sources.wheels.user_cache_path", lambda *_, **__: tmp_path / "cache"
    )
    (tmp_path / "cache").mkdir()
    return DemoSource("strings==1.0", file_sha256(wheel), "3.14.2")


def test_components_are_held_out_whole_and_without_what_train_has(source, tmp_path):
    train, valid, test = download(CORPUS, source, tmp_path).values()
    assert (train.height, valid.height, test.height) == (830, 51, 51)
    assert sum(table["origin"].n_unique() for table in (train, valid, test)) == 200
    assert set(pl.concat([valid, test]).select("src", "tgt").rows()) < set(PAIRS)
    assert not set(train["src"]) & {*valid["src"], *test["src"]}

    next(tmp_path.glob("*.whl")).unlink()  # From here on, only the cache has it.
    backwards = download(replace(CORPUS, src="FR", tgt="en"), source, tmp_path)
    assert {pair[::-1] for pair in texts(backwards["test"])} == set(texts(test))
    with pytest.raises(UserError, match=r"no language de.*: en, fr"):
        download(replace(CORPUS, tgt="de"), source, tmp_path)


def test_a_wheel_with_another_hash_is_neither_used_nor_kept(source, tmp_path):
    with pytest.raises(UserError, match=f"has sha256 {source.sha256}"):
        download(CORPUS, replace(source, sha256="0" * 64), tmp_path)
    assert not list((tmp_path / "cache").iterdir())


def test_a_failed_download_is_explained(source, tmp_path):
    with pytest.raises(UserError, match=r"pip could not download strings==2\.0"):
        download(CORPUS, replace(source, wheel="strings==2.0"), tmp_path)
