"""An upgrade whose CRDs are installed separately, and late."""

from devtools import REPO
from devtools.apiserver import ApiServer
from devtools.waiting import wait_for
from tests.apiserver.monitoring.scraping import metric
from tests.apiserver.operator_process import installed
from tests.apiserver.runtime.scene import wait_until_said

MISSING = (
    "the CRD brokerusers.brokerconfig.dev is missing; apply the crds/ of this release, or set crds.install"
)


def test_without_the_crd_of_users_a_new_replica_says_so_and_leaves_the_work_to_the_old(tmp_path):
    released = [f"--filename={crd}" for crd in (REPO / "crds").glob("*.yaml") if crd.stem != "brokerusers"]
    with ApiServer(tmp_path) as server:
        server.kubectl("apply", "--server-side", *released)
        with installed(server) as release, release.start("--watch-seconds=1") as replica:
            # The seventh try comes after a silent watch would count as dead.
            wait_until_said(replica, MISSING, times=7)

            assert MISSING in replica.probe("/readyz").splitlines()
            assert replica.probe("/healthz") == "ok"
            assert server.kubectl("get", "leases", f"--namespace={release.name}", "-oname").stdout == ""

            server.kubectl("apply", "--server-side", f"--filename={REPO / 'crds'}")

            replica.wait_until_ready()
            wait_for("it to lead", lambda: metric(replica, "brokerconfig_leader"))
