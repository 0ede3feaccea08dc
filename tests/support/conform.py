"""Runs `backport conform` and sorts its rows."""

from support.cli import backport


def conform(tree, *arguments):
    return {row["operation"]: row for row in backport("conform", "-C", tree, "--json", *arguments).json["results"]}


def having(rows, verdict):
    return {name for name, row in rows.items() if row["verdict"] == verdict}
