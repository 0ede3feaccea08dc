"""Between a patch set's description and the DEP-3 header of a patch."""

from __future__ import annotations

import re

from backport.formats.patchset import Origin, PatchSet
from backport.model.references import parse_reference
from backport.patch.patchfile.envelope import DEP3_FIELD

_URL = re.compile(r"https?://[^\s,<>]+")
# GNU patch finds a diff however far it is indented, so one that a message quotes has to be marked.
_DIFF_LIKE = re.compile(r"[ \tX]*(?:--- |\+\+\+ |\*\*\* |@@ |diff -|Index:|Prereq:)")


def kept_fields(fields: dict[str, str]) -> dict[str, str]:
    return {name.title(): value for name, value in fields.items() if DEP3_FIELD.match(name)}


def origin_of(fields: dict[str, str]) -> Origin:
    """A vendor's or an unknown party's address is not upstream's."""
    stated = fields.get("origin", "")
    url = None if stated.startswith(("vendor", "other")) else _URL.search(stated)
    page = parse_reference(url[0]) if url else None
    repository, number = (page.project, page.number) if page else (None, None)
    return Origin(repository=repository, pull_request=number, url=url[0] if url else None)


def format_header(spec: PatchSet, *, is_verbatim: bool) -> bytes:
    """Structural edits are not the upstream author's text, so only a recorded diff names one."""
    messages = "\n\n".join(commit.message.strip("\n") for commit in spec.commits if commit.message.strip())
    summary, _, details = (messages or f"{spec.title}\n{spec.description}").partition("\n")
    lines = [f"Description: {summary}"]
    for line in details.strip("\n").split("\n") if details.strip() else ():
        lines.append(f" > {line}" if _DIFF_LIKE.match(line) else f" {line}" if line.strip() else " .")

    fields = {"Author": spec.origin.author or "" if spec.diffs else "", "Origin": _origin(spec.origin, is_verbatim)}
    if spec.origin.commit and "Origin" not in spec.headers:
        fields["Applied-Upstream"] = f"commit:{spec.origin.commit}"
    for name, values in (fields | spec.headers).items():
        lines += [f"{'-'.join(name.split())}: {value}" for value in values.split("\n") if value]
    return "\n".join([*lines, "---", ""]).encode(errors="replace")


def _origin(origin: Origin, is_verbatim: bool) -> str:
    place = origin.url or (origin.commit and f"commit:{origin.commit}")
    return f"{'upstream' if is_verbatim else 'backport'}, {place}" if place else ""
