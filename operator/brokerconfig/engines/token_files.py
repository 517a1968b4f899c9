"""A token in a file, which somebody else renews."""

from pathlib import Path

from brokerconfig.engines.observations import NotPermittedError, UnreachableError
from brokerconfig.engines.targets import TokenFile
from brokerconfig.engines.token_claims import MAX_BYTES, claims_of, is_token

# Of a token in a Secret of the type kubernetes.io/service-account-token, which has no audience.
_LEGACY_ISSUER = "kubernetes/serviceaccount"


def read_token(file: TokenFile) -> str:
    try:
        token = _text(file.path)
        is_for_api = bool(file.api_token and _audiences(token) & _audiences(_text(file.api_token)))
    except OSError as error:
        if file.if_missing and not file.path.exists():
            raise NotPermittedError(file.if_missing) from None
        raise UnreachableError(f"the token file {error.filename} cannot be read: {error.strerror}") from None
    if not is_token(token):
        raise UnreachableError(f"the file {file.path} holds no token; put only the token in it")
    if file.if_missing and (is_for_api or claims_of(token).get("iss") == _LEGACY_ISSUER):
        raise NotPermittedError(
            f"the token {file.path.name} would log in to Kubernetes, so it is sent to no broker; give it an "
            "audience of its own in identities.tokens, in the values of the operator's chart"
        )
    return token


def _text(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(2 * MAX_BYTES).decode("utf-8-sig", "replace").strip()


def _audiences(token: str) -> set[str]:
    written = claims_of(token).get("aud", [])
    return set(map(str, written if isinstance(written, list) else [written]))
