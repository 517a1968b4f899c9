"""BrokerUsers for the users that were found in files or pods."""

from collections.abc import Collection, Iterator, Sequence

from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.importing import FoundUser, ImportedKey
from brokerconfig.engines.interface import Engine
from brokerconfig.importing.drafts import Names
from brokerconfig.importing.resources import ImportedResource
from brokerconfig.importing.settings import read_settings
from brokerconfig.importing.users import declare, rotating
from brokerconfig.manifests.objects import USER


def user_resources(
    cluster: str, users: Sequence[FoundUser], engine: Engine, taken: Collection[str]
) -> Iterator[ImportedResource]:
    """`taken` has the names of the BrokerUsers that exist."""
    titles, rotated = Names(taken), dict(rotating({user.principal for user in users}))
    names = titles.take_all([user.resource or user.principal for user in users])
    for user in users:
        assert engine.users
        name = names[user.resource or user.principal]
        whole = ImportedKey(f"user {user.principal}", None, user.place)
        declared = declare(cluster, user.principal, user.acls, engine.users)
        if why := rotated.get(user.principal) or declared.left_out.get(""):
            yield ImportedResource(USER, name, {}, whole.reject(why))
            continue
        first, *others = declared.specs
        login = ImportedKey("login", None, user.place)
        if not user.needs_login:
            login.translate(f"became the BrokerUser {name}, as External; its credentials stay as they are")
        elif others:
            yield ImportedResource(USER, name, {}, whole.reject("has too many ACLs for one BrokerUser"))
            continue
        else:
            # Whoever ran the old cluster may have a Secret of the user's name.
            secret = f"{name}-login"
            first = {field: value for field, value in first.items() if field != "adopt"}
            first |= {
                "authentication": {"type": "Password", "username": user.principal},
                "secretName": secret,
            }
            login.translate(f"became the BrokerUser {name}, with a new password in the Secret {secret}")
        places = {str(acl): place for acl, place in user.acls.items()}
        lost = [ImportedKey(acl, None, places[acl]).reject(why) for acl, why in declared.left_out.items()]
        catalog = engine.quota_catalog(QuotaEntity((("user", user.principal),)))
        first["quotas"] = read_settings(user.quotas, catalog) if user.quotas else {}
        yield ImportedResource(USER, name, first, whole, [login, *lost, *user.quotas])
        yield from (ImportedResource(USER, titles.take(name), spec, whole, [login]) for spec in others)
