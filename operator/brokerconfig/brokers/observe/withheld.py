"""Whether brokers are silent because their login needs what the operator's chart does not allow."""

from collections.abc import Iterable

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.engines.oauth_syntax import origin_of
from brokerconfig.engines.observations import NotPermittedError, UnreachableError
from brokerconfig.engines.targets import OAuthClient, Target, TokenFile, TokenLogin, Withheld
from brokerconfig.engines.token_files import read_token


async def withheld_logins(silent: Iterable[Target]) -> list[Problem]:
    """For pools. An external cluster's discovery has failed by then, with the same words."""
    problems = []
    for login in dict.fromkeys(target.credentials.login for target in silent):
        try:
            match login:
                case TokenLogin(Withheld(why)):
                    raise NotPermittedError(why)
                case TokenLogin(TokenFile() as file):
                    read_token(file)
                case TokenLogin(OAuthClient(url), hosts=hosts) if hosts:
                    await hosts.resolve(origin_of(url)[1].host)
        except NotPermittedError as error:
            problems.append(Problem(Reason.NOT_PERMITTED, f"the operator may not log in: {error}"))
        except UnreachableError:
            pass  # the broker's own status says so
    return problems
