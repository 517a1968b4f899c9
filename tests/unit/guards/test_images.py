from brokerconfig.kube.resources import STATEFUL_SETS
from brokerconfig.platforms.statefulset import disruptions
from tests.simulation import manifests
from tests.simulation.kafka.features import OLD_IMAGE
from tests.simulation.scenarios import scenario
from tests.unit.guards.guarded import Guarded


async def refusal(world, image):
    old = world.store.get(STATEFUL_SETS, "orders")
    new = old | {"spec": old["spec"] | {"template": manifests.pod_template(world.pools[0], image)}}
    change = disruptions.read_image(manifests.NAMESPACE, old, new)
    return await Guarded(world).guard.review_image(change) if change else ""


@scenario
async def test_an_image_is_refused_for_as_long_as_the_levels_rule_it_out(world):
    assert await refusal(world, OLD_IMAGE) == (
        "StatefulSet orders: the image apache/kafka:4.0.2 is too old: Kafka 4.0 cannot run on "
        "metadata.version 4.3-IV0, which is in force; use an image of Kafka 4.3 or later"
    )
    assert await refusal(world, "apache/kafka:4.3.0") == await refusal(world, "example.com/ours:1.0") == ""

    world.lower_levels()
    await world.wait(31)
    assert await refusal(world, OLD_IMAGE) == ""


@scenario
async def test_an_old_image_that_got_past_blocks_no_other_edit(world):
    world.set_template(OLD_IMAGE)
    await world.until("ImageTooOld")
    assert await refusal(world, OLD_IMAGE) == await refusal(world, manifests.IMAGE) == ""
