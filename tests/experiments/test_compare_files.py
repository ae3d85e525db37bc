"""Test `tamis compare` on output files, which needs no project."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from tamis.cli.main import app
from tamis.common.files import write_csv
from tests.support.toy import natural_pairs

REFERENCES = [source for source, _ in natural_pairs(150)]
# This line would become markup, a link and a mention if it were not escaped.
HOSTILE = "<img src=x> | `a` @someone [link](x)"


def compare_files(tmp_path, a, b, *options, status=0):
    """Compare the texts `a` and `b` as files, and return the output, or the error if one is due."""
    for name, content in (("ref", "\n".join(REFERENCES) + "\n"), ("a", a), ("b", b)):
        (tmp_path / name).write_bytes(content.encode())
    files = [str(tmp_path / name) for name in ("ref", "a", "b")]
    done = CliRunner().invoke(app, ["compare", "--lang", "en", *options, "--ref", *files])
    assert done.exit_code == status, done.output
    return done.stderr if status else done.stdout


def test_files_are_compared_however_they_were_saved(tmp_path):
    worse = [" ".join(text.split()[::-1]) if n % 3 else text for n, text in enumerate(REFERENCES)]
    plain = compare_files(tmp_path, "\n".join(REFERENCES), "\n".join(worse), "--json")
    saved = compare_files(
        tmp_path, "\ufeff" + "\r\n".join(REFERENCES), " \n".join(worse) + "\n\n\n", "--json"
    )
    assert plain == saved
    found = json.loads(plain)
    assert found["bleu"]["a"] == 100
    assert found["bleu"]["low"] < found["bleu"]["delta"] < found["bleu"]["high"] < 0
    assert found["chrf"]["p"] < 0.01
    assert found["verdict"].startswith("B is worse")
    assert (found["gained"], len(found["lost"])) == ([], 5)


def test_files_of_other_lengths_are_refused(tmp_path):
    said = compare_files(tmp_path, "\n".join(REFERENCES), "\n".join(REFERENCES[1:]), status=1)
    assert re.search(r"b has 149 lines, and .*ref has 150", said)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([*REFERENCES[:40], *REFERENCES[41:], "End"], "B has slipped by 1 line from line 41 on"),
        (["", "", *REFERENCES[:-2]], "B has slipped by 2 lines from line 3 on"),
        (REFERENCES[:30] + [" "] * 120, "B is empty on 120 of 150 lines, first on line 31"),
        (sorted(REFERENCES), "B is in another order"),
    ],
)
def test_a_faulty_output_gets_its_cause_and_no_verdict(tmp_path, lines, cause):
    found = json.loads(compare_files(tmp_path, "\n".join(REFERENCES), "\n".join(lines), "--json"))
    assert cause in found["verdict"]
    assert not found["bleu"]["significant"]


def test_a_merely_bad_output_is_called_worse(tmp_path):
    unrelated = "\n".join(source for source, _ in natural_pairs(150, seed=9))
    assert "B is worse" in compare_files(tmp_path, "\n".join(REFERENCES), unrelated)


def test_documents_are_resampled_whole(tmp_path):
    (tmp_path / "documents").write_text("".join(f"talk {n // 15}\n" for n in range(150)))
    a = "\n".join(REFERENCES)
    b = "\n".join([text[::-1] for text in REFERENCES[:30]] + REFERENCES[30:])
    options = ("--json", "--documents", str(tmp_path / "documents"))
    by_line = json.loads(compare_files(tmp_path, a, b, "--json"))
    by_document = json.loads(compare_files(tmp_path, a, b, *options))
    assert (by_line["bleu"]["significant"], by_document["bleu"]["significant"]) == (True, False)
    assert by_document["clusters"] == 10
    (tmp_path / "documents").write_text("one\n")
    assert "has 1 names" in compare_files(tmp_path, a, b, *options, status=1)


def test_text_stays_text_in_markdown_on_a_page_and_in_a_sheet(tmp_path):
    b = "\n".join([HOSTILE, *REFERENCES[1:]])
    page = tmp_path / "page.html"
    printed = compare_files(tmp_path, "\n".join(REFERENCES), b, "--markdown", "--html", str(page))
    assert "| `` <img src=x> \\| `a` @someone [link](x) `` |" in printed
    assert "&lt;img src=x&gt;" in page.read_text()
    write_csv(tmp_path / "sheet.csv", [{"name": "=1+1", "number": -1.5}])
    assert (tmp_path / "sheet.csv").read_text() == "name,number\n'=1+1,-1.5\n"


def test_three_systems_are_ranked_in_groups(tmp_path):
    def damaged(every, first=0):
        """Return the references without the first word of every so many lines."""
        lines = list(REFERENCES)
        for row in range(first, len(lines), every):
            lines[row] = lines[row].partition(" ")[2]
        return "\n".join(lines)

    third = tmp_path / "c_1"
    third.write_text(damaged(10))
    options = damaged(2), damaged(2, 1), str(third)
    groups = json.loads(compare_files(tmp_path, *options, "--json"))["groups"]
    assert [sorted(Path(name).name for name in group) for group in groups] == [["c_1"], ["a", "b"]]
    table = compare_files(
        tmp_path, *options, "--latex", "--metric", "TER", "--svg", str(tmp_path / "f")
    )
    assert "Group & System & TER & BLEU & chrF" in table
    assert r"c\_1" in table
    assert r"nrefs:1\textbar{}" in table
    assert ElementTree.parse(tmp_path / "f/ranking.svg").getroot().tag.endswith("svg")
    assert "There is no metric comet" in compare_files(
        tmp_path, *options, "--metric", "comet", status=1
    )
