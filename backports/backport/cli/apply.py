"""backport apply"""

from __future__ import annotations

from typing import TYPE_CHECKING

import click
from msgspec import Struct

from backport.cli import options
from backport.cli.batch import Detail, detail_options, next_command
from backport.cli.common import (
    after_writing,
    json_option,
    print_json,
)
from backport.cli.options import ForkOptions, RunOptions, WriteOptions
from backport.model.values import replace

if TYPE_CHECKING:
    from backport.flows.options import ApplyOptions
    from backport.result import Result


class CarryOptions(Struct, frozen=True):
    """What is asked of a fix, and what may be tried when it stops."""

    no_verify: bool
    require_proof: bool
    strict: bool
    with_test: bool
    tests: tuple[str, ...]
    test_writer: str | None
    also_copies: bool
    allow_reverted: bool
    with_follow_ups: bool
    with_prerequisites: bool
    max_prerequisites: int
    markers: bool
    resolver: str | None
    resolver_tries: int

    def added_to(self, writing: WriteOptions) -> ApplyOptions:

        return replace(
            writing.for_flows(),
            verify=not self.no_verify,
            require_proof=self.require_proof,
            strict=self.strict,
            with_test=self.with_test,
            tests=self.tests,
            test_writer=self.test_writer,
            also_copies=self.also_copies,
            allow_reverted=self.allow_reverted,
            prerequisites=self.max_prerequisites if self.with_prerequisites else 0,
            follow_ups=self.with_follow_ups,
            markers=self.markers,
            resolver=self.resolver,
            resolver_tries=self.resolver_tries,
        )


carry_options = options.bundled(
    "carrying",
    CarryOptions,
    options.no_verify_option,
    click.option("--require-proof", is_flag=True, help="Refuse a fix that is not proven."),
    click.option("--strict", is_flag=True, help="Refuse a resolved conflict that is not proven."),
    options.test_option,
    options.test_writer_option,
    click.option("--with-test", is_flag=True, help="Also leave the regression test in the fork."),
    click.option("--also-copies", is_flag=True, help="Also fix the fork's own copies of a repaired function."),
    click.option("--allow-reverted", is_flag=True, help="Take a fix although upstream has reverted it."),
    click.option("--with-follow-ups", is_flag=True, help="Also carry upstream's later repairs of each fix."),
    click.option("--with-prerequisites", is_flag=True, help="First carry the upstream commits that the fix needs."),
    click.option(
        "--max-prerequisites",
        type=click.IntRange(1),
        default=5,
        show_default=True,
        metavar="N",
        help="The most commits that --with-prerequisites may carry.",
    ),
    click.option("--markers", is_flag=True, help="On a conflict, write markers and wait for `continue`."),
    click.option("--resolver", metavar="COMMAND", help="Hand conflicts to this program, such as a coding agent."),
    click.option(
        "--resolver-tries",
        type=click.IntRange(1, 10),
        default=3,
        show_default=True,
        metavar="N",
        help="How often the resolver may answer, if its answers fail the checks or the test.",
    ),
)


@click.command("apply")
@options.fixes_argument
@options.fork_options(
    *options.WHERE_THINGS_ARE,
    options.from_option,
    options.repository_option,
    *options.SELECTION,
    *options.PATCH_FILES,
    click.option("--onto", metavar="REV", help="Start from this commit and leave the work tree alone."),
    click.option("--branch", metavar="NAME", help="The new branch for --onto."),
    options.force_option,
)
@options.write_options
@carry_options
@click.option("--keep-going", is_flag=True, help="Land each fix that can land, and pass over the others.")
@options.run_options(options.sanitize_option)
@detail_options
@json_option
def command(
    fixes: tuple[str, ...],
    fork: ForkOptions,
    writing: WriteOptions,
    carrying: CarryOptions,
    keep_going: bool,
    running: RunOptions,
    detail: Detail,
    as_json: bool,
) -> int:
    """Carry fixes into a fork, prove them, and record it. Without --keep-going, all are written or none.

    FIX is a patch set (NAME or NAME@VERSION), a patch file, or, with --from, a commit, a range or a pull request
    (pr/123). With -, standard input has a patch or a list of commit ids. Without FIX, the series in backport.yaml is
    applied.
    """

    from backport.decide.results import apply_exit_code
    from backport.flows.apply import apply
    from backport.render import batch
    from backport.render.results import print_results

    if fork.onto and not fork.branch and not writing.dry_run:
        raise click.UsageError("--onto needs --branch NAME, or --dry-run.")
    if detail.verbose and detail.quiet:
        raise click.UsageError("Give only one of --verbose and --quiet.")
    workspace, wanted = fork.open(), replace(carrying.added_to(writing), keep_going=keep_going)
    proving = replace(running.for_proofs(), progress=lambda _: None) if detail.quiet else running.for_proofs()
    results = apply(workspace, fixes, wanted, proving)
    code = apply_exit_code(results, keep_going=keep_going)

    closing = "This was a dry run: nothing was written." if writing.dry_run else ""
    waits_at_markers = bool(code) and carrying.markers
    if code and not (closing or waits_at_markers or keep_going):
        closing = _what_to_try(results, fork, wanted, workspace.has_upstream)
    with after_writing():
        if as_json:
            print_json(results=results)
        elif detail.verbose or waits_at_markers or (len(results) < 2 and not detail.quiet):
            print_results(results, closing)
        else:
            if not detail.quiet:
                batch.print_lines(results)
            batch.print_closing(results, lambda result: next_command(result, fixes, fork, workspace), closing)
    return code


def _what_to_try(results: list[Result], fork: ForkOptions, wanted: ApplyOptions, has_upstream: bool) -> str:
    statuses = {result.status for result in results}
    ways = ["--keep-going for the others"] if "applies" in statuses and not wanted.follow_ups else []
    if statuses & {"conflict", "needs-prerequisite", "broken"} and not wanted.prerequisites:
        ways.append("--with-prerequisites" if has_upstream else "--from REPO to look for the cause")
    if "conflict" in statuses and not fork.onto:
        ways.append("--markers to resolve it by hand")
    return "Nothing was written." + (f" Try {', or '.join(ways)}." if ways else "")
