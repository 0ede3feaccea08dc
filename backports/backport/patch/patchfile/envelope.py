"""What surrounds a diff: a mail's headers, those of `git show` or DEP-3, and the commit message."""

from __future__ import annotations

import binascii
import re
from datetime import datetime

from msgspec import Struct

from backport.patch.patchfile.source import Source
from backport.syntax.lines import split_lines

MAIL_START = re.compile(rb"From (\S+) +\w{3} \w{3} +\d+ \d\d:\d\d(?::\d\d)? (?:\S+ )?\d{4}")
LOG_START = re.compile(rb"commit ([0-9a-f]{7,64})(?: \(.*\))?$")
FIELD = re.compile(rb"([A-Za-z][A-Za-z0-9-]*):(?:[ \t]+(.*)|$)", re.DOTALL)
_KNOWN = {"from", "subject", "description", "author", "origin"}
DEP3_FIELD = re.compile(r"(?:origin|bug(?:-[\w-]+)?|forwarded|last-update|applied-upstream|reviewed-by|acked-by)$")
_PATCH_TAG = re.compile(r"(?:Re: *)?\[(?:[^\]]* )?(?:PATCH|RFC)(?:v\d+)?(?: [^\]]*)?\] *")
_COVER = re.compile(r"\[[^\]]*\b0+/\d+\]")
_COMMIT = re.compile(r"commits?[:/] ?([0-9a-f]{7,64})\b")
_ENCODING_FIELD = re.compile(rb"^content-(?:transfer-encoding:|type: *multipart/).*\n(?:[ \t].*\n)*", re.I | re.M)
_NAME_AND_ADDRESS = re.compile(r'"(.*)" *(<[^<>]*>)')


class Envelope(Struct, frozen=True):
    """`body` is what follows the headers. `fields` has them by lower-case name, decoded.

    `head` is those headers as text, fit to stand above the decoded body.
    """

    body: Source
    fields: dict[str, str] = {}
    commit: str | None = None
    is_log: bool = False
    head: bytes = b""

    @property
    def is_cover_letter(self) -> bool:
        return _COVER.match(self.fields.get("subject", "")) is not None

    @property
    def author(self) -> str | None:
        author = (self.fields.get("from") or self.fields.get("author") or "").partition("\n")[0]
        if quoted := _NAME_AND_ADDRESS.fullmatch(author):
            return re.sub(r"\\(.)", r"\1", quoted[1]) + " " + quoted[2]
        return author or None

    @property
    def date(self) -> str | None:
        return _iso_date(self.fields.get("date") or self.fields.get("authordate") or "")

    @property
    def upstream_commit(self) -> str | None:
        named = _COMMIT.search(f"{self.fields.get('origin', '')} {self.fields.get('applied-upstream', '')}")
        return named[1] if named else self.commit

    def message(self, end: int) -> str:
        """The subject, and the body down to line `end`."""
        text = _text(b"".join(self.body.lines[:end]), self.fields).replace("\r\n", "\n")
        if self.is_log:
            text = "\n".join(
                line[4:] for line in text.partition("\nNotes:\n")[0].split("\n") if line[:4] in ("    ", "")
            )
        subject = self.fields.get("subject", "")
        if tag := _PATCH_TAG.match(subject):
            subject = subject[tag.end() :]
        summary, _, details = self.fields.get("description", "").partition("\n")
        parts = [part.strip("\n") for part in (subject, summary, details, text) if part.strip()]
        return "\n\n".join(parts) + "\n" if parts else ""


def open_envelope(source: Source) -> Envelope:
    start = source.next_filled(0)
    mail, log = MAIL_START.match(source.text(start)), LOG_START.match(source.text(start))
    fields, end = _read_fields(source, start + bool(mail or log))
    head = b"".join(source.lines[:end])
    if log:
        return Envelope(source.cut(end), fields, log[1].decode(), is_log=True, head=head)
    if not _KNOWN & fields.keys():
        return Envelope(source)
    body = _transfer_decoded(source.cut(end), fields)
    if body.lines != source.lines[end:]:
        head = _ENCODING_FIELD.sub(b"", head) + b"\n"

    # A mail sent on another's behalf names the author at the top of its body.
    inner, end = _read_fields(body, body.next_filled(0))
    if "from" in inner and "@" in inner["from"] and inner.keys() <= {"from", "date", "subject"}:
        fields, head, body = {**fields, **inner}, head + b"".join(body.lines[:end]), body.cut(end)
    commit = mail[1].decode() if mail and re.fullmatch(rb"(?!0+$)[0-9a-f]{40,64}", mail[1]) else None
    return Envelope(body, {**_later_dep3_fields(body), **fields}, commit, head=head)


def _read_fields(source: Source, index: int) -> tuple[dict[str, str], int]:
    fields: dict[str, str] = {}
    while (found := FIELD.match(source.text(index))) and found[1] != b"Index":
        name, lines = found[1].decode().lower(), [found[2] or b""]
        while source.text(index := index + 1).startswith((b" ", b"\t")):
            lines.append(source.text(index))
        if name == "description":
            # As in Debian's control files, a lone full stop is an empty line.
            rest = _text(b"\n".join(line[1:] for line in lines[1:]), {})
            value = _text(lines[0], {}) + "\n" + re.sub(r"(?m)^\.$", "", rest)
        else:
            value = _decode_words(_text(b"".join(lines), {}).strip())
        fields[name] = f"{fields[name]}\n{value}" if name in fields else value
    return fields, index


def _later_dep3_fields(body: Source) -> dict[str, str]:
    """DEP-3 allows a second paragraph of fields after the free text."""
    fields: dict[str, str] = {}
    for index in range(len(body)):
        if body.text(index).startswith((b"---", b"diff ")):
            break
        if (found := FIELD.match(body.text(index))) and DEP3_FIELD.match(name := found[1].decode().lower()):
            fields.setdefault(name, _text(found[2] or b"", {}))
    return fields


def _decode_words(value: str) -> str:
    if "=?" not in value or len(value) > 10_000:
        return value
    from email.errors import MessageError
    from email.header import decode_header, make_header

    try:
        return str(make_header(decode_header(value)))
    except (MessageError, LookupError, ValueError):
        return value


def _text(data: bytes, fields: dict[str, str]) -> str:
    charset = re.search(r'charset="?([\w-]+)', fields.get("content-type", ""))
    try:
        return data.decode(charset[1] if charset else "utf-8").encode().decode()
    except (LookupError, ValueError):
        return data.decode("latin-1") if charset is None else _text(data, {})


def _transfer_decoded(body: Source, fields: dict[str, str]) -> Source:
    if boundary := re.search(r'^multipart/.*boundary="?([^";]+)', fields.get("content-type", ""), re.I):
        return _text_parts(body, b"--" + boundary[1].encode())
    encoding = fields.get("content-transfer-encoding", "").lower()
    if encoding not in ("base64", "quoted-printable"):
        return body
    data = b"".join(body.lines)
    try:
        # Real CRs are escaped in quoted-printable, so bare ones come from the transport.
        data = binascii.a2b_base64(data) if encoding == "base64" else binascii.a2b_qp(data.replace(b"\r\n", b"\n"))
    except binascii.Error as error:
        raise body.error(0, "the mail's base64 body is damaged or truncated") from error
    return Source(body.name, split_lines(data), body.first_line)


def _text_parts(body: Source, boundary: bytes) -> Source:
    """The parts of a mail with attachments, one after the other, without an HTML copy."""
    marks = [index for index in range(len(body)) if body.text(index) in (boundary, boundary + b"--")]
    lines: list[bytes] = []
    for start, end in zip(marks, [*marks[1:], len(body)], strict=False):
        part = body.cut(start + 1, end)
        fields, index = _read_fields(part, 0)
        if not fields.pop("content-type", "").startswith(("text/html", "multipart/")):
            lines += _transfer_decoded(part.cut(index), fields).lines
    return Source(body.name, lines, body.first_line)


def _iso_date(text: str) -> str | None:
    """In ISO 8601, from the forms of mail and of git's `--date`."""
    for form in ("%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S %z"):
        try:
            return datetime.strptime(text, form).isoformat()
        except ValueError:
            continue
    from email.utils import parsedate_to_datetime

    try:
        return parsedate_to_datetime(text).isoformat()
    except (ValueError, OverflowError, IndexError):
        return None
