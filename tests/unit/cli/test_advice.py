"""A common slip gets a message with its own fix."""

import pytest

from tests.unit.cli.calling import call, cluster, policy, stream
from tests.unit.cli.test_queue_and_cluster import JAVA, RUST


def validate(*objects):
    done = call("validate", "-", input=stream(*objects))
    return done.exit_code, " ".join(done.output.split())


def test_a_list_of_super_users_is_told_the_separator():
    code, output = validate(cluster({"super.users": ["User:ops", "User:ci"]}))

    assert code == 1
    assert 'separated by ";"' in output


@pytest.mark.parametrize("engine", [JAVA, RUST])
@pytest.mark.parametrize("written", [["a:9876", "b:9876"], "a:9876,b:9876"])
def test_rocketmq_gets_its_semicolons_however_a_list_is_written(engine, written):
    done = call("render", "-", "--pod=orders-0", input=stream(cluster({"namesrvAddr": written}, **engine)))

    assert "a:9876;b:9876" in done.stdout.replace("\\", "")


@pytest.mark.parametrize(
    ("users", "warned"),
    [("User:ops,User:ci", True), ("User:ops, User:ci", True), ("User:CN=ops,OU=it;User:ci", False)],
)
def test_super_users_with_commas_between_them_get_a_warning(users, warned):
    code, output = validate(cluster({"super.users": users}))

    assert (code, 'by ";"' in output) == (0, warned)


def test_a_queues_name_that_no_object_may_have_goes_into_spec_queue():
    assert "in spec.queue" in validate(cluster(), policy("page_views"))[1]
    assert "spec.queue" not in validate(cluster(), policy("page_views", queue="page_views"))[1]


@pytest.mark.parametrize(
    ("engine", "text"),
    [
        ("kafka", 'process.roles=broker,controller\nnode.id="1"'),
        ("kafka", 'process.roles="broker,controller"\nnode.id=1'),
        ("kafka", "process.roles=broker,controller\nnode.id=1\nnum.io.threads='8'"),
        ("rocketmq", 'brokerName=a\nbrokerId="0"'),
        ("rocketmq", 'brokerName="a"\nbrokerId=0'),
    ],
)
def test_quotes_in_a_properties_file_are_named(tmp_path, engine, text):
    (tmp_path / "server.properties").write_text(text)
    done = call("import", tmp_path / "server.properties", f"--engine={engine}")

    assert "is in quotes" in " ".join(done.output.split())
