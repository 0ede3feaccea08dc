"""The manual's walk-through for a patch series, run on its example."""

import shutil

from support.walkthrough import DOCS, blocks, run_page

PAGE = "walkthroughs/patch-series.md"


def test_the_pages_commands_give_a_patched_release(tmp_path):
    project, cache = shutil.copytree(DOCS.parent / "examples/patch-series", tmp_path / "project"), tmp_path / "cache"

    def resolve_in_an_editor():
        (marked,) = cache.rglob("settings.py")
        assert "<<<<<<<" in marked.read_text()
        marked.write_text(blocks(PAGE, "python")[0])

    run_page(PAGE, project, env={"BACKPORT_CACHE": str(cache)}, before={"backport continue": resolve_in_an_editor})
    engine = project / "engine-1.1/engine"
    assert (engine / "settings.py").read_text() == "TIMEOUT_SECONDS = 600\n"
    assert "raise KeyError(name)" in (engine / "loader/weights.py").read_text()
    assert "continue" in (engine / "scheduler.py").read_text()
