"""These tests use the review page in Chromium."""

import json
import shlex
import shutil

import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from tamis.cleaning.review import histograms
from tamis.cli.main import app
from tests.support.toy import write_aligned

BROWSER = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
pytestmark = pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")

MARKUP = "</script><img src=x onerror=alert(1)><!--"
PAIRS = [
    (f"Room {n} " + "is big " * (n % 6) + "now", f"חדר {n} " + "גדול מאוד " * (n % 6))
    for n in range(300)
]
PAIRS += [
    (f"Say {MARKUP}", f"אמור {MARKUP}"),
    ("Wi-Fi is off", "Wi-Fi כבוי &amp; מנותק"),
    ("3 cats", "4 חתולים"),
]
OPTIONS = ["--src", "en", "--tgt", "he", "-S", "filter.strict.max_near_copies=null"]
OPTIONS += ["-S", "filter.strict.max_length_ratio=null"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER)


@pytest.fixture
def cleaned(tmp_path):
    """Return a function that runs `tamis clean` into a folder, and returns the scores."""

    def run(out, *options, pairs=PAIRS):
        write_aligned(tmp_path / "train", pairs, ("en", "he"))
        arguments = [
            "clean",
            str(tmp_path / "train"),
            "--out",
            str(tmp_path / out),
            *OPTIONS,
            *options,
        ]
        result = CliRunner().invoke(app, arguments)
        assert result.exit_code == 0, result.stderr
        return pl.read_parquet(tmp_path / out / "scores.parquet")

    return run


@pytest.fixture
def open_members(browser, tmp_path):
    """Yield a function that opens a folder's review page. Any error or other request fails."""
    page = browser.new_page()
    faults = []
    page.set_default_timeout(20_000)
    for event in ("pageerror", "console", "dialog"):
        page.on(event, lambda fault: faults.append(fault))

    def note_other_request(request):
        if not request.url.endswith("review.html"):
            faults.append(request)

    page.on("request", note_other_request)

    def open_page(out):
        page.goto((tmp_path / out / "review.html").as_uri())
        return page

    yield open_page
    page.close()
    assert not faults


def test_a_dragged_limit_counts_the_whole_corpus_and_gives_its_option(
    cleaned, open_members, monkeypatch
):
    monkeypatch.setattr(histograms, "SHOWN_WHOLE", 10)
    monkeypatch.setattr(histograms, "OF_THE_KEPT", 10)
    cleaned("first")
    page = open_members("first")
    assert "a sample of" in page.inner_text("body")
    page.get_by_role("tab", name="too_many_words").click()
    box = page.locator("#bars").bounding_box()
    page.mouse.move(box["x"] + box["width"] - 5, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 20, steps=3)
    page.mouse.up()
    options = shlex.split(page.input_value("#options"))
    limit = int(options[1].removeprefix("filter.strict.max_words="))
    past, within = (
        list(map(int, part.locator("b").all_inner_texts()))
        for part in page.locator("section").all()
    )
    assert within[0] <= limit < past[0] == min(past)
    dropped = (cleaned("second", *options)["reason"] == "too_many_words").sum()
    assert dropped >= 50
    assert f"max_words {limit}: {dropped} of 303 pairs are above it" in page.inner_text("#effect")


def test_marks_are_made_by_keyboard_and_saved_with_the_earlier_ones(
    cleaned, open_members, tmp_path
):
    def mark(page, words, tabs, name):
        """Search for a pair, mark it and save the marks. Return the options that name the file."""
        page.locator("[aria-selected=true]").focus()
        page.keyboard.press("Home")
        page.keyboard.type(f"/{words}")
        for key in ["Tab"] * tabs + ["Enter"]:
            page.keyboard.press(key)
        assert page.locator("[aria-pressed=true]").count() == 1
        with page.expect_download() as download:
            page.locator("#save").press("Enter")
        download.value.save_as(tmp_path / name)
        return ["--overrides", str(tmp_path / name)]

    assert cleaned("first")["reason"][-2:].to_list() == [None, "numbers"]
    cleaned("second", *mark(open_members("first"), "CATS", 1, "one.json"))
    scores = cleaned(
        "third", *mark(open_members("second"), "wi-fi", 2, "two.json"), pairs=PAIRS[::-1]
    )
    assert scores["reason"][:2].to_list() == [None, "override"]
    assert json.loads((tmp_path / "two.json").read_text())["pairs"][1]["tgt"] == PAIRS[-2][1]


def test_corpus_text_stays_text_and_reads_in_its_direction(cleaned, open_members):
    cleaned("first")
    page = open_members("first")
    page.get_by_role("tab", name="All pairs").click()
    page.fill("#search", "onerror")
    assert page.locator("#lists [lang]").all_inner_texts() == list(PAIRS[-3])
    assert page.locator("img").count() == 0
    page.fill("#search", "Wi-Fi")
    directions = page.locator("#lists [lang]").evaluate_all(
        "all => all.map(e => getComputedStyle(e).direction)"
    )
    assert directions == ["ltr", "rtl", "rtl"]
    assert page.inner_text("del") == PAIRS[-2][1]
