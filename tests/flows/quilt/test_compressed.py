import bz2
import gzip
import lzma

import pytest

from backport.errors import InputError
from backport.flows.quilt.importing import import_series
from backport.model import limits
from support.git import write_files
from support.shop import patch

PATCH = patch("a", 1, 2).encode()
PACKERS = pytest.mark.parametrize(("ending", "packer"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])


def imported(folder, name, data):
    [(fix, _)] = import_series(write_files(folder, {"series": name, name: data}), folder / "sets")
    return fix


@PACKERS
def test_a_compressed_patch_gives_the_same_patch_set(tmp_path, ending, packer):
    packed = imported(tmp_path / "packed", f"count.patch.{ending}", packer.compress(PATCH))
    assert (packed.label, packed.digest) == ("count@1", imported(tmp_path / "plain", "count.patch", PATCH).digest)


@PACKERS
def test_a_damaged_or_huge_one_is_refused(tmp_path, monkeypatch, ending, packer):
    for data in (packer.compress(PATCH)[:-9], packer.compress(PATCH)[:12] + b"\xff" * 50, PATCH):
        with pytest.raises(InputError, match="cannot be read"):
            imported(tmp_path, f"count.patch.{ending}", data)
    monkeypatch.setattr(limits, "MAX_PATCH_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        imported(tmp_path, f"count.patch.{ending}", packer.compress(PATCH + b"\n" * 100_000))
