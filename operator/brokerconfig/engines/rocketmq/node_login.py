"""The super user that each broker creates at its start, and signs its own requests as."""

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.engines.interface import NodeLogin
from brokerconfig.engines.nodes import Values

_REQUIRED = "authenticationEnabled"
_CREDENTIALS = "innerClientAuthenticationCredentials"


def _check_lock_out(values: Values, running: Values) -> list[Finding]:
    if not values.get(_REQUIRED) or running.get(_REQUIRED) or running.get(_CREDENTIALS):
        return []
    message = (
        "requiring logins now would shut out the clients and brokers that have none; with the chart, set "
        "auth.stage to open, wait for Applied, give each client a BrokerUser, and then remove auth.stage"
    )
    return [finding(message, _REQUIRED)]


NODE_LOGIN = NodeLogin(
    "credentials.json", '{"accessKey": "$username", "secretKey": "$password"}', _check_lock_out
)
