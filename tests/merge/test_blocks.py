"""A hunk in Rust, YAML, TOML, JSON, CMake or a Dockerfile goes into its own block, from a commit and from a patch."""

import codecs
import subprocess
from dataclasses import dataclass

import pytest

from backport.merge.hunks.place import place_hunks
from backport.merge.text import merge_text
from backport.patch.diffs import hunks_between
from backport.syntax.blocks.outline import LARGEST_FILE
from support.git import encode
from support.merges import assert_lands, assert_present, assert_stops, edited, merge
from support.patches import Stopped, carry

OLD, FIXED, OWN = "16", "32", "24"


@dataclass(frozen=True)
class Sample:
    """A file of blocks that are alike but for NAME and one VALUE. `comment` is how a line is commented out."""

    path: str
    block: str
    comment: str = "# "
    head: str = ""
    between: str = "\n"
    tail: str = ""

    def file(self, **values):
        blocks = (self.block.replace("NAME", name).replace("VALUE", value) for name, value in values.items())
        return self.head + self.between.join(blocks) + self.tail


SAMPLES = {
    "rust function": Sample(
        "src/pool.rs",
        "pub fn NAME(free: usize) -> usize {\n    let free = free.max(1);\n    let batch = VALUE;\n"
        "    let rounds = free / batch;\n    rounds.min(LIMIT)\n}\n",
        "// ",
    ),
    "rust impl": Sample(
        "src/pool.rs",
        "impl Sizing for NAME {\n    fn rounds(&self) -> usize {\n        let batch = VALUE;\n"
        "        self.free.max(1) / batch\n    }\n}\n",
        "// ",
    ),
    "yaml key": Sample(
        "ci/jobs.yml",
        "  NAME:\n    queue: small_cards\n    batch: VALUE\n    retries: 2\n    shell: bash\n",
        head="jobs:\n",
    ),
    "yaml item": Sample(
        "ci/steps.yaml",
        "- label: NAME\n  queue: small_cards\n  batch: VALUE\n  retries: 2\n  shell: bash\n",
        head="steps:\n",
    ),
    "yaml document": Sample(
        "deploy.yaml", "kind: NAME\nqueue: small_cards\nbatch: VALUE\nretries: 2\nshell: bash\n", between="---\n"
    ),
    "yaml template": Sample(
        "templates/jobs.yaml",
        "  NAME:\n    queue: {{ .Values.queue }}\n    batch: VALUE\n    retries: 2\n    shell: bash\n",
        head="{{- if .Values.enabled }}\njobs:\n",
        tail="{{- end }}\n",
    ),
    "toml table": Sample(
        "pool.toml", '[pool.NAME]\nqueue = "small_cards"\nbatch = VALUE\nretries = 2\nshell = "bash"\n'
    ),
    "toml item": Sample(
        "pool.toml", '[[pool]]\nname = "NAME"\n[pool.limits]\nbatch = VALUE\nretries = 2\nshell = "bash"\n'
    ),
    "json key": Sample(
        "tuning.json",
        '  "NAME": {\n    "queue": "small_cards",\n    "batch": VALUE,\n    "retries": 2,\n    "shell": "bash"\n  }',
        "// ",
        head="{\n",
        between=",\n",
        tail="\n}\n",
    ),
    "json item": Sample(
        "tuning.json",
        '  {\n    "case": "NAME",\n    "batch": VALUE,\n    "retries": 2,\n    "shell": "bash"\n  }',
        "// ",
        head="[\n",
        between=",\n",
        tail="\n]\n",
    ),
    "cmake function": Sample(
        "cmake/pool.cmake",
        "function(NAME)\n  set(QUEUE small_cards)\n  set(BATCH VALUE)\n  configure_pool(core)\nendfunction()\n",
    ),
    "cmake branch": Sample(
        "CMakeLists.txt",
        "if(WITH_NAME)\n  set(QUEUE small_cards)\n  set(BATCH VALUE)\n  configure_pool(core)\nendif()\n",
    ),
    "docker stage": Sample(
        "docker/Dockerfile.cpu",
        "FROM base AS NAME\nWORKDIR /workspace\nENV BATCH=VALUE\nRUN make install\nUSER worker\n",
    ),
}
every_sample = pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)
# A patch names a document, or an item in TOML or JSON, only in its context, like any other line.
NAMED_IN_PATCHES = {
    name: one for name, one in SAMPLES.items() if name not in ("yaml document", "toml item", "json item")
}
every_named_block = pytest.mark.parametrize("sample", NAMED_IN_PATCHES.values(), ids=NAMED_IN_PATCHES)


def fix_of(sample):
    """Upstream's file before and after the fix, which is for the block `serve`."""
    return sample.file(serve=OLD, last="1"), sample.file(serve=FIXED, last="1")


def patched(folder, path, base, upstream, fork):
    """The fork's file after git's patch for the change, without the line that names upstream's blobs."""
    (folder / "old").write_text(base)
    (folder / "new").write_text(upstream)
    printed = subprocess.run(["git", "diff", "--no-index", "--no-color", "old", "new"], cwd=folder, capture_output=True)
    hunks = printed.stdout[printed.stdout.index(b"@@") :].decode()
    return carry(f"--- a/{path}\n+++ b/{path}\n{hunks}", {path: fork})[path].decode()


@every_sample
def test_a_twin_does_not_take_the_hunk(sample):
    fork = sample.file(bench=OLD, serve=OWN, last="1")
    assert_stops(*fix_of(sample), fork, "changed the same lines", sample.path)


@every_sample
def test_a_twin_does_not_stand_in_for_a_block_that_the_fork_lacks(sample):
    assert_stops(*fix_of(sample), sample.file(bench=OLD, last="1"), "the fork has no", sample.path)
    assert_stops(*fix_of(sample), sample.file(bench=FIXED, last="1"), "the fork has no", sample.path)


@every_sample
def test_a_fixed_twin_does_not_make_the_fix_present(sample):
    fork, expected = (sample.file(bench=FIXED, serve=value, last="1") for value in (OLD, FIXED))
    assert_lands(*fix_of(sample), fork, expected, "lines", sample.path)


@every_sample
def test_a_hunk_follows_its_block_and_leaves_the_twin(sample):
    base, upstream = (sample.file(serve=value, second="2", third="3", last="1") for value in (OLD, FIXED))
    fork, expected = (sample.file(bench=OLD, second="2", third="3", serve=value, last="1") for value in (OLD, FIXED))
    assert_lands(base, upstream, fork, expected, "block", sample.path)


@every_sample
def test_a_fix_in_a_comment_does_not_count(sample):
    base, upstream = fix_of(sample)
    [line] = set(upstream.splitlines(keepends=True)) - set(base.splitlines(keepends=True))
    fork = edited(upstream, line, sample.comment + line + line.replace(FIXED, OWN))
    assert_stops(base, upstream, fork, "changed the same lines", sample.path)


@every_sample
@pytest.mark.parametrize(
    "saved",
    [
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: data.removesuffix(b"\n"),
    ],
    ids=["crlf", "bom", "no final line break"],
)
def test_a_file_as_an_editor_saves_it_merges_alike(sample, saved):
    fork, expected = (saved(encode(sample.file(bench=OLD, serve=value, last="1"))) for value in (OLD, FIXED))
    assert merge_text(sample.path, *map(encode, fix_of(sample)), fork).data == expected


@every_named_block
@pytest.mark.parametrize("twin", [OLD, FIXED])
def test_a_patch_neither_goes_into_a_twin_nor_finds_itself_there(sample, twin, tmp_path):
    for fork in (sample.file(bench=twin, serve=OWN, last="1"), sample.file(bench=twin, last="1")):
        with pytest.raises(Stopped):
            patched(tmp_path, sample.path, *fix_of(sample), fork)


@every_named_block
@pytest.mark.parametrize("twin", [OLD, FIXED])
def test_a_patch_lands_in_its_own_block_beside_a_twin(sample, twin, tmp_path):
    fork, expected = (sample.file(bench=twin, serve=value, last="1") for value in (OLD, FIXED))
    assert patched(tmp_path, sample.path, *fix_of(sample), fork) == expected
    assert patched(tmp_path, sample.path, *fix_of(sample), expected) == expected


LONG = "    first_step();\n    second_step();\n    third_step();\n    let batch = {};\n"
LONG += "    fourth_step();\n    fifth_step();\n    sixth_step();\n"
LONG_FUNCTION = "fn {}() {{\n" + LONG + "}}\n"


def test_a_patch_that_names_no_block_stops_where_a_twin_has_its_context(tmp_path):
    table = "[{}]\nqueue = 'small'\nshell = 'bash'\nuser = 'worker'\nbatch = {}\nretries = 2\nport = 1\nhost = 2\n"
    base, upstream = (table.format("serve", value) for value in (OLD, FIXED))
    for twin in (OLD, FIXED):
        with pytest.raises(Stopped, match="more than one place"):
            patched(tmp_path, "a.toml", base, upstream, table.format("bench", twin) + table.format("serve", OWN))
    other = "[bench]\nbatch = 16\n"
    assert patched(tmp_path, "a.toml", base, upstream, other + base) == other + upstream


def test_a_patchs_heading_tells_twin_functions_apart(tmp_path):
    base, upstream = (LONG_FUNCTION.format("serve", value) for value in (OLD, FIXED))
    twin = LONG_FUNCTION.format("bench", OLD)
    assert patched(tmp_path, "a.rs", base, upstream, twin + base) == twin + upstream
    with pytest.raises(Stopped, match="the hunk is for serve"):
        patched(tmp_path, "a.rs", base, upstream, twin)


@pytest.mark.parametrize(
    ("path", "opening", "closing", "text"),
    [
        ("a.rs", "/*\n", "*/\n", "fn serve() {{\n{}" + LONG + "{}}}\n"),
        (
            "a.cmake",
            "#[[\n",
            "]]\n",
            "function(serve)\n{}"
            + LONG.replace(";", "").replace("let batch = {}", "set(BATCH {})")
            + "{}endfunction()\n",
        ),
    ],
    ids=["rust", "cmake"],
)
def test_lines_within_a_block_comment_are_not_the_fix_or_its_place(path, opening, closing, text, tmp_path):
    base, upstream = (text.format("", value, "") for value in (OLD, FIXED))
    for value in (OLD, FIXED):
        fork = text.format(opening, value, closing)
        assert_stops(base, upstream, fork, "", path)
        with pytest.raises(Stopped):
            patched(tmp_path, path, base, upstream, fork)


def test_a_new_key_does_not_fall_into_a_block_that_the_fork_put_before_its_comment():
    base = "serve:\n  port: 1\n\n  # Limits\n\n# The end\n"
    upstream = edited(base, "# The end\n", "# The end\n  batch: 32\n")
    fork = edited(base, "port: 1\n", "port: 1\nbench:\n  port: 2\n")
    assert merge(base, upstream, fork, "a.yaml").conflicts


def test_a_new_table_does_not_take_over_the_forks_key():
    base = "[serve]\nport = 1\n\n# One\n# Two\n# Three\n"
    upstream = edited(base, "# One\n", "# One\n[bench]\n")
    assert_stops(base, upstream, base + "batch = 4\n", "", "a.toml")


def test_a_function_that_the_fork_moved_is_not_deleted():
    first, second, third = (LONG_FUNCTION.format(name, 1) for name in ("first", "second", "third"))
    merged = merge(first + second + third, second + third, second + third + first, "a.rs")
    assert merged.conflicts and "what upstream removes" in merged.conflicts[0].message
    assert_present(first + second + third, second + third, second + third + "fn own() {}\n", "a.rs")


@pytest.mark.parametrize("moved", ["    release(buffer);\n", "    if is_last { release(buffer); }\n"])
def test_a_line_that_the_fork_moved_within_its_function_is_not_deleted(moved):
    text = "fn finish() {{\n    mark();\n{}    wake();\n    count();\n{}}}\n"
    base, upstream = text.format("    release(buffer);\n", ""), text.format("", "")
    assert_stops(base, upstream, text.format("", moved), "what upstream removes", "a.rs")
    assert_present(base, upstream, text.format("", "    log();\n"), "a.rs")


def test_a_key_that_the_fork_sets_again_further_down_stops_the_fix():
    base, upstream = (f"batch: {value}\nport: 1\nhost: a\n" for value in (OLD, FIXED))
    assert_stops(base, upstream, base + "batch: 16\n", "more than once", "a.yaml")
    assert_stops(base, upstream, upstream + "batch: 16\n", "more than once", "a.yaml")


def test_functions_of_one_name_are_told_apart_by_their_cfg():
    def file(**values):
        return "".join(f"#[cfg({system})]\n{LONG_FUNCTION.format('serve', value)}" for system, value in values.items())

    fork, expected = (file(windows=OWN, unix=value) for value in (OLD, FIXED))
    assert_lands(file(unix=OLD), file(unix=FIXED), fork, expected, "lines", "a.rs")
    assert_stops(file(unix=OLD), file(unix=FIXED), file(windows=OLD, unix=OWN), "the same lines", "a.rs")
    for value in (OLD, FIXED):
        assert_stops(file(unix=OLD), file(unix=FIXED), file(windows=OLD, unix=value), "needs this change too", "a.rs")


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        ("a.cmake", "set(SOURCES\n  a.cu\n{}  b.cu\n  c.cu\n{})\n", "  new.cu\n"),
        ("a.rs", "fn f() {{\n    a();\n{}    b();\n    c();\n{}}}\n", "    release();\n"),
    ],
)
def test_a_line_that_the_fork_has_elsewhere_in_its_block_is_not_added_again(path, text, line):
    assert_stops(text.format("", ""), text.format(line, ""), text.format("", line), "upstream adds", path)


def test_a_job_in_flow_style_is_not_fixed_by_its_twin(tmp_path):
    sample = SAMPLES["yaml key"]
    fork = sample.file(bench=FIXED) + "  serve: {queue: small_cards, batch: 16, retries: 2, shell: bash}\n"
    assert_stops(*fix_of(sample), fork, "the same lines", sample.path)
    with pytest.raises(Stopped):
        patched(tmp_path, sample.path, *fix_of(sample), fork)


def test_a_branch_with_a_wider_condition_takes_the_hunk_and_a_negated_one_does_not():
    text = "if({})\n  set(QUEUE small)\n  set(BATCH {})\n  configure_pool(core)\nendif()\n"
    base, upstream = text.format("CUDA", OLD), text.format("CUDA", FIXED)
    assert_lands(base, upstream, text.format("CUDA OR HIP", OLD), text.format("CUDA OR HIP", FIXED), "block", "a.cmake")
    assert_stops(base, upstream, text.format("NOT CUDA", OLD), "the fork has no if(CUDA)", "a.cmake")


def test_upstream_may_rename_a_block_that_the_fork_edited():
    sample = SAMPLES["yaml key"]
    base, upstream = sample.file(serve=OLD), sample.file(server=OLD)
    assert_lands(base, upstream, sample.file(serve=OWN), sample.file(server=OWN), "lines", sample.path)


def test_a_workflow_that_the_fork_renamed_is_the_same_document():
    text = "name: {}\non: push\nbatch: {}\n"
    sides = [("Tests", OLD), ("Tests", FIXED), ("Ours", OLD), ("Ours", FIXED)]
    assert_lands(*(text.format(*side) for side in sides), "lines", "a.yml")


def test_a_new_key_that_the_fork_has_on_another_line_is_present():
    text = "[serve]\nhost = 1\n{}port = 2\nworkers = 3\n{}"
    assert_present(text.format("", ""), text.format("batch = 32\n", ""), text.format("", "batch = 32\n"), "a.toml")


def test_the_forks_own_comment_does_not_hide_the_fix():
    assert_present("a: 1\nb: 2\n", "a: 3  # Fixed\nb: 2\n", "a: 3  # Ours\nb: 2\n", "a.yaml")


def test_a_fork_with_only_the_fixs_comment_lacks_the_fix():
    text = "# {}\nport: 1\nhost: a\nbatch: {}\n"
    sides = [("Small", OLD), ("Large", FIXED), ("Large", OLD), ("Large", FIXED)]
    assert_lands(*(text.format(*side) for side in sides), "lines", "a.yaml")


def test_a_dockerfiles_syntax_line_is_no_comment():
    text = "# syntax=docker/dockerfile:{}\nFROM base\n"
    assert_stops(*map(text.format, ("1.4", "1.7", "1.5")), "the same lines", "Dockerfile")


def test_a_deletion_is_present_in_a_fork_that_lacks_the_lines_after_it():
    base = "FROM base\nRUN prepare\n\nRUN remove-me\n\nRUN later-feature\n\nUSER worker\n"
    upstream = edited(base, "RUN remove-me\n", "")
    assert_present(base, upstream, edited(upstream, "RUN later-feature\n\n", ""), "Dockerfile")


def test_a_conflict_over_indentation_says_so():
    sample = SAMPLES["json key"]
    base, upstream = fix_of(sample)
    assert_stops(base, upstream, base.replace("  ", "\t"), "other indentation", sample.path)


def test_results_name_the_block():
    sample = SAMPLES["yaml item"]
    [hunk] = merge(*fix_of(sample), fix_of(sample)[0], sample.path).hunks
    assert hunk.definition == "steps[serve].batch"


def test_a_file_past_the_limit_is_merged_by_lines_alone():
    filler = b"# " + b"x" * LARGEST_FILE + b"\n"
    [hunk] = (merged := merge_text("a.yaml", b"a: 1\n" + filler, b"a: 2\n" + filler, b"a: 1\n" + filler)).hunks
    assert (merged.data, hunk.definition) == (b"a: 2\n" + filler, None)


@pytest.mark.parametrize("path", sorted({sample.path for sample in SAMPLES.values()}))
@pytest.mark.parametrize(
    "odd", [b"", codecs.BOM_UTF8, b"\xff\xfe(\"'\n", b"[" * 3000 + b"\n", b"(" * 3000, b"\r\r\x0c"]
)
def test_text_that_is_not_the_language_at_all_still_merges(path, odd):
    new = odd + b"\nmore\n"
    assert merge_text(path, odd, new, odd).data == new
    assert place_hunks(path, hunks_between(path, b"one\n" + odd, b"one\n" + new), b"one\n" + odd).data == b"one\n" + new
