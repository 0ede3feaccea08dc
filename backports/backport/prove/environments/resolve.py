"""Turns requirements into versions: with the right build of torch, and without those that cannot be had here."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from http import HTTPStatus

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from backport.errors import EnvironmentFault
from backport.prove.environments.uv import Pins, Refused, Uv
from backport.prove.environments.wanted import TEST_RUNNER, spelled, without_version
from backport.release.index import find_offer
from backport.release.transport import Transport
from backport.system.http import HttpFault

# Each release of these is compiled for one release of torch.
TORCH_COMPANIONS = ("torchvision", "torchaudio", "torchcodec")
# The oldest Triton whose interpreter the harness can drive. It is published for Linux alone.
_TRITON = 'triton>=3.6; sys_platform == "linux"'
_CUDA_LIBRARIES = ("nvidia-*", "cuda-*", "cupy-cuda*")
_NOT_CUDA_LIBRARIES = ("nvidia-ml-py",)


def is_cuda_library(name: str) -> bool:
    return name not in _NOT_CUDA_LIBRARIES and any(fnmatchcase(name, glob) for glob in _CUDA_LIBRARIES)


@dataclass
class Resolution:
    """`reasons` says, by package, why it is absent or has another version than the one that was asked for."""

    pins: Pins = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)


class Resolver:
    """`preferred` are versions to keep where the requirements allow."""

    def __init__(
        self, uv: Uv, requirements: Sequence[Requirement], preferred: Sequence[str], progress: Callable[[str], None]
    ) -> None:
        self.uv = uv
        self.requirements = list(requirements)
        self.preferred = preferred
        self.progress = progress
        self.overrides: dict[str, str] = {}
        self.constraints: list[str] = []
        self.reasons: dict[str, str] = {}

    def for_gpu(self) -> Resolution:
        self.constraints = [f"torch!={version}" for version in self._cpu_builds()]
        return Resolution(self._settle(), self.reasons)

    def for_cpu(self, *, allow_cuda_torch: bool) -> Resolution:
        self.overrides["triton"] = _TRITON
        if torch := self._choose_cpu_torch():
            self.overrides |= {"torch": torch} | {name: name for name in TORCH_COMPANIONS}
            self.uv.build_constraints = [torch]
        pins = self._settle()
        if "torch" not in pins:
            return Resolution(self._without_cuda(pins, ()), self.reasons)

        self.requirements += [Requirement("numpy"), Requirement(_TRITON)]
        self.reasons.setdefault("triton", "the harness chooses the Triton whose interpreter it runs")
        if torch:
            self.reasons["torch"] = "the nearest CPU build that the indexes offer"
            self._match_companions(torch, [name for name in TORCH_COMPANIONS if name in pins])
        needed_by_torch = [] if torch else list(filter(is_cuda_library, self.uv.resolve([pins["torch"]])))
        if needed_by_torch and not allow_cuda_torch:
            raise EnvironmentFault(
                "the package indexes offer no CPU build of torch for this Python, and its CUDA build takes gigabytes",
                hint="Set UV_TORCH_BACKEND=cpu to take it from PyTorch's own index, or add such an index to pip's "
                "settings. To accept the CUDA build, run `backport env create --cuda-torch`.",
            )
        return Resolution(self._without_cuda(self._settle(), needed_by_torch), self.reasons)

    def _cpu_builds(self) -> list[Version]:
        offer = find_offer("torch", Transport(self.uv.settings))
        return sorted(version for version in offer.versions if (version.local or "").startswith("cpu"))

    def _choose_cpu_torch(self) -> str | None:
        """The pin of the CPU build that is nearest to what the tree asks for and can be installed, if there is one."""
        asked = next((r.specifier for r in self.requirements if r.name == "torch"), SpecifierSet())
        for version in _nearest_first(self._cpu_builds(), asked):
            with contextlib.suppress(Refused):
                return self.uv.resolve([f"torch=={version}"])["torch"]
        return None

    def _match_companions(self, torch: str, names: Sequence[str]) -> None:
        for name in names:
            try:
                self.overrides[name] = self.uv.resolve([torch, name])[name]
                self.reasons[name] = "the release that goes with this torch"
            except Refused:
                self.reasons[name] = "no release on offer goes with this torch"

    def _without_cuda(self, pins: Pins, kept: Sequence[str]) -> Pins:
        dropped = [name for name in pins if is_cuda_library(name) and name not in kept]
        self.reasons |= dict.fromkeys(dropped, "a CUDA library, which a run on the CPU does not need")
        return {name: pin for name, pin in pins.items() if name not in dropped}

    def _settle(self) -> Pins:
        """Resolves. A requirement that stands in the way loses its version, and if that is not enough, its place."""
        position = 0
        while isinstance(outcome := self._attempt(len(self.requirements)), Refused):
            position = self._first_obstacle(min(position, len(self.requirements) - 1))
            obstacle = self.requirements[position]
            refusal = self._attempt(position + 1)
            self._require_answers(obstacle.name)
            self.reasons[obstacle.name] = str(refusal)
            self.progress(f"{spelled(obstacle)} cannot be had: {refusal}")
            self.requirements[position] = without_version(obstacle)
            # The package of that name on an index may be another than the one at a URL.
            if not obstacle.specifier or obstacle.url or isinstance(self._attempt(position + 1), Refused):
                if obstacle.name == TEST_RUNNER:
                    raise EnvironmentFault(f"{TEST_RUNNER} cannot be installed: {refusal}", hint=outcome.hint)
                del self.requirements[position]
        return outcome

    def _require_answers(self, name: str) -> None:
        """uv takes an index that rejects the login for one without the package. Some indexes do say 403 for that."""
        for fault in find_offer(name, Transport(self.uv.settings)).faults:
            if not (isinstance(fault, HttpFault) and fault.status == HTTPStatus.FORBIDDEN):
                raise fault

    def _first_obstacle(self, start: int) -> int:
        """The position of the first requirement that cannot be resolved together with those before it."""
        positions = range(len(self.requirements) - 1)
        return bisect.bisect_left(positions, True, start, key=lambda last: isinstance(self._attempt(last + 1), Refused))

    def _attempt(self, count: int) -> Pins | Refused:
        try:
            return self.uv.resolve(
                self.requirements[:count],
                overrides=self.overrides.values(),
                constraints=self.constraints,
                preferred=self.preferred,
            )
        except Refused as refusal:
            return refusal


def _nearest_first(offered: list[Version], asked: SpecifierSet) -> list[Version]:
    """Those that meet `asked`, newest first. Then the later ones, oldest first, and last the earlier ones."""
    public = SpecifierSet(",".join(str(clause).partition("+")[0] for clause in asked))
    named = [Version(clause.version.removesuffix(".*")) for clause in public if clause.operator != "==="]
    meeting = [version for version in reversed(offered) if public.contains(version.public, prereleases=False)]
    others = [version for version in offered if version not in meeting]
    later = [version for version in others if named and version > max(named)]
    return [*meeting, *later, *(version for version in reversed(others) if version not in later)]
