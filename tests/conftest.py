import os

import pytest
from hypothesis import settings

# The same examples on every run and machine. `--hypothesis-profile=explore` looks for new ones.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("explore", derandomize=False, deadline=None, max_examples=2000)
settings.load_profile("seeded")

# No test may reach a developer's own cluster. Were KUBECONFIG merely unset, ~/.kube/config would be read.
os.environ["KUBECONFIG"] = os.devnull
for name in [name for name in os.environ if name.startswith(("KUBERNETES_", "HELM_KUBE", "HELM_NAMESPACE"))]:
    del os.environ[name]


class FailOnSkip:
    def __init__(self) -> None:
        self.skipped: list[str] = []

    def pytest_collectreport(self, report: pytest.CollectReport | pytest.TestReport) -> None:
        if report.skipped and not hasattr(report, "wasxfail"):
            self.skipped.append(report.nodeid)

    pytest_runtest_logreport = pytest_collectreport

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self.skipped and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for test in self.skipped:
            terminalreporter.write_line(f"Skipped, which --fail-on-skip forbids: {test}", red=True)


class LeaveOutRealFluxMQ:
    """Deselected and not skipped: no package has the broker, so this is the one omission that CI allows."""

    def __init__(self) -> None:
        self.count = 0

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        left_out = [item for item in items if item.get_closest_marker("real_fluxmq")]
        items[:] = [item for item in items if not item.get_closest_marker("real_fluxmq")]
        config.hook.pytest_deselected(items=left_out)
        self.count = len(left_out)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self.count:
            terminalreporter.write_line(
                f"Left out: the real-broker tests of FluxMQ ({self.count}). Set FLUXMQ_BINARY to run them.",
                yellow=True,
            )


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--fail-on-skip", action="store_true", help="fail the run if any test is skipped")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "real_fluxmq: needs the broker that FLUXMQ_BINARY names")
    config.addinivalue_line("markers", "simulation: runs the reconciler over tests/simulation")
    if not os.environ.get("FLUXMQ_BINARY"):
        config.pluginmanager.register(LeaveOutRealFluxMQ())
    if config.getoption("--fail-on-skip"):
        config.pluginmanager.register(FailOnSkip())
