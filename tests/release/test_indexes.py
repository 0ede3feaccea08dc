"""Several indexes, and the ways in which a server fails, redirects or asks for trust."""

import base64
import gzip
import hashlib
import io
import os
import ssl
import tarfile
import zipfile

import pytest

from backport.system import http
from support.cli import backport
from support.servers import private_authority, serving

PAGE = "/simple/toy/"


@pytest.fixture(autouse=True)
def only_our_settings(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.upper().startswith(("PIP_", "UV_")) or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    for name, value in {"PIP_CONFIG_FILE": os.devnull, "NETRC": os.devnull, "BACKPORT_CACHE": tmp_path / "c"}.items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(http.time, "sleep", asked.append)
    return asked


@pytest.fixture
def first():
    with serving() as server:
        yield server


@pytest.fixture
def second():
    with serving() as server:
        yield server


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Returns the outcome, with the text that the unpacked file was published with as `.taken`."""

    def fetch(index, *extra_indexes, options=(), version="1.0"):
        urls = [f"{getattr(one, 'url', one)}/simple" for one in (index, *extra_indexes)]
        monkeypatch.setenv("PIP_INDEX_URL", urls[0])
        monkeypatch.setenv("PIP_EXTRA_INDEX_URL", " ".join(urls[1:]))
        folder = tmp_path / f"tree-{len(list(tmp_path.glob('tree-*')))}"
        done = backport("fetch", f"pypi:toy=={version}", folder, *options)
        done.taken = (folder / "toy.py").read_text() if folder.exists() else None
        return done

    return fetch


def publish(server, text, name="toy-1.0-py3-none-any.whl"):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("toy.py", text)
    return offer(server, name, data.getvalue())


def offer(server, name, data, headers=None):
    digest = hashlib.sha256(data).hexdigest()
    page = server.pages.get(PAGE, [(200, {}, b"")])[0][2] + f'<a href="/{name}#sha256={digest}">file</a>'.encode()
    server.pages |= {PAGE: [(200, {}, page)], f"/{name}": [(200, headers or {}, data)]}
    return digest


def fail(server, status):
    server.pages[PAGE] = [(status, {}, b"")]


def test_the_first_index_with_the_release_wins(fetch, first, second):
    publish(first, "private", "toy-1.0+ours-cp310-abi3-linux_x86_64.whl")
    publish(second, "public")
    assert (fetch(first, second).taken, fetch(second, first).taken) == ("private", "public")


@pytest.mark.parametrize("status", [401, 403, 429, 500])
def test_a_failing_first_index_stops_all_but_a_pinned_fetch_and_nothing_is_remembered(
    fetch, first, second, waits, status
):
    fail(first, status)
    pin = ("--sha256", publish(second, "public"))
    refused = fetch(first, second)
    assert (refused.code, refused.taken, str(status) in refused.err) == (4, None, True)
    assert fetch(first, second, options=pin).taken == "public"
    assert fetch(first, second, options=("--sha256", "0" * 64)).code == 4
    assert fetch(first, second).code == 4
    first.pages.clear()
    publish(first, "private")
    assert fetch(first, second).taken == "private"


def test_a_later_index_may_fail_and_an_earlier_one_may_lack_the_package(fetch, first, second):
    publish(second, "public")
    assert fetch(first, second).taken == "public"
    fail(first, 403)
    assert fetch(second, first).taken == "public"


def test_in_an_outage_the_cache_gives_only_what_these_indexes_gave(fetch, first, second, waits, monkeypatch):
    pin = ("--sha256", publish(first, "private"))
    fetch(first, options=pin)
    fail(first, 503), fail(second, 503)
    assert (fetch(first).taken, fetch(second).code, fetch(second, options=pin).taken) == ("private", 4, "private")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    assert fetch(second).taken is None


@pytest.mark.parametrize(
    ("wanted", "offered", "taken"),
    [
        ("1", ["1.0.0+cpu", "1.0.1"], "1.0.0+cpu"),
        ("1.0", ["1.0+cpu", "1.0.0"], "1.0.0"),
        ("1.0+cpu", ["1.0", "1.0.0+cpu", "1.0+cu129"], "1.0.0+cpu"),
    ],
)
def test_versions_match_as_in_pep_440(fetch, first, wanted, offered, taken):
    for version in offered:
        publish(first, version, f"toy-{version}-py3-none-any.whl")
    for done in (fetch(first, version=wanted, options=["--json"]) for _ in ("downloaded", "cached")):
        assert (done.taken, done.json["release"]["version"]) == (taken, taken)


@pytest.mark.parametrize(
    ("status", "headers", "expected"),
    [
        (429, {"Retry-After": "7"}, 7),
        (503, {"Retry-After": "Tue, 01 Sep 2026 10:00:09 GMT", "Date": "Tue, 01 Sep 2026 10:00:00 GMT"}, 9),
        (503, {"Retry-After": "soon"}, 0.25),
    ],
)
def test_it_waits_as_long_as_a_busy_index_asks(fetch, first, waits, status, headers, expected):
    publish(first, "ours")
    first.pages[PAGE].insert(0, (status, headers, b""))
    done = fetch(first)
    assert (done.taken, waits, f"waiting {expected} s" in done.err) == ("ours", [expected], expected > 1)


def test_a_wait_above_the_limit_is_refused_at_once(fetch, first, waits):
    first.pages[PAGE] = [(429, {"Retry-After": "3600"}, b"")]
    done = fetch(first)
    assert (done.code, waits, "3600 s" in done.err) == (4, [], True)


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_a_redirect_is_followed_and_a_password_stays_with_its_server(fetch, first, second, status):
    publish(second, "ours")
    first.pages[PAGE] = [(status, {"Location": "/moved"}, b"")]
    first.pages["/moved"] = [(status, {"Location": second.url + PAGE}, b"")]
    assert fetch(first.url.replace("//", "//me:p%40ss@")).taken == "ours"
    login = f"Basic {base64.b64encode(b'me:p@ss').decode()}"
    assert [headers["Authorization"] for _, headers in (*first.requests, *second.requests)] == [
        login,
        login,
        None,
        None,
    ]


@pytest.mark.parametrize("location", [PAGE, "file:///no/such/file"])
def test_a_redirect_in_a_circle_or_to_a_file_is_a_fault_that_shows_no_password(fetch, first, waits, location):
    first.pages[PAGE] = [(302, {"Location": location}, b"")]
    done = fetch(first.url.replace("//", "//me:secret@"))
    assert (done.code, "secret" in done.err) == (4, False)


def test_a_download_that_breaks_off_is_tried_again(fetch, first, waits):
    publish(first, "ours")
    first.pages["/toy-1.0-py3-none-any.whl"].insert(0, (200, {"Content-Length": 1000}, b"PK"))
    assert (fetch(first).taken, len(waits)) == ("ours", 1)


def test_a_page_is_decoded_and_an_archive_is_not(fetch, first):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("toy-1.0/toy.py"))
    encoded = {"Content-Encoding": "gzip"}
    offer(first, "toy-1.0.tar.gz", data.getvalue(), encoded)
    first.pages[PAGE] = [(200, encoded, gzip.compress(first.pages[PAGE][0][2]))]
    assert fetch(first).taken == ""


def test_a_proxy_is_used_unless_the_host_is_exempt(fetch, first, second, monkeypatch):
    publish(first, "direct"), publish(second, "by proxy")
    second.pages = {first.url + path: replies for path, replies in second.pages.items()}
    monkeypatch.setenv("ALL_PROXY", second.url.replace("http", "socks5"))
    monkeypatch.setenv("PIP_PROXY", second.url.removeprefix("http://"))
    assert fetch(first).taken == "by proxy"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert fetch(first, second).taken == "direct"


@pytest.mark.parametrize("setting", ["PIP_CERT", "PIP_TRUSTED_HOST"])
def test_a_private_authority_is_trusted_only_when_named(fetch, tmp_path, monkeypatch, setting):
    def as_on_python_3_13(*arguments, create=ssl.create_default_context, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_on_python_3_13)
    authority, certificate = private_authority(tmp_path)
    with serving(certificate) as server:
        publish(server, "ours")
        refused = fetch(server)
        assert (refused.code, "not trusted" in refused.err, "PIP_CERT" in refused.err) == (4, True, True)
        monkeypatch.setenv(setting, str(authority) if setting == "PIP_CERT" else "127.0.0.1")
        assert fetch(server).taken == "ours"


def test_a_malformed_address_is_an_error_that_shows_no_password(fetch):
    done = fetch("http://me:secret@[127.0.0.1")
    assert (done.code, "not a valid URL" in done.err, "secret" in done.err) == (2, True, False)
