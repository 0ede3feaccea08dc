import functools
import hashlib
import http.server
import io
import os
import tarfile
import threading
import zipfile

import pytest

from backport.model import limits
from support.cli import backport
from support.git import snapshot, write_files

WHEEL = "toy-1.0-cp399-cp399-some_other_machine.whl"


def wheel(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def sdist(files, links=()):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, destination in links:
            info = tarfile.TarInfo(f"toy-1.0/{name}")
            info.type, info.linkname = tarfile.SYMTYPE, destination
            archive.addfile(info)
        for name, content in files.items():
            info = tarfile.TarInfo(f"toy-1.0/{name}")
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content.encode()))
    return data.getvalue()


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serves an index on this machine, and configures pip for it."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "index")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for name in [name for name in os.environ if name.upper().startswith(("PIP_", "UV_")) or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}/simple")
    monkeypatch.setenv("BACKPORT_CACHE", str(tmp_path / "cache"))

    def publish(data, name=WHEEL, digest=None):
        digest = digest or hashlib.sha256(data).hexdigest()
        page = f'<a href="../../{name}#sha256={digest}">{name}</a>'
        write_files(tmp_path / "index", {name: data, "simple/toy/index.html": page})
        return digest

    yield publish
    server.shutdown()
    server.server_close()


def fetch(folder, *options, spec="pypi:toy==1.0"):
    return backport("fetch", spec, folder, *options)


def test_a_wheel_for_another_python_is_unpacked_noted_and_cached(publish, tmp_path):
    digest = publish(wheel({"toy/__init__.py": "a = 1\n", "toy/_C.so": "\x7fELF"}))
    done = fetch(tmp_path / "one", "--json")
    assert (done.json["release"]["sha256"], "downloading" in done.err) == (digest, True)
    assert snapshot(tmp_path / "one", ignore=(".backport",)) == {"toy/__init__.py": b"a = 1\n"}
    assert digest in (tmp_path / "one/.backport/release.yaml").read_text()
    (tmp_path / "index" / WHEEL).unlink()
    assert fetch(tmp_path / "two", "--sha256", digest).code == 0
    assert snapshot(tmp_path / "two") == snapshot(tmp_path / "one")


def test_an_sdist_is_not_built(publish, tmp_path):
    publish(sdist({"setup.py": f"open({str(tmp_path / 'ran')!r}, 'w')\n"}), "toy-1.0.tar.gz")
    assert fetch(tmp_path / "tree").code == 0
    assert ((tmp_path / "tree/setup.py").exists(), (tmp_path / "ran").exists()) == (True, False)


def test_another_digest_than_the_indexs_or_the_pinned_one_is_refused(publish, tmp_path):
    publish(wheel({"toy.py": ""}), digest="0" * 64)
    assert fetch(tmp_path / "tree").code != 0
    publish(wheel({"toy.py": ""}))
    assert fetch(tmp_path / "tree", "--sha256", "1" * 64).code == 2
    assert not (tmp_path / "tree").exists()


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (wheel({"../escaped": ""}), WHEEL),
        (wheel({".git/config": ""}), WHEEL),
        (b"not an archive", WHEEL),
        (sdist({"door/escaped": ""}, [("door", "../..")]), "toy-1.0.tar.gz"),
        (sdist({"toy.py": ""}, [("door", "../..")]), "toy-1.0.tar.gz"),
    ],
    ids=["dots", "git", "damaged", "through a link", "link"],
)
def test_a_bad_archive_leaves_nothing(publish, tmp_path, data, name):
    publish(data, name)
    assert fetch(tmp_path / "place/tree").code == 2
    assert not [*tmp_path.glob("place/*"), *tmp_path.rglob("escaped")]


def test_expansion_is_limited(publish, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 1000)
    publish(wheel({"toy.py": " " * 2000}))
    assert "limit" in fetch(tmp_path / "tree").err


@pytest.mark.parametrize(
    ("spec", "words"), [("pypi:toy==2", "nearest versions are 1.0"), ("pypi:other==1", "no package"), ("toy", "NAME==")]
)
def test_what_cannot_be_found_says_what_to_try(publish, tmp_path, spec, words):
    publish(wheel({"toy.py": ""}))
    assert words in fetch(tmp_path / "tree", spec=spec).err


def test_a_folder_with_content_is_not_overwritten(publish, tmp_path):
    publish(wheel({"toy.py": ""}))
    assert fetch(write_files(tmp_path / "tree", {"toy.py": "mine"})).code == 2
    assert snapshot(tmp_path / "tree") == {"toy.py": b"mine"}
