from pathlib import Path

import pytest

from backport.provenance.origin import public_url
from backport.provenance.scrub import Scrubber

FORK = Path("/home/dev/my fork")
FILLER = "a1B2" * 9


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/dev/my fork/pkg/a.py:3", "pkg/a.py:3"),
        ("rootdir: /home/dev/my fork", "rootdir: ."),
        ("/tmp/backport-x1/tree/a.py", "[local]/a.py"),
        ('File "/opt/env/lib/python3.12/site-packages/torch/nn.py"', 'File "[local]/torch/nn.py"'),
        ("/dev/shm/backport-x1/a.py > /dev/null", "[local]/a.py > /dev/null"),
        ("HOME=/Users/dev", "HOME=[local]"),
        ("g++ -I/home/dev/include ~/notes/a.txt ../upstream/vllm", "g++ -I[local]/include [local]/a.txt [local]/vllm"),
        ("file:///home/dev/upstream.git", "[local]/upstream.git"),
        ("https://bot:p@ss@example.com/a", "https://[redacted]@example.com/a"),
        ("https://example.com/a?x=1&access_token=abc&y=2", "https://example.com/a?x=1&access_token=[redacted]&y=2"),
        (f"Authorization: Bearer {FILLER}", "Authorization: Bearer [redacted]"),
        (f"got ghp_{FILLER} and hf_{FILLER}", "got [redacted] and [redacted]"),
        (f"{{'api_key': '{FILLER}'}}", "{'api_key': '[redacted]'}"),
        ("PASSWORD=x", "PASSWORD=[redacted]"),
        ("serve --hf-token abc --max-tokens 5", "serve --hf-token [redacted] --max-tokens 5"),
        ("a\n-----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY-----\nb", "a\n[redacted]\nb"),
    ],
)
def test_private_text_is_taken_out(text, expected):
    assert Scrubber(FORK).text(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "tests/test_api.py::test_route[/v1/chat/completions]",
        "num_tokens=12345678 token_ids=[1, 2] eos_token=128001000 token = sample_next(logits)",
        "--- /dev/null",
        "a/b and/or 3 / 4 in pkg/tmp/x.py",
        "https://github.com/example/shelf/pull/12",
        "A Person <person@example.com>",
    ],
)
def test_ordinary_text_stays(text):
    assert Scrubber(FORK).text(text) == text


def test_only_variables_that_hold_secrets_are_hunted(monkeypatch):
    monkeypatch.setenv("MY_SERVICE_KEY", "open sesame")
    monkeypatch.setenv("MAX_NUM_TOKENS", "12345678")

    assert Scrubber(FORK).text("open sesame 12345678 Maintainer") == "[redacted] 12345678 Maintainer"


def test_an_argument_that_is_a_path_with_spaces_goes_whole(tmp_path):
    (tmp_path / "private notes").mkdir()
    (key := tmp_path / "private notes" / "key").touch()

    assert Scrubber(FORK).command(["--sign", str(key)]) == ["--sign", "[local]/key"]


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("https://x:secret@github.com/a/b.git", "https://github.com/a/b"),
        ("git@github.com:a/b.git", "https://github.com/a/b"),
        ("ssh://git@example.com:2222/a/b/", "ssh://example.com:2222/a/b"),
        ("https://example.com/a/b?token=x", "https://example.com/a/b"),
        ("file:///srv/b", None),
        ("../b", None),
        ("http://[", None),
    ],
)
def test_addresses_lose_their_credentials(location, expected):
    assert public_url(location) == expected
