import os
import shutil
import subprocess

import pytest

from support.cli import backport
from support.git import write_files
from support.shop import AUTHOR, FIXED, PRICES, patch

HEADER = """\
Description: Count on
 The first line was one short.
 .
 Now it is not.
Author: Packager <packager@example.com>
Origin: upstream, https://github.com/acme/shop/pull/12
Forwarded: not-needed
Last-Update: 2026-02-01
---
"""


@pytest.fixture
def source(tmp_path):
    files = {
        "series": "# Ours\ncount.patch\n\nbare.diff -p0\nback.patch -R  # reversed\n",
        "count.patch": HEADER + patch("a", 1, 2),
        "bare.diff": "--- dir/b\n+++ dir/b\n@@ -1 +1 @@\n-1\n+2\n",
        "back.patch": patch("a", 3, 2),
    }
    write_files(tmp_path / "source/debian/patches", files)
    return write_files(tmp_path / "source", {"a": "1\n", "dir/b": "1\n"})


def test_a_series_is_imported_in_order_and_exported_with_its_headers(source, tmp_path):
    names = backport("quilt", "import", source, "-C", source, "--json").json["series"]
    assert names == ["count", "bare", "back"]
    assert backport("quilt", "export", *names, "--to", tmp_path / "out", "-C", source).code == 0
    assert (tmp_path / "out/series").read_text() == "count.patch\nbare.patch\nback.patch\n"
    assert set(HEADER.splitlines()) < set((tmp_path / "out/count.patch").read_text().splitlines())
    assert backport("apply", *names, "-C", source).code == 0
    assert ((source / "a").read_text(), (source / "dir/b").read_text()) == ("3\n", "2\n")


@pytest.mark.parametrize("line", ["../../a", "absent.patch", "count.patch", "other.patch --fuzz=3"])
def test_a_faulty_series_imports_nothing(source, line):
    write_files(source, {"debian/patches/series": f"count.patch\n{line}\n"})
    assert backport("quilt", "import", source, "-C", source).code == 2
    assert not (source / ".backport").exists()


@pytest.mark.skipif(not shutil.which("quilt"), reason="needs quilt")
def test_quilt_applies_an_export(shop):
    assert backport("quilt", "export", shop.fix, "--to", shop.fork.path / "patches", *shop.where).code == 0
    subprocess.run(["quilt", "--quiltrc", os.devnull, "push", "-a"], cwd=shop.fork, check=True)
    assert shop.fork.read(PRICES) == FIXED
    assert f"Author: {AUTHOR}" in shop.fork.read(f"patches/{shop.fix[:12]}.patch")
