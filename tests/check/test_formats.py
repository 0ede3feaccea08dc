"""A Rust, YAML, TOML, JSON, CMake or Docker file that parsed before has to parse afterwards."""

import codecs

import pytest

from backport.check.result import check_result
from backport.model.adapter import NO_ADAPTER
from backport.model.change import Change
from backport.model.tree import File
from support.git import encode, memory_tree
from support.merges import edit, edited

FILES = {
    "a.rs": "impl Pool {\n    fn size(&self) -> usize {\n        4\n    }\n}\n",
    "a.yaml": "defaults: &gpu\n  count: 1\nserve:\n  port: 8000\n  token: !secret name\n---\nserve: 2\n",
    "a.toml": '[serve]\nport = 8000\n\n[[bin]]\nname = "a"\n[bin.options]\nfast = true\n',
    "a.json": '{\n  "serve": {\n    "port": 8000\n  },\n  "list": [{"a": 1}]\n}\n',
    "commented.json": '{\n  // The port\n  "port": 8000\n}\n',
    "CMakeLists.txt": "function(serve)\n  if(CUDA)\n    set(PORT 8000)\n  endif()\nendfunction()\n",
    "Dockerfile": "FROM base AS serve\nRUN make \\\n  install\nUSER worker\n",
}


def problems(path, before, after, upstream=None):
    changes = [Change((edit(path, before, upstream),))] if upstream else []
    return check_result(memory_tree({path: before}), {path: File(encode(after))}, NO_ADAPTER, changes)


SYNTAX, TWICE = "syntax-error", "duplicate-definition"
CASES = [
    ("a.rs", "        4\n", "        4 +\n", "        4 + 1\n", SYNTAX, 3),
    ("a.rs", "    }\n", "    }\n    fn size() {}\n", "    }\n    #[cfg(test)]\n    fn size() {}\n", TWICE, 5),
    ("a.yaml", "port: 8000", "port: *card", "port: *gpu", SYNTAX, 4),
    ("a.yaml", "serve: 2", "serve: *gpu", "serve: [&gpu 1, *gpu]", SYNTAX, 7),
    ("a.yaml", "  port: 8000\n", "  port: 8000\n   host: a\n", "  port: 8000\n  host: a\n", SYNTAX, 5),
    ("a.yaml", "  port: 8000\n", "  port: 8000\n  'port': 1\n", "  port: 8000\n  count: 1\n", TWICE, 5),
    ("a.yaml", "count: 1", "count: {a: 1, a: 2}", "count: [{a: 1}, {a: 2}]", TWICE, 2),
    ("a.toml", "port = 8000\n", "port = 8000\nport = 1\n", "port = 8000\nname = 1\n", SYNTAX, 3),
    ("a.toml", "true\n", "true\n[serve]\n", 'true\n[[bin]]\nname = "b"\n[bin.options]\n', SYNTAX, 8),
    ("a.json", "8000\n", '8000\n    "host": 1\n', '8000,\n    "host": 1\n', SYNTAX, 4),
    ("a.json", "8000\n", "8000,\n", "8001\n", SYNTAX, None),
    ("a.json", "8000\n", '8000,\n    "port": 1\n', '8000,\n    "serve": 1\n', TWICE, 4),
    ("a.json", '{"a": 1}', '{"a": 1, "a": 2}', '{"a": 1}, {"a": 2}', TWICE, 5),
    ("commented.json", "8000\n", '8000\n  "host": 1\n', '8000,\n  "host": 1\n', SYNTAX, None),
    ("CMakeLists.txt", "  endif()\n", "", "  else()\n  endif()\n", SYNTAX, 4),
    ("CMakeLists.txt", "  if(CUDA)\n", "", "  IF(HIP)\n", SYNTAX, 3),
    ("CMakeLists.txt", "8000)", "8000", "8001)", SYNTAX, None),
    (
        "CMakeLists.txt",
        "endfunction()\n",
        "endfunction()\nmacro(serve)\nendmacro()\n",
        "endfunction()\nserve()\n",
        TWICE,
        6,
    ),
    ("Dockerfile", "  install\n", "  install\n  && clean\n", "  install \\\n  && clean\n", SYNTAX, 4),
    ("Dockerfile", "make \\\n", "make\n", "make -j \\\n", SYNTAX, 3),
]


@pytest.mark.parametrize(("path", "old", "broken", "sound", "kind", "line"), CASES)
@pytest.mark.parametrize(
    "saved",
    [encode, lambda text: encode(text).replace(b"\n", b"\r\n"), lambda text: codecs.BOM_UTF8 + encode(text)],
    ids=["plain", "crlf", "bom"],
)
def test_a_broken_result_is_named_and_a_sound_one_passes(path, old, broken, sound, kind, line, saved):
    before = FILES[path]
    [problem] = problems(path, saved(before), saved(edited(before, old, broken)))
    assert (problem.kind, problem.path) == (kind, path)
    assert line in (None, problem.line)
    assert problems(path, saved(before), saved(edited(before, old, sound))) == []


@pytest.mark.parametrize("path", FILES)
def test_a_file_that_did_not_parse_before_is_not_blamed(path):
    before = "] = ( :\n" + FILES[path]
    assert problems(path, before, before + "} [ )\n") == []


def test_the_body_of_a_heredoc_is_not_taken_for_instructions():
    before = "FROM base\nUSER worker\n"
    after = edited(before, "USER", "RUN cat << 'END' > a.py \\\n  # Settings\n  && true\nimport os\nEND\nUSER")
    assert problems("Dockerfile", before, after) == []
    assert [problem.line for problem in problems("Dockerfile", before, after + "import os\n")] == [8]


def test_a_file_may_become_a_template():
    assert problems("a.yaml", "a: 1\n", "{{- if .Values.on }}\na: 1\n{{- end }}\n") == []


def test_a_workflows_expression_does_not_pass_for_a_template():
    assert [problem.kind for problem in problems("a.yaml", "a: 1\n", "a: 1\n  b: ${{ x }}\n")] == [SYNTAX]


def test_a_duplicate_that_the_fork_or_upstream_had_is_not_blamed():
    assert problems("a.yaml", "a: 1\na: 2\n", "a: 1\na: 2\nb: 3\n") == []
    assert problems("a.yaml", "a: 1\n", "a: 1\na: 2\n", upstream="a: 1\na: 2\n") == []


def test_syntax_that_the_grammar_rejects_in_upstreams_own_file_is_not_blamed():
    before, after = "fn a() {}\n", "fn a() {}\nnovel syntax;\n"
    assert problems("a.rs", before, after)
    assert problems("a.rs", before, after, upstream=after) == []


def test_without_upstreams_file_an_error_amid_the_new_lines_is_taken_for_the_grammars():
    assert problems("a.rs", "fn a() {}\n", "fn a() {}\nfn b() {}\nnovel syntax;\nfn c() {}\n") == []


def test_json_that_upstream_broke_itself_is_still_broken():
    assert [problem.kind for problem in problems("a.json", "[1]\n", "[1 2]\n", upstream="[1 2]\n")] == [SYNTAX]
