"""The command line's entry point. Commands import what they need when called, to keep `--help` fast."""

import typer

from brokerconfig.cli.run import run

# Pretty tracebacks can print local variables, which may hold secrets.
app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(run)


@app.callback()
def main() -> None:
    """Keep message brokers on the configuration that is in Git."""
