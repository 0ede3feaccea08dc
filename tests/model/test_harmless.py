import pytest

from backport.model.harmless import disarm, harmless
from backport.render.escape import markdown

PAGE = "https://forge.example/acme/engine"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Count pages (#12)", "Count pages (a/b/c#12)"),
        ("See !12, GH-13 and other/repo#14.", "See a/b/c!12, a/b/c#13 and other/repo#14."),
        ("After #12/#13", "After a/b/c#12/ a/b/c#13"),
        ("`code` #12 `code`", "`code` a/b/c#12 `code`"),
        ("```\n#1 main\n```\nSee #2", "```\n#1 main\n```\nSee a/b/c#2"),
        ("List:\n\n    - see #2", "List:\n\n    - see a/b/c#2"),
        ("Fixes #12, #13 and closes #14", "Fixes upstream a/b/c#12, a/b/c#13 and closes upstream a/b/c#14"),
        ("FIX:#12", "FIX: upstream a/b/c#12"),
        ("**Resolves:** other/repo#8", "**Resolves:** upstream other/repo#8"),
        ("Closing issues #1 and #2", "Closing upstream issues a/b/c#1 and a/b/c#2"),
        ("Implements engine#3", "Implements upstream engine#3"),
        ("reopens\n!3", "reopens\nupstream a/b/c!3"),
        (f"Fixes: {PAGE}/issues/7", f"Fixes: upstream {PAGE}/issues/7"),
        (f"fixed <{PAGE}/-/work_items/7>", f"fixed upstream <{PAGE}/-/work_items/7>"),
        (f"Fix [the hang]({PAGE}/issues/7)", f"Fix upstream [the hang]({PAGE}/issues/7)"),
        ("```\nfixes #12\n```", "```\nfixes upstream #12\n```"),
        ("Docs [skip ci] [CI SKIP] [no ci]", "Docs (skip ci) (CI SKIP) (no ci)"),
        ("`[skip actions]` [actions skip] [ci-skip]", "`(skip actions)` (actions skip) (ci-skip)"),
        ("Docs\n\n\nskip-checks:true", "Docs\n\n\nUpstream-skipped-checks:true"),
        ("Docs\n/close\n/v1/models is slow", "Docs\n /close\n/v1/models is slow"),
    ],
)
def test_what_a_forge_would_act_on_is_rewritten_once(text, expected):
    assert harmless(text, "a/b/c") == expected
    assert harmless(expected, "a/b/c") == expected


@pytest.mark.parametrize(
    "text",
    [
        "worker #0 hangs, and the bar is #008000 or #12ab34",
        "see [limits](#2-limits) and https://example.com/guide/#3",
        "&#38; and `#12` and ``a ` #12``",
        "~~~text\n#1 run()\n#2 main()\n~~~",
        "It hangs in:\n\n    #1 run()\n    #2 main()",
        "#1  0x00007f3a in run ()",
        "Fix CVE-2026-1234, fix UTF-8, and prefix other/repo#8",
        "Fixes: 1a2b3c4d5e6f (the pool)",
        f"Fix {PAGE}/blob/main/README.md",
        "[Layer Skip] on the branch user/gh-12-limit, if x!=1",
    ],
)
def test_other_text_stays(text):
    assert harmless(text, "a/b") == text


def test_without_a_project_a_number_links_nowhere():
    assert harmless("Fixes #12, as !13 and GH-14 did", None) == "Fixes no. 12, as no. 13 and no. 14 did"


def test_any_text_in_a_description_is_disarmed():
    assert markdown("closes\na/b#8 [skip ci]") == "closes upstream a/b#8 (skip ci)"
    assert markdown("/relate !3 GH-4") == "\\/relate `!3` `GH-4`"
    assert markdown("`#7`") == "\\` `#7`\\`"
    assert disarm("see #7") == "see #7"
