"""What a dynamic quorum tells of itself, and the calls that change it."""

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.quorums import AddVoter, Membership, Replica


def membership(kafka):
    if kafka.directories is None:
        return None
    voting = kafka.voting()
    voters = {
        voter: Replica(voter, directory, voter in voting) for voter, directory in kafka.directories.items()
    }
    observers = {
        process.id: Replica(process.id, process.volume.directory, True)
        for process in kafka.processes.values()
        if kafka.is_connected(process) and process.id not in voting
    }
    return Membership(kafka.leader, voters, observers)


def change(kafka, referee, command, sent_by):
    """Like Kafka, it does not ask whether the new voters have a majority."""
    if kafka.leader is None:
        raise UnreachableError("the controller quorum has no leader that can be reached")
    if kafka.directories is None:
        return "the cluster does not support that with kraft.version 0"
    voter, directories = command.node.id, dict(kafka.directories)
    if isinstance(command, AddVoter):
        if voter in directories:
            return ""
        process = kafka.processes.get(command.node.name)
        if not (process and process.is_controller and kafka.is_connected(process)):
            raise UnreachableError("the new voter is not ready to receive requests")
        if process.volume.directory != command.directory:
            raise UnreachableError("the new voter is lagging behind")
        directories[voter] = command.directory
    elif directories.get(voter) == command.directory and len(directories) > 1:
        del directories[voter]
    else:
        return ""
    referee.on_voter_change(sent_by, command.node.name, directories)
    kafka.set_voters(directories)
    return ""
