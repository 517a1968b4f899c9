"""The command line of dev/sandbox."""

import argparse
import os
import subprocess
import sys

from devtools.cache import say
from devtools.commands import CommandFailed
from devtools.sandbox import Sandbox, SandboxError


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="dev/sandbox",
        description="A real one-node Kubernetes with the operator installed. Needs Linux and root.",
        epilog="BROKERCONFIG_SANDBOX names the directory for its state.",
    )
    verbs = parser.add_subparsers(dest="verb", required=True)
    up = verbs.add_parser("up", help="start it, or bring the current tree into the one that runs")
    up.add_argument("--no-operator", action="store_true", help="neither build nor install the operator")
    up.add_argument("--only-kafka", action="store_true", help="do not build the other brokers' images")
    run = verbs.add_parser("run", help="run a command on its network, with kubectl, helm and brokerconfig")
    run.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND...")
    verbs.add_parser("down", help="stop it and remove its state")
    options = parser.parse_args(arguments)
    if options.verb == "run":
        options.command = options.command[1:] if options.command[:1] == ["--"] else options.command
        if not options.command:
            run.error("give a command, such as: kubectl get pods")
    return options


def main() -> None:
    options = parse(sys.argv[1:])
    sandbox = Sandbox()
    try:
        if options.verb == "up":
            sandbox.up(operator=not options.no_operator)
            if not options.only_kafka:
                sandbox.load_other_brokers()
            say("The sandbox is up. Try: dev/sandbox run kubectl get pods --all-namespaces")
        elif options.verb == "run":
            command = sandbox.command(*options.command)
            os.execvpe(command[0], command, sandbox.environment())
        else:
            sandbox.down()
    except (SandboxError, CommandFailed, TimeoutError, subprocess.TimeoutExpired) as error:
        sys.exit(f"dev/sandbox: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
