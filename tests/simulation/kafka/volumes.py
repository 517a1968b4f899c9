"""The nodes' volumes, and what start.sh makes of them."""

import itertools
from dataclasses import dataclass, field

from tests.simulation.kafka.process import cluster_id_of, parse

VOTERS, SERVERS = "controller.quorum.voters", "controller.quorum.bootstrap.servers"


@dataclass
class Volume:
    cluster_id: str
    directory: str
    founders: dict = field(default_factory=dict)
    """The voters that the formatting wrote, each with its directory."""
    has_log: bool = False
    static_voters: str = "unknown"
    note: str = ""


class Volumes(dict):
    """By pod."""

    def __init__(self):
        super().__init__()
        self._numbers = itertools.count(1)

    def new_token(self):
        return f"{next(self._numbers):x}"

    def awaited(self, name, mount, token):
        """What the script says while it waits; "" once it may go on."""
        file, permits = mount.get(f"{name}.properties"), mount.get("start-permits", "").splitlines()
        if file is None:
            return "Waiting for its file"
        said = "Waiting for the operator to check this volume:"
        if (volume := self.get(name)) is None:
            return (
                "" if f"format {name} {token}" in permits else f"{said} cluster= voters=unknown empty={token}"
            )
        if permits != ["hold"] and volume.cluster_id == cluster_id_of(file):
            return ""
        voters = "" if volume.note else volume.static_voters
        return f"{said} cluster={volume.cluster_id} voters={voters} empty= {volume.note}".rstrip()

    def prepare(self, name, mount, token):
        file = mount[f"{name}.properties"]
        values, lines = parse(file), map(str.split, mount.get("start-permits", "").splitlines())
        options = {words[0]: words[3] for words in lines if words[1:3] == [name, token] and words[3:]}
        if name not in self:
            listed = filter(None, options.get("founders", "").split(","))
            founders = {int(one.partition("@")[0]): one.rpartition(":")[2] for one in listed}
            assert not (founders and VOTERS in values), "Kafka refuses both kinds of voters at once"
            directory = founders.get(int(values["node.id"])) or options.get("directory")
            self[name] = Volume(cluster_id_of(file), directory or f"directory-{self.new_token()}", founders)
        if VOTERS in values:
            self[name].static_voters = "".join(f"{one.split('@')[0]}," for one in values[VOTERS].split(","))
        else:
            self[name].note = f"pod={name} servers={values[SERVERS]}"
