import pytest

from backport.errors import InputError
from backport.formats.config import Config
from backport.formats.patchset import PatchSet
from backport.system import yamlfile

SPEC = """\
# A comment
format: 1
name: 0.10
version: 1
title: no
origin:
  commit: 1234e56  # not a number
  date: 2026-02-01
diffs: change.patch
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_scalars_stay_as_they_were_typed(encoding, newline):
    spec = yamlfile.parse(SPEC.replace("\n", newline).encode(encoding), PatchSet, "patch.yaml")
    assert (spec.name, spec.title, spec.origin.commit, spec.origin.date) == ("0.10", "no", "1234e56", "2026-02-01")
    assert yamlfile.parse(yamlfile.dump(spec).encode(), PatchSet, "again") == spec


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("title: no", "titel: no", 5, "`title`"),
        ("  date:", "  dat:", 8, "`date`"),
        ("title: no", "title: no\ntitle: yes", 6, "title"),
        ("version: 1", "version: one", 4, "version"),
        ("1234e56", "xyz", 7, "origin.commit"),
        ("format: 1", "format: 2\nnovelty: 1", 2, "Upgrade"),
        ("title: no", "title: *alias", 5, "aliases"),
        ("  date", "\tdate", 8, "a tab"),
        ("name: ", "name:\xa0", 4, "no-break space"),
        ("name: 0.10", "name: my fix", 3, "`my fix` is not a name"),
        ("title: no", "title: no\nheaders:\n  Origin:", 7, "headers.Origin: the value is missing"),
        ("title: no", "title: " + "[" * 99, 5, "nested"),
        ("change.patch", "../change.patch", 9, "diffs"),
    ],
)
def test_an_error_names_the_file_the_line_and_the_field(old, new, line, words):
    with pytest.raises(InputError) as caught:
        yamlfile.parse(SPEC.replace(old, new).encode(), PatchSet, "patch.yaml")
    assert caught.value.where == f"patch.yaml:{line}"
    assert words in f"{caught.value.message} {caught.value.hint}"


@pytest.mark.parametrize("text", [b"", b"# nothing yet\n", b"---\n", b"series:\n"])
def test_an_empty_configuration_is_the_default(text):
    assert yamlfile.parse(text, Config, "backport.yaml") == Config()
