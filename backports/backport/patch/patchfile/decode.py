"""Undoes what shells, editors and chat windows do to a patch as a whole."""

from __future__ import annotations

import codecs
import re

from backport.errors import InputError
from backport.model import limits
from backport.patch.patchfile.source import Source
from backport.syntax.lines import split_lines

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_WIDE_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_ARCHIVES = {
    b"\x1f\x8b": "gzip",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"PK\x03\x04": "zip",
    b"BZh9": "bzip2",
}
_HTML = re.compile(rb"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype\s+html|html|head|body|meta|title|div|pre|script|!--)", re.I)
_COLOUR = re.compile(rb"\x1b\[[0-9;:]*[mK]")
_COLOURED_HEADER = re.compile(rb"^(?:\x1b\[[0-9;:]*m){1,4}(?:diff |--- |@@ )", re.M)
_MARK_BEFORE_HEADER = re.compile(rb"^\xef\xbb\xbf(?=diff |From |--- |commit )", re.M)
_START = re.compile(
    rb"([ \t]*)(?:diff -|--- \S|Index: |From \S+ .*\d{4}|From: |Subject: |Description:|commit [0-9a-f]{7})"
)
_NEW_NAME = re.compile(rb"^\+\+\+ (?:[^\r\n]*[^ \r\n])( *)\r?\n@@ ", re.M)
_FENCE = re.compile(rb"[ \t]*(?:```|~~~)")


def decode(data: bytes, name: str) -> Source:
    """Content keeps its bytes. CRLF stays too, since only a hunk's own header tells whether it is content."""
    if len(data) > limits.MAX_PATCH_BYTES:
        raise InputError(f"the patch is larger than the limit of {limits.MAX_PATCH_BYTES >> 20} MiB", where=name)
    for magic, kind in _ARCHIVES.items():
        if data.startswith(magic):
            raise InputError(f"this is a {kind} file, not a patch", where=name, hint="Unpack it first.")
    data = _MARK_BEFORE_HEADER.sub(b"", _narrow(data, name).removeprefix(codecs.BOM_UTF8))
    if _HTML.match(data[:4096]):
        hint = "Download the raw patch. For a commit or pull request on GitHub, add .patch to its address."
        raise InputError("this is an HTML page, not a patch", where=name, hint=hint)
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    if b"\x1b" in data and _COLOURED_HEADER.search(data):
        data = _COLOUR.sub(b"", data)
    if data.count(b"\n") > limits.MAX_PATCH_LINES:
        raise InputError(f"the patch is longer than the limit of {limits.MAX_PATCH_LINES:,} lines", where=name)
    return _unwrap(Source(name, split_lines(_unpadded(data))))


def _unpadded(data: bytes) -> bytes:
    """No diff program ends a `+++` line with spaces, so there they were added to every line, as a terminal does."""
    paddings = {len(spaces) for spaces in _NEW_NAME.findall(data)}
    if not paddings or 0 in paddings:
        return data
    # Where lines were filled up to one width, nothing tells the padding from the content's own spaces.
    is_filled = len({len(line.decode(errors="replace")) for line in data.splitlines() if line.endswith(b" ")}) == 1
    most = len(data) if is_filled else min(paddings)
    lines = (line.rpartition(b"\r" if line.endswith(b"\r\n") else b"\n") for line in split_lines(data + b"\n"))
    return b"".join(text[: max(len(text.rstrip(b" ")), len(text) - most)] + cr + lf for text, cr, lf in lines)


def _narrow(data: bytes, name: str) -> bytes:
    encoding = next((encoding for mark, encoding in _WIDE_MARKS if data.startswith(mark)), None)
    if encoding is None and len(data) >= 8:
        encoding = {(True, False): "utf-16-le", (False, True): "utf-16-be"}.get((any(data[:8:2]), any(data[1:8:2])))
    if encoding is None:
        return data
    try:
        return data.decode(encoding).encode()
    except UnicodeError as error:
        raise InputError(f"the patch is truncated, or not valid {encoding.upper()}", where=name) from error


def _unwrap(source: Source) -> Source:
    """Drop the text before a Markdown fence, and the indentation of a pasted patch."""
    start, found = next(((i, found) for i, line in enumerate(source.lines) if (found := _START.match(line))), (0, None))
    if found is None:
        return source
    fences = [index for index in range(start) if _FENCE.match(source.lines[index])]
    if len(fences) % 2:
        source = source.cut(fences[-1] + 1)
    elif source.next_filled(0) != start:
        return source
    return Source(source.name, [line.removeprefix(found[1]) for line in source.lines], source.first_line)
