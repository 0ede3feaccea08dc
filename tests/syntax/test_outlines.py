"""The outline from tree-sitter and the forgiving one give definitions the same names."""

import re
from pathlib import Path

import pytest

import backport
from backport.syntax.blocks.languages import block_language_of
from backport.syntax.languages import language_of
from backport.syntax.outline import definition_at, outline
from backport.syntax.source import read_source
from backport.syntax.tokens import lexicon_of

PYTHON = """\
class Pool(Base):
    class Stats:
        def reset(self):
            pass

    @property
    async def size(
        self,
    ):
        def inner():
            return "def not_one(): pass"

        return inner


if FAST:
    def größe():
        pass
"""
CPP = """\
namespace engine {
struct Slot {
  int size() const {
    return 1;
  }
};
template <typename T>
class Pool : public Base<T> {
 public:
  ~Pool() {
    clear();
  }
  bool operator==(const Pool& other) const {
    return true;
  }
};
static const char* name_of(int id) {
  if (id) {
    return "int not_one() {";
  }
}
int& Slot::first(int count) {
  return count;
}
template <typename T>
void Pool<T>::clear() {
  used = 0;
}
template <>
struct Limits<half> {
  int most;
};
}
"""
CUDA = """\
template <int WIDTH>
__global__ void __launch_bounds__(256) scale(float* rows) {
  rows[threadIdx.x] *= WIDTH;
}
void launch(float* rows) {
  scale<4><<<1, 256>>>(rows);
}
"""


def both_outlines(path, data):
    """Only the outline from tree-sitter keeps template arguments, so that a probe can name a specialisation."""
    from_grammar = [re.sub(r"<.*?>", "", one.name) for one in outline(path, data)]
    return from_grammar, [one.name for one in read_source(lexicon_of(path), data).scopes]


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        ("a.py", PYTHON, "Pool Pool.Stats Pool.Stats.reset Pool.size Pool.size.inner größe"),
        ("a.cpp", CPP, "Slot Slot.size Pool Pool.~Pool Pool.operator== name_of Slot.first Pool.clear Limits"),
        ("a.cu", CUDA, "scale launch"),
    ],
    ids=["python", "c++", "cuda"],
)
def test_both_outlines_name_definitions_alike(path, text, names):
    assert both_outlines(path, text.encode()) == (names.split(), names.split())


def test_both_outlines_agree_on_the_tools_own_syntax_package():
    files = sorted((Path(backport.__file__).parent / "syntax").rglob("*.py"))
    assert files
    for file in files:
        from_grammar, forgiving = both_outlines(file.name, file.read_bytes())
        assert from_grammar == forgiving, file


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("src/lib.rs", "Rust"),
        (".github/workflows/ci.yml", "YAML"),
        ("Cargo.lock", "TOML"),
        ("tuning/E=8,N=1.json", "JSON"),
        ("csrc/CMakeLists.txt", "CMake"),
        ("docker/Dockerfile.rocm", "Dockerfile"),
        ("docker/rocm.Dockerfile", "Dockerfile"),
    ],
)
def test_a_language_of_blocks_is_not_taken_for_python_or_c(path, name):
    assert block_language_of(path).name == name
    assert (language_of(path), lexicon_of(path), definition_at(path, b"fn a() {}\n", 1)) == (None, None, None)


@pytest.mark.parametrize("path", ["Dockerfile_tools.py", "requirements.txt", "Dockerfile/notes", "a.jsonl"])
def test_other_files_have_no_blocks(path):
    assert block_language_of(path) is None
