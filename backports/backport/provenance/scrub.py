"""Takes secrets and this machine's paths out of text that will be published."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

REDACTED = "[redacted]"
LOCAL = "[local]"

# "tokens" and "token_ids" are everyday words in an inference engine, so a name must end in the secret word.
_SECRET_WORD = r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|(?:api|access|secret|private|signing)[_-]?key)"
_SECRET_VARIABLE = re.compile(rf"{_SECRET_WORD}$|(?:^|_)(?:secret_|(?:key|pass|pat|auth)$)", re.IGNORECASE)
_SECRET_OPTION = re.compile(rf"--?[\w-]*{_SECRET_WORD}", re.IGNORECASE)
_SHORTEST_SECRET = 8
_SECRETS = (
    r"()-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\S]*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
    r"(://)[^/\s]+(?=@)",
    r"(?i)([?&](?:[\w-]{0,40}(?:token|secret|password|signature|credential|key)|sig)=)[^&\s'\"]+",
    r"(?i)(\bauthorization['\"]?\s{0,4}[:=]\s{0,4}['\"]?(?:\w{1,12} )?|\bbearer )[\w.~+/=-]{8,}",
    r"(?i)((?:passw(?:or)?d|passphrase)['\"]?\s{0,4}[:=]\s{0,4}['\"]?)[^\s'\"]+",
    rf"(?i)({_SECRET_WORD}['\"]?\s{{0,4}}[:=]\s{{0,4}}['\"]?)(?=[\d.]{{0,40}}[a-z_])[\w.~+/=-]{{8,}}(?![\w(\[])",
    rf"(?i)((?<![\w-])--[\w-]{{0,40}}{_SECRET_WORD}[ =]['\"]?)(?!-)[^\s'\"]+",
    r"()\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|pypi-Ag|sk-|AIza)[\w-]{20,}",
    r"()\b(?:hf_[A-Za-z0-9]{30,}|(?:AKIA|ASIA)[A-Z0-9]{16}\b|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+)",
)
_PATH = r"(?:file://|(?<![\w.\]/~)-])|(?<=\s-[A-Za-z]))(?:~|(?:\.\./)*\.\.|/([\w.@+-]+))((?:/[\w.@+=%-]+)*)/?"
_USUAL_ROOTS = frozenset({"home", "Users", "root", "tmp", "private", "var", "mnt", "opt", "usr"})


class Scrubber:
    """Paths inside `root` become relative. Other local paths keep only their last part."""

    def __init__(self, root: Path, others: Iterable[Path | None] = ()) -> None:
        values = (value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name))
        secrets = {value for value in values if len(value) >= _SHORTEST_SECRET and not value.startswith("/")}
        self._secrets = sorted(secrets, key=len, reverse=True)
        self._roots = _spellings([root])
        # The pattern for paths stops at a space, so known folders that have one are replaced by name.
        folders = _spellings([*filter(None, others), Path(os.environ.get("HOME") or "/"), Path.cwd()])
        self._awkward = [folder for folder in folders if re.search(r"[^\w.@+=%/-]", folder)]
        # The records of a series repeat much of each other, and all of the command.
        self.text, self._word = cache(self._scrub_text), cache(self._scrub_word)

    def _scrub_text(self, text: str) -> str:
        if "/" in text:
            for root in self._roots:
                if root in text:
                    start = rf"(?:file://|(?<![\w./-])){re.escape(root)}"
                    text = re.sub(rf"{start}/?(?![\w./-])", ".", re.sub(rf"{start}/(?=[\w.])", "", text))
            for folder in self._awkward:
                text = text.replace(folder, "/home/folder")
        text = self.secrets(text)
        return re.sub(_PATH, _shorten, text) if "/" in text else text

    def secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        for pattern in _secret_patterns():
            text = pattern.sub(rf"\g<1>{REDACTED}", text)
        return text

    def command(self, words: Sequence[str]) -> list[str]:
        return [
            REDACTED if _is_secret_option(before) and not word.startswith("-") else self._word(word)
            for before, word in zip(["", *words], words, strict=False)
        ]

    def _scrub_word(self, word: str) -> str:
        """A whole argument can be a path with spaces in it."""
        is_inside = any(word == root or word.startswith(f"{root}/") for root in self._roots)
        if word.startswith("/") and " " in word and not is_inside and os.path.lexists(word):
            return f"{LOCAL}/{Path(word).name}"
        return self.text(word)


def _is_secret_option(word: str) -> bool:
    return word.startswith("-") and _SECRET_OPTION.fullmatch(word) is not None


@cache
def _secret_patterns() -> list[re.Pattern[str]]:
    return [re.compile(pattern) for pattern in _SECRETS]


def _spellings(folders: Iterable[Path]) -> list[str]:
    spellings = {str(spelling) for folder in folders for spelling in (folder.absolute(), folder.resolve())}
    return sorted(spellings - {"/"}, key=len, reverse=True)


@cache
def _is_local(top: str) -> bool:
    return top != "dev" and (top in _USUAL_ROOTS or os.path.lexists(f"/{top}"))


def _shorten(found: re.Match[str]) -> str:
    """`/v1/completions` is a route and stays. A path is local if it starts in a folder of this machine."""
    top, rest = found[1], found[2]
    if not rest or (top and not _is_local(top) and not f"/{top}{rest}".startswith("/dev/shm/")):
        return found[0]
    if "-packages/" in rest:
        return f"{LOCAL}/{rest.rpartition('-packages/')[2]}"
    if top in ("home", "Users") and rest.count("/") == 1:
        return LOCAL
    return f"{LOCAL}/{rest.rpartition('/')[2]}"
