"""A claim is no wider than what was carried and committed: parts of fixes, faulty copies, and unsaved work."""

import pytest

from support.cli import backport
from support.git import Repo, write_files
from support.shop import BUGGY, FIXED, PRICES, START

TAX, KERNEL = "shop/tax.py", "csrc/total.cu"
MORE = {
    TAX: "def tax(amount):\n    return amount * 2\n",
    KERNEL: "int first() {\n  return 1;\n}\n",
    "docs/tax.md": "Tax\n",
}
FIX = {
    PRICES: FIXED,
    TAX: MORE[TAX].replace("2", "0.2"),
    KERNEL: MORE[KERNEL].replace("1", "0"),
    "docs/tax.md": "20%\n",
}


class Case:
    def __init__(self, folder):
        self.upstream = Repo(folder / "upstream", START | MORE)
        self.fork = self.upstream.clone(folder / "fork")
        self.fix = self.upstream.commit(FIX, "Fix CVE-2099-0001")

    def apply(self, *options):
        return backport(
            "apply", self.fix, "--from", self.upstream, "-C", self.fork, "--json", "--no-verify", *options
        ).result

    def ask(self, *words):
        return backport(*words, "-C", self.fork, "--json")

    def vex(self):
        return self.ask("report", "openvex").json["document"]["statements"][0]["status"]

    def component(self):
        return self.ask("report", "cyclonedx").json["document"]["components"][0]


@pytest.fixture
def case(tmp_path):
    return Case(tmp_path)


@pytest.mark.parametrize("lacking", [TAX, KERNEL])
def test_a_fix_without_some_of_its_code_is_partial_everywhere(case, lacking):
    assert case.apply("--exclude", lacking)["partial"]
    for command in ("status", "verify", "audit"):
        result = case.ask(command).result
        assert (result["status"], result["partial"], result["left_out"]) == ("present", True, [lacking])
    assert lacking in backport("status", "-C", case.fork).out
    assert lacking in backport("report", "pr", "-C", case.fork).out
    assert case.vex() == "under_investigation"
    assert case.component()["properties"] == [{"name": "backport:partial", "value": case.fix[:12]}]
    assert case.component()["pedigree"]["patches"][0]["resolves"] == []


def test_the_rest_of_a_fix_makes_it_whole(case):
    case.apply("--include", PRICES)
    assert case.ask("status", case.fix, "--from", case.upstream).result["status"] == "applies"
    assert case.apply()["status"] == "applied"
    assert [fix["partial"] for fix in case.ask("audit").json["results"]] == [False, False]
    assert case.vex() == "fixed"


def test_a_fix_without_its_documentation_is_whole(case):
    assert not case.apply("--exclude", "docs")["partial"]
    assert case.vex() == "fixed"


@pytest.mark.parametrize("staged", [False, True])
def test_documents_speak_of_the_commit_and_not_of_unsaved_work(case, staged):
    case.apply("--no-commit")
    if staged:
        case.fork.git("add", "-A")
    assert (case.vex(), case.component().get("pedigree", {})) == ("affected", {})
    case.fork.commit({})
    write_files(case.fork.path, {PRICES: BUGGY})
    assert case.vex() == "fixed"


@pytest.mark.parametrize("path", [PRICES, "shop/volta.py"])
def test_a_faulty_copy_is_named_and_then_fixed(case, path):
    copy = BUGGY[BUGGY.index("def total") : BUGGY.index("\n\ndef describe")].replace("total", "total_sm70")
    case.fork.commit({path: f"{BUGGY}\n\n{copy}" if path == PRICES else copy})
    assert [(one["path"], one["definition"]) for one in case.apply()["faulty_copies"]] == [(path, "total_sm70")]
    assert "total_sm70" in backport("report", "pr", "-C", case.fork).out.replace("\\", "")
    assert case.vex() == "under_investigation"

    result = case.apply("--also-copies")

    assert (result["status"], result["needs_review"], result["faulty_copies"][0]["fixed"]) == ("applied", True, True)
    assert "items[1:]" not in case.fork.read(path)
    assert case.ask("audit").code == 0
    case.fork.commit({PRICES: case.fork.read(PRICES).replace("in items:", "in items[1:]:", 1)})
    assert case.ask("audit").result["status"] == "removed"


NEEDS_RATE = (
    "from shop.prices import total\nfrom shop.rates import RATE\n\n\ndef test_it():\n    assert total([1, 2]) == RATE\n"
)


@pytest.mark.parametrize("how", ["untracked", "staged", "edited"])
def test_unsaved_work_is_no_part_of_a_proof(shop, how):
    shop.upstream.git("reset", "-q", "--hard", "HEAD~1")
    fix = shop.upstream.commit({PRICES: FIXED, "tests/test_rate.py": NEEDS_RATE, "shop/__init__.py": ""}, "Fix")
    if how != "untracked":
        shop.fork.commit({"shop/rates.py": "RATE = 7\n"})
    write_files(shop.fork.path, {"shop/rates.py": "RATE = 3\n"})
    if how == "staged":
        shop.fork.git("add", "-A")

    assert backport("apply", fix, *shop.where, "--dry-run", "--json").result["proof"] != "proven"

    uncommitted = backport("apply", fix, *shop.where, "--no-commit", "--json").result
    assert uncommitted["proof"] == "proven"
    assert any("shop/rates.py" in note for note in uncommitted["evidence"]["not_tested"])


def test_each_fix_of_a_series_is_imported_without_unsaved_work(shop, tmp_path):
    fixed = "import shop.rates\nSIZE = 2\n"
    shop.fork.commit({"shop/rates.py": ""} | {f"shop/{name}.py": fixed.replace("2", "1") for name in "ab"})
    patches = []
    for name in "ab":
        patches.append(tmp_path / f"{name}.patch")
        hunk = "@@ -1,2 +1,2 @@\n import shop.rates\n-SIZE = 1\n+SIZE = 2\n"
        patches[-1].write_text(f"--- a/shop/{name}.py\n+++ b/shop/{name}.py\n{hunk}")
    write_files(shop.fork.path, {"shop/rates.py": "raise RuntimeError('unsaved')\n"})

    results = backport("apply", *patches, "-C", shop.fork, "--json").json["results"]
    seen = [one["message"] for result in results for one in result["evidence"]["observations"] if one["holds"]]
    assert seen == ["shop.a imports", "shop.b imports"]
    assert shop.fork.read("shop/b.py") == fixed
