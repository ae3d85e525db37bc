"""The real `datasets` library reads a folder that is laid out like a data set on the Hub."""

import json
from dataclasses import replace

import polars as pl
import pytest

from tamis.common.files import file_sha256
from tamis.corpus.settings import HubSource
from tamis.corpus.sources.paths import user_files
from tamis.errors import UserError
from tests.support.mock_hub import mock_hub
from tests.support.toy import CORPUS, download, texts, toy_pairs

PAIRS = toy_pairs(440)
SPLITS = {"train": PAIRS[:400], "validation": PAIRS[400:420], "test": PAIRS[420:]}
SOURCE = HubSource("wmt", "auto", "main")


def write_dataset(folder, splits):
    """Write a data set with the configs de-en and fr-en, and two Parquet files for each split."""
    card = ["---", "configs:"]
    for config, language in (("de-en", "de"), ("fr-en", "fr")):
        card += [f"- config_name: {config}", "  data_files:"]
        (folder / config).mkdir(parents=True, exist_ok=True)
        for split, pairs in splits.items():
            card += [f"  - split: {split}", f"    path: {config}/{split}-*"]
            for shard, part in enumerate((pairs[:10], pairs[10:])):
                rows = [{"translation": {"en": src, language: tgt}} for src, tgt in part]
                pl.DataFrame(rows).write_parquet(folder / config / f"{split}-{shard}.parquet")
    (folder / "README.md").write_text("\n".join([*card, "---\n"]))


def load(root, source=SOURCE, **changes):
    """Return the pairs of train, valid and test. `changes` are to the corpus's settings."""
    return list(map(texts, download(replace(CORPUS, **changes), source, root).values()))


def test_either_direction_comes_from_one_config(tmp_path):
    write_dataset(tmp_path / "wmt", SPLITS)
    assert load(tmp_path) == list(SPLITS.values())
    assert load(tmp_path, src="fr", tgt="en")[0] == [pair[::-1] for pair in SPLITS["train"]]


def test_line_breaks_and_nulls_do_not_shift_pairs(tmp_path):
    odd = [("one\rtwo", "un\ndeux"), ("three", None)]
    write_dataset(tmp_path / "wmt", {**SPLITS, "train": odd + SPLITS["train"]})
    assert load(tmp_path)[0] == [("one two", "un deux"), ("three", ""), *SPLITS["train"]]


def test_the_cap_reaches_past_the_head(tmp_path):
    write_dataset(tmp_path / "wmt", SPLITS)
    train, _, test = load(tmp_path, max_pairs=40)
    assert len(train) == 40
    assert {PAIRS.index(pair) // 100 for pair in train} == {0, 1, 2, 3}
    assert test == SPLITS["test"]


def test_missing_splits_are_held_out_and_an_edit_is_seen(tmp_path):
    write_dataset(tmp_path / "wmt", SPLITS)
    before = list(map(file_sha256, user_files(SOURCE, CORPUS, tmp_path).values()))
    load(tmp_path)
    write_dataset(tmp_path / "wmt", {"train": PAIRS[:200]})
    assert list(map(file_sha256, user_files(SOURCE, CORPUS, tmp_path).values())) != before
    assert [len(split) for split in load(tmp_path)] == [180, 10, 10]


def test_json_lines_may_have_a_column_for_each_language(tmp_path):
    (tmp_path / "wmt").mkdir()
    rows = [json.dumps({"EN": src, "FR": tgt}) for src, tgt in PAIRS]
    (tmp_path / "wmt/train.jsonl").write_text("\n".join(rows))
    assert sorted(pair for split in load(tmp_path) for pair in split) == sorted(PAIRS)


@pytest.mark.parametrize(
    ("config", "tgt", "expected"),
    [
        ("auto", "ja", "wmt has no en-ja pairs. It offers de-en, fr-en"),
        ("de-en", "fr", "wmt: there is no column for fr among 'en', 'de'"),
        ("cs-en", "fr", "wmt cannot be read.*cs-en"),
    ],
)
def test_a_language_that_the_data_set_lacks_is_refused(tmp_path, config, tgt, expected):
    write_dataset(tmp_path / "wmt", SPLITS)
    with pytest.raises(UserError, match=expected):
        load(tmp_path, replace(SOURCE, config=config), tgt=tgt)


def test_a_download_is_cached_and_goes_on_after_a_failure(project, tmp_path):
    write_dataset(tmp_path / "set", SPLITS)
    project.set({"corpus.preset": "hub", "corpus.hub.name": "owner/set"})
    last = "fr-en/train-1.parquet"
    with mock_hub(tmp_path / "set") as hub:
        address = f"http://127.0.0.1:{hub.server_port}"
        online = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "0"}
        online |= {"HF_UPDATE_DOWNLOAD_COUNTS": "0", "HF_HUB_DISABLE_TELEMETRY": "1"}
        hub.faults[last] = [403, 503]
        assert "are kept" in project.run("dvc", "repro", "download", status=None, **online)
        hub.fetched.clear()
        assert "Trying again" in project.run("dvc", "repro", "download", **online)
        project.run("dvc", "repro", "--force", "download", **online)
    assert [name for name in hub.fetched if name.endswith(".parquet")] == [last, last]
    assert texts(pl.read_parquet(project.root / "data/raw/train.parquet")) == SPLITS["train"]
