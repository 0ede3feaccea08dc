import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import msgspec
import pytest

from backport.formats.patchset import Origin
from backport.result import Problem, Proof
from support.cli import backport
from support.git import write_files
from support.records import FAULTY, FIXED, HOSTILE, POOL, a_fix, a_proof, a_record, a_result, diff, save

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
needs_browser = pytest.mark.skipif(not BROWSER, reason="chromium is not on PATH")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def all(self, tag):
        return [attributes for name, attributes in self.elements if name == tag]

    @property
    def cells(self):
        return [link for link in self.all("a") if "data-tone" in link]


def cell(fork, name, **fields):
    result = a_result(a_fix(name), **{"status": "applies", **fields})
    return {**msgspec.to_builtins(result), "fork": fork, "device": "cpu", "expected": None, "ok": True}


@pytest.fixture
def matrix(tmp_path):
    untested = Proof(verdict="unverified")
    problem = Problem(kind="conflict", message=HOSTILE, path=HOSTILE, upstream_diff=HOSTILE, fork_code=HOSTILE)
    results = [
        cell("old", "round-up", diff=diff({POOL: FAULTY}, {POOL: FIXED}).decode() + HOSTILE, evidence=a_proof(HOSTILE)),
        cell("old", "guard", status="not-affected", evidence=untested, reason=HOSTILE),
        cell("new", "round-up", status="present", evidence=a_proof(verdict="passes", red=None)),
        cell("new", "guard", status="conflict", evidence=untested, problems=[problem]),
        {**cell("odd", "round-up"), "expected": "present passes", "ok": False},
    ]
    grid = {
        "format": 1,
        "fixes": ["round-up@1", "guard@1"],
        "forks": [{"name": name, "source": name, "digest": None} for name in ("old", "new", "odd")],
        "results": results,
        "faults": [
            {"fork": "odd", "device": "cpu", "fix": "guard@1", "message": HOSTILE, "hint": None, "expected": None}
        ],
        "shard": None,
        "plan": "0",
        "missing_shards": [],
        "ok": False,
    }
    (tmp_path / "matrix.json").write_text(json.dumps(grid))
    outcome = backport("report", "html", "--matrix", tmp_path / "matrix.json", "-o", tmp_path / "page.html")
    assert outcome.code == 0, outcome.err
    return tmp_path / "page.html"


def browse(page, address, *options):
    quiet = ["--disable-background-networking", "--disable-component-update", "--no-first-run", "--disable-gpu"]
    command = [BROWSER, "--headless", "--no-sandbox", f"--user-data-dir={page.parent / 'profile'}", *quiet, *options]
    done = subprocess.run([*command, page.as_uri() + address], capture_output=True, text=True, timeout=180, check=True)
    return done.stdout


def test_each_cell_has_a_tone_a_word_and_its_details(matrix):
    page = Page(matrix.read_text())

    assert [one["data-tone"] for one in page.cells] == ["proven", "neutral", "present", "bad", "bad", "bad"]
    assert [one["href"] for one in page.cells] == [f"#{section['id']}" for section in page.all("section")]
    for expected in ("+    return (length + PAGE - 1) // PAGE", "1 passed, 1 failed", "expects: present passes"):
        assert expected in page.text


def test_the_page_needs_nothing_else_and_foreign_text_stays_text(matrix):
    text = matrix.read_text()
    page = Page(text)

    assert [len(page.all(tag)) for tag in ("script", "style", "img", "link")] == [1, 1, 0, 0]
    assert all(link["href"].startswith("#") for link in page.all("a"))
    assert not re.search('url\\(|@import|src="|\x1b|\u202e', text)
    assert "<img src=x>" in page.text


def test_one_fork_shows_its_history_and_what_the_audit_finds(tmp_path):
    fork = write_files(tmp_path / "fork", {POOL: FIXED})
    assert "There are no records" in backport("report", "html", "-C", fork).out
    fix = a_fix(origin=Origin(url="javascript://example.com/%0aalert(1)", author=HOSTILE))
    records = [save(fork, a_record(fork, event, fix)) for event in ("applied", "verified")]

    page = Page(backport("report", "html", "-C", fork).out)
    assert [one["data-tone"] for one in page.cells] == ["proven"]
    assert all(record.name in page.text for record in records)
    assert page.all("a") == page.cells

    write_files(fork, {POOL: FAULTY})
    [only] = Page(backport("report", "html", "-C", fork).out).cells
    assert only["data-tone"] == "bad" and "removed" in only["data-words"]


@pytest.mark.parametrize("content", ["", "[]", '{"format": 1, "results": 3}'])
def test_a_file_that_is_no_matrix_is_bad_input(tmp_path, content):
    (tmp_path / "matrix.json").write_text(content)

    assert backport("report", "html", "--matrix", tmp_path / "matrix.json").code == 2


@needs_browser
def test_the_script_runs_under_the_pages_policy_and_filters(matrix):
    dom = browse(matrix, "?filter=GUARD+new#cell-3", "--dump-dom")
    page = Page(dom)

    assert [one["href"] for one in page.cells if "filtered" not in one["class"]] == ["#cell-3"]
    assert [one["href"] for one in page.cells if one.get("aria-current")] == ["#cell-3"]
    assert sum("hidden" in row for row in page.all("tr")) == 2
    assert "<title>Fixes by fork</title>" in dom


@needs_browser
@pytest.mark.parametrize(
    ("theme", "is_light", "is_coloured"), [("light", True, True), ("dark", False, True), ("plain", True, False)]
)
def test_the_themes_as_drawn(matrix, theme, is_light, is_coloured):
    from PIL import Image, ImageStat

    shot = matrix.with_name("shot.png")
    browse(matrix, f"?theme={theme}#cell-0", f"--screenshot={shot}", "--window-size=1300,800", "--disable-lcd-text")
    with Image.open(shot) as image:
        pixels = image.convert("RGB")

    coloured = sum(count for count, colour in pixels.getcolors(1 << 24) if max(colour) - min(colour) > 30)
    assert (ImageStat.Stat(pixels.convert("L")).mean[0] > 128) == is_light
    assert (coloured > 1000) == is_coloured
