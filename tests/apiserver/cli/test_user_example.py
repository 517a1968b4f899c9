from devtools import REPO
from tests.unit.cli.calling import call

EXAMPLE = REPO / "examples" / "application-user"


def test_the_example_is_within_its_grant_and_the_api_server_takes_it(api_server):
    text = "---\n".join(file.read_text() for file in sorted(EXAMPLE.iterdir()))

    assert call("validate", EXAMPLE).exit_code == 0
    beyond = call("validate", "-", input=text.replace("consume: [shop.orders]", "consume: []"))
    assert (beyond.exit_code, "spec.consumes[0].queue" in beyond.stdout) == (1, True)

    for namespace in ("kafka", "pay"):
        api_server.kubectl("create", "namespace", namespace, check=False)
    api_server.kubectl("create", "--dry-run=server", "--validate=strict", f"--filename={EXAMPLE}")
