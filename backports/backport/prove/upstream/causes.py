"""Works out why a test failed that does not declare how it should. Only `behaviour` can show a bug."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Collection

from msgspec import Struct

from backport.model.attempt import Cause, Observed
from backport.model.roles import is_in_test_suite
from backport.model.tree import Tree
from backport.model.values import replace
from backport.prove.classify import is_fault_text, observed
from backport.prove.events import Frame, Reported
from backport.prove.python import Definition, content, parsed
from backport.prove.upstream.names import FixNames, words_of

# What an error says when the machine lacks something, and how a result names that.
_NEEDS = {
    "a server": re.compile(r"^NeedsServer"),
    "compiled code": re.compile(r"'_OpNamespace'|No module named '[\w.]+\._\w*C\w*'"),
    "a GPU": re.compile(
        r"not compiled with CUDA|no NVIDIA driver|No (?:CUDA|HIP) GPUs|CUDA (?:is )?not available|infer device type"
        r"|active drivers|Cannot access accelerator|No accelerator|with arguments from the 'CUDA' backend"
        r"|module 'torch.cpu' has no attribute",
        re.IGNORECASE,
    ),
    "a model": re.compile(r"OfflineMode|GatedRepo|(?:LocalEntry|Repository)NotFound|^OSError: .*huggingface\.co"),
    "the network": re.compile(r"^(?:URLError|gaierror|ConnectError|NameResolutionError|ProxyError)"),
    "more memory": re.compile(r"^(?:OutOf)?MemoryError"),
}
# The machine may be why a server did not come up, and so may the fork.
_NO_SERVER = re.compile(r"Server (?:exited|failed|process exited)|ConnectionRefusedError")
_STAND_IN = re.compile(r"StandInUsed: (\w+)")
_NO_MODULE = re.compile(r"ModuleNotFoundError: No module named '(\w+)")
_WRONG_CALL = re.compile(
    r"^TypeError: (?:.*?([\w.<>]+)\(\) )?.*(?:unexpected keyword|required \S+ argument|positional arguments? but"
    r"|multiple values for|takes no |abstract (?:class|method))"
)
_NO_ATTRIBUTE = re.compile(r"^AttributeError: (?:'([\w.]+)' object|type object '(\w+)'|(Mock) object)")
_WRONG_SHAPE = re.compile(r"values to unpack|cannot unpack non-iterable (?!NoneType)|tuple index out of range")
_LOOKS_AT_NAMES = re.compile(r"\b(?:hasattr|getattr|dir|vars|signature|\w*fields\w*|__dict__|__annotations__)\b")
_LOOKS_AT_CALLS = re.compile(r"\.(?:assert_\w*(?:call|await)\w*|called|call_count|call_args\w*)\b")
_NAME_ERRORS = frozenset({"AttributeError", "ImportError", "NameError", "FileNotFoundError"})
_NEVER_BEHAVIOUR = frozenset({"HarnessFault", "SyntaxError", "FixtureLookupError", "XFailed"})


class FailureReader(Struct, frozen=True):
    """Reads failures on one tree. `missing` are the names that its tests import and that it lacks."""

    tree: Tree
    names: FixNames
    packages: Collection[str]
    missing: Collection[str] = ()

    def classify(self, case: Reported) -> Observed:
        seen = observed(case)
        if case.outcome != "failed" and not case.device_fault:
            return seen
        handled = [self._need_in(message) for message in case.raised_during]
        handled += ["a server" for message in (case.message, *case.raised_during) if _NO_SERVER.search(message)]
        statements = (self._code_at(frame)[1].strip() for frame in case.frames if is_in_test_suite(frame.path))
        needs = next(filter(None, map(self._need_in, [case.message, *case.raised_from])), None)
        cause = "ended" if case.ended or case.device_fault else "machine" if needs else self._cause(case)
        return replace(
            seen,
            outcome="failed" if cause == "behaviour" else "error",
            cause=cause,
            needs=needs,
            signature="\n".join([seen.signature, *statements]),
            lacked=seen.lacked.union(filter(None, handled)),
            raised_in_fork=_is_raised_in_fork(case),
        )

    def _need_in(self, message: str) -> str | None:
        message = message if message.startswith("AssertionError: Torch") else _without_values(message)
        if need := next((need for need, pattern in _NEEDS.items() if pattern.search(message)), None):
            return need
        if stand_in := _STAND_IN.match(message):
            return f"the real {stand_in[1]}"
        package = _NO_MODULE.search(message)
        return f"the package {package[1]}" if package and package[1] not in self.packages else None

    def _cause(self, case: Reported) -> Cause:
        frames = [frame for frame in case.frames if is_in_test_suite(frame.path)]
        steps = [self._code_at(frame) for frame in frames]
        statement = "\n".join(last for _, last in steps)
        so_far = "\n".join(earlier for earlier, _ in steps)
        missing = words_of(so_far).intersection(self.missing)
        if missing & self.names.added or self._rests_on_new_name(case, statement, so_far):
            return "new-name"
        is_fault = case.phase == "teardown" or not _NEVER_BEHAVIOUR.isdisjoint(case.types) or _is_usage_error(case)
        if missing or is_fault or "hasattr" in words_of(statement):
            return "misfit"
        fits = self._mocks_fit(case) if _is_raised_in_fork(case) else _calls_fit(case)
        return "behaviour" if fits else "misfit"

    def _rests_on_new_name(self, case: Reported, statement: str, so_far: str) -> bool:
        added = self.names.added
        if any(re.search(rf"\b{name}\(", so_far) for name in self.names.reshaped):
            return True
        if {"AssertionError", "Failed"}.isdisjoint(case.types):
            # The fork's own code may ask for a name that only the fix defines. That is a bug, not the test's doing.
            named = added & words_of(case.message.partition("\n")[0].rpartition(" (")[0] or case.message)
            return bool(named & words_of(so_far) if _is_raised_in_fork(case) else named)
        if _LOOKS_AT_CALLS.search(statement):
            return bool(added & words_of(so_far))
        return bool(_LOOKS_AT_NAMES.search(so_far) and added & words_of(statement))

    def _mocks_fit(self, case: Reported) -> bool:
        """Whether an error in the fork's code is its own, and not that of an object which the test made for it."""
        source = b"\n".join(content(self.tree, frame.path) for frame in case.frames if is_in_test_suite(frame.path))
        defined = _defined_names(source)
        if found := _NO_ATTRIBUTE.match(case.message):
            owner = found[1] or found[2] or found[3]
            is_half_made = owner != "NoneType" and re.search(
                rf"{owner}\.__new__|__new__\(\s*(\w+\.)*{owner}".encode(), source
            )
            return not (owner in defined or owner.endswith(("Mock", "Namespace")) or is_half_made)
        if found := _WRONG_CALL.match(case.message):
            callee = (found[1] or "").partition(".")[0]
            return callee not in defined and callee != "<lambda>"
        is_mocked = re.search(rb"Mock\b|\bpatch\b|monkeypatch", source)
        return not (
            re.search(r"Mock\b|SimpleNamespace", case.message) or (is_mocked and _WRONG_SHAPE.search(case.message))
        )

    def _code_at(self, frame: Frame) -> tuple[str, str]:
        """The function's code up to the end of the statement that failed, and that statement alone."""
        source = content(self.tree, frame.path)
        spans = _statement_spans(source)
        first, last = max((span for span in spans if span[0] <= frame.line <= span[1]), default=(frame.line,) * 2)
        lines = source.decode(errors="replace").split("\n")
        start = first if frame.function == "<module>" else frame.first_line
        return "\n".join(lines[start - 1 : last]), "\n".join(lines[first - 1 : last])


# Hundreds of cases may fail in one large test file.
@functools.lru_cache(maxsize=16)
def _statement_spans(source: bytes) -> list[tuple[int, int]]:
    """The first and last line of each statement, or of its head if it has a body."""
    return [
        (node.lineno, node.body[0].lineno - 1 if hasattr(node, "body") else node.end_lineno or node.lineno)
        for node in ast.walk(parsed(source))
        if isinstance(node, ast.stmt)
    ]


@functools.lru_cache(maxsize=16)
def _defined_names(source: bytes) -> set[str]:
    return {node.name for node in ast.walk(parsed(source)) if isinstance(node, Definition)}


def _without_values(message: str) -> str:
    """An assertion that compares texts may quote anything."""
    return "" if message.startswith("AssertionError") and re.search(r" (?:[=!]=|in) ", message) else message


def _is_usage_error(case: Reported) -> bool:
    """Whether the test exited over an option that may be new. An exit over some other error is judged like any."""
    errors = (error for error in case.raised_during if not re.search("invalid choice|unrecognized", error))
    return "SystemExit" in case.types and not any(errors)


def _is_raised_in_fork(case: Reported) -> bool:
    return bool(case.frames) and not is_in_test_suite(case.frames[-1].path)


def _calls_fit(case: Reported) -> bool:
    """Whether an error in the test's own code comes from a wrong result, and not from a name or a signature."""
    if "OutOfBounds" in case.types:
        # A GPU may report a stray access only after the test has returned, so it needs no traceback.
        return True
    if case.phase == "collection" or not case.frames or _WRONG_SHAPE.search(case.message):
        return False
    if case.message.startswith("AttributeError: 'NoneType' object"):
        return True
    return (
        _NAME_ERRORS.isdisjoint(case.types) and not _WRONG_CALL.match(case.message) and not is_fault_text(case.message)
    )
