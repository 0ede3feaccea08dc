"""A stretch of a patch file's lines, which knows where it came from."""

from __future__ import annotations

from msgspec import Struct

from backport.errors import InputError


class Source(Struct, frozen=True):
    name: str
    lines: list[bytes]
    first_line: int = 1

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, index: int) -> bytes:
        """A line without its ending. Past the end it is empty."""
        return self.lines[index].rstrip(b"\r\n") if index < len(self.lines) else b""

    def next_filled(self, index: int) -> int:
        """The first line from here on that is not blank, or the end."""
        while index < len(self.lines) and not self.lines[index].strip():
            index += 1
        return index

    def cut(self, start: int, end: int | None = None) -> Source:
        return Source(self.name, self.lines[start:end], self.first_line + start)

    def error(self, index: int, message: str, hint: str | None = None) -> InputError:
        line = self.first_line + max(min(index, len(self.lines) - 1), 0)
        return InputError(message, where=f"{self.name}:{line}", hint=hint)
