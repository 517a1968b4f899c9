"""Kafka's user admin against real brokers, called as the operator calls it, but without an event loop."""

import asyncio
import contextlib

from brokerconfig.engines.kafka.admin.users.session import KafkaUserAdmin
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.users import PrincipalChange


class Session:
    def __init__(self, kafka, runner, spec, **options):
        self._kafka, self._run, self._spec, self._options = kafka, runner.run, spec or {}, options
        self.sent = []
        """The name of each request."""
        sent = self.sent

        class Counting(KafkaConnection):
            async def _send(self, request):
                sent.append(type(request).__name__.removesuffix("Request"))
                return await super()._send(request)

        self._admin = KafkaUserAdmin(Counting)

    def sweep(self):
        targets = self._kafka.targets(**self._options)
        self._run(self._admin.reach(targets, None))
        return self._run(self._admin.security(self._kafka.spec(**self._spec), [one.node for one in targets]))

    def names(self):
        return self._run(self._admin.names())

    def read(self, name, password=None):
        return self.read_all({name: password})[name]

    def read_all(self, passwords):
        return self._run(self._admin.read(passwords))

    def apply(self, name, password=None, grants=(), revokes=(), removes_login=False):
        """The failure, if any."""
        change = PrincipalChange(password, frozenset(grants), frozenset(revokes), removes_login)
        return self.apply_all({name: change}).get(name)

    def apply_all(self, changes):
        return self._run(self._admin.apply(changes))

    def first_acls(self, *acls):
        return self._run(self._admin.first_acls(acls))

    def close(self):
        self._run(self._admin.close())


@contextlib.contextmanager
def session(kafka, spec=None, **options):
    with asyncio.Runner() as runner, contextlib.closing(Session(kafka, runner, spec, **options)) as opened:
        opened.security = opened.sweep()
        yield opened
