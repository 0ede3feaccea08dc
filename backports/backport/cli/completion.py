"""backport completion"""

from __future__ import annotations

import click
from click.shell_completion import get_completion_class

from backport.cli.common import json_option, print_json
from backport.errors import Exit


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@json_option
def command(shell: str, as_json: bool) -> int:
    """Print the script that completes commands, options and patch sets.

    \b
    bash, in ~/.bashrc:  eval "$(backport completion bash)"
    zsh, in ~/.zshrc:    eval "$(backport completion zsh)"
    fish, once:          backport completion fish > ~/.config/fish/completions/backport.fish
    """
    completer = get_completion_class(shell)
    assert completer
    root = click.get_current_context().find_root().command
    script = completer(root, {}, "backport", "_BACKPORT_COMPLETE").source()
    if as_json:
        print_json(results=[], script=script)
    else:
        click.echo(script)
    return Exit.OK
