"""The command line's entry point. Commands import what they need when called, to keep `--help` fast."""

import atexit
import gc
import os
import sys
from typing import Any

import typer

from brokerconfig.cli.explain import explain
from brokerconfig.cli.importing import import_
from brokerconfig.cli.options import Context, Kubeconfig, Namespace, give_up
from brokerconfig.cli.override import override
from brokerconfig.cli.plan import plan
from brokerconfig.cli.rebalance import rebalance
from brokerconfig.cli.render import render
from brokerconfig.cli.requests import approve, restart, retry, rotate
from brokerconfig.cli.run import run
from brokerconfig.cli.status import status
from brokerconfig.cli.validate import validate

_OFFLINE = ("validate", "render", "plan", "import")


class _Program(typer.Typer):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """When run as its own process, an offline command skips setup that pays off only in a long run."""
        if not arguments and not options and (name := next(iter(sys.argv[1:]), "")) in _OFFLINE:
            commands = self.registered_commands
            self.registered_commands = [command for command in commands if command.name == name]
            # Otherwise pydantic would search every installed package for plugins.
            os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
            gc.disable()
        return super().__call__(*arguments, **options)


# Pretty tracebacks can print local variables, which may hold secrets.
app = _Program(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    validate,
    render,
    plan,
    status,
    explain,
    override,
    approve,
    restart,
    rebalance,
    retry,
    rotate,
    run,
):
    app.command(command.__name__)(command)
app.command("import")(import_)


@app.callback()
def main(
    call: typer.Context, namespace: Namespace = None, context: Context = None, kubeconfig: Kubeconfig = None
) -> None:
    """Keep message brokers on the configuration that is in Git.

    Exit status: 0 if all is fine, warnings included; 1 if something would be denied or stall (for plan, or
    restart); 2 for a wrong call.
    """
    # As with kubectl, these flags may also come before the command.
    flags = {"namespace": namespace, "context": context, "kubeconfig": kubeconfig}
    given = {name: str(value) for name, value in flags.items() if value}
    if given and call.invoked_subcommand == "run":
        give_up("the options of run go after it")
    call.default_map = {str(call.invoked_subcommand): given}
    if call.invoked_subcommand in _OFFLINE:
        # Looking for garbage among the imports, and again at the exit, is a seventh of a short run.
        if gc.isenabled():
            gc.disable()
            call.call_on_close(gc.enable)
        atexit.register(gc.freeze)
