"""`not-affected` holds only where nothing suggests that the fork has the bug."""

import pytest

from backport.history import reader
from support.cli import backport
from support.git import Repo

STEP = "def step(batch, cache):\n    batch.begin()\n{}    batch.run(cache)\n    return batch\n"
TRIM = "    if batch.length > cache.capacity:\n        batch.trim(cache)\n"
WORKAROUND = "    if batch.on_rocm:\n        cache.clear_padding_rows()\n"


def answer(folder, feature, fixed, own):
    """Upstream writes `feature` after the fork left, and then corrects it. The fork commits the files `own`."""
    upstream = Repo(folder / "upstream", {"step.py": STEP.format(""), "README.md": "Steps\n"})
    fork = upstream.clone(folder / "fork")
    upstream.commit({"step.py": STEP.format(feature)}, "Add a feature")
    fix = upstream.commit({"step.py": STEP.format(fixed)}, "Fix it")
    fork.commit(own)
    return backport("status", fix, "--from", upstream, "-C", fork, "--json").result


def test_a_fork_without_the_feature_is_not_affected(tmp_path):
    own = {"step.py": STEP.format("") + "\n\ndef idle():\n    return None\n"}
    assert answer(tmp_path, TRIM, TRIM.replace(">", ">="), own)["status"] == "not-affected"


@pytest.mark.parametrize(
    "own",
    [
        {
            "step.py": STEP.format(
                "    size, room = len(batch), cache.room()\n    if size > room:\n        batch.cut()\n"
            )
        },
        {"step.py": STEP.format("    if not cache.capacity >= batch.length:\n        batch.trim(cache)\n")},
        {"fits.py": "def overflows(batch, cache):\n    return cache.capacity < batch.length\n"},
    ],
    ids=["other names", "negated", "in another file"],
)
def test_the_fault_in_other_words(tmp_path, own):
    assert answer(tmp_path, TRIM, TRIM.replace(">", ">="), own)["status"] in ("conflict", "needs-prerequisite")


@pytest.mark.parametrize(
    ("feature", "fixed"),
    [
        (WORKAROUND, "    cache.clear_padding_rows()\n"),
        (WORKAROUND.replace("on_rocm", "on_rocm and batch.is_padded"), WORKAROUND.replace("on_rocm", "is_padded")),
        (WORKAROUND, WORKAROUND.replace("on_rocm", "on_rocm or batch.on_volta")),
        (WORKAROUND.replace("on_rocm", "arch in (GFX90,)"), WORKAROUND.replace("on_rocm", "arch in (GFX90, SM70)")),
    ],
    ids=["unconditional", "one condition less", "an alternative", "a longer list"],
)
def test_a_fix_that_frees_a_workaround_which_the_fork_lacks(tmp_path, feature, fixed):
    assert answer(tmp_path, feature, fixed, {})["status"] in ("applies", "conflict", "needs-prerequisite")


@pytest.mark.parametrize("work", [0, 500, 900])
def test_a_search_that_runs_out_claims_nothing_and_says_so(tmp_path, monkeypatch, work):
    monkeypatch.setattr(reader.Reader, "allow", lambda self, _=None: setattr(self, "_work_left", work))
    result = answer(tmp_path, TRIM, TRIM.replace(">", ">="), {})
    assert (result["status"], reader.RAN_OUT in result["problems"][0]["hint"]) == ("conflict", True)
