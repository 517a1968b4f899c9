import pytest

from devtools.sandbox.__main__ import parse


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_run_passes_every_flag_on_to_the_command(separator: list[str]) -> None:
    command = ["kubectl", "exec", "--help", "orders-0", "--", "ls", "-l"]

    assert parse(["run", *separator, *command]).command == command


@pytest.mark.parametrize("arguments", [[], ["run"], ["start"], ["down", "now"]])
def test_a_wrong_call_exits_with_2(arguments: list[str]) -> None:
    with pytest.raises(SystemExit) as stop:
        parse(arguments)

    assert stop.value.code == 2
