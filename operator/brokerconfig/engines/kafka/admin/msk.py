"""Amazon MSK's IAM login: an OAUTHBEARER token that AWS's own signer makes."""

import asyncio
import logging
import os
import re
from dataclasses import replace
from typing import Any

from brokerconfig.engines.fixes import Fixes
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.targets import AwsIdentity
from brokerconfig.engines.token_cache import Issued

_REGION_IN_HOST = re.compile(
    r"\.kafka(?:-serverless)?\.([-a-z0-9]+)\.(?:amazonaws\.com(?:\.cn)?|api\.aws)\.?$"
)
# The signer also returns an expiry, but reads UTC as local time for it.
_LIFE = 900.0
_PATIENCE = 20.0


def with_region(identity: AwsIdentity, host: str, fixes: Fixes) -> AwsIdentity:
    found = _REGION_IN_HOST.search(host)
    region = identity.region or (found[1] if found else os.environ.get("AWS_REGION"))
    if not region:
        raise UnreachableError(f"the name {host} does not tell its AWS region; {fixes.region}")
    return replace(identity, region=region)


async def sign(identity: AwsIdentity) -> Issued:
    try:
        async with asyncio.timeout(_PATIENCE):
            return Issued(await asyncio.to_thread(_token, identity), _LIFE)
    except ImportError:
        raise UnreachableError(
            "AWS_MSK_IAM needs AWS's signer; install brokerconfig[msk], or build the operator's image with "
            "--build-arg EXTRA=msk"
        ) from None
    except Exception as error:
        # The signer documents none of its errors, and their text may quote a credentials file.
        raise UnreachableError(
            f"no AWS credentials could be loaded ({type(error).__name__}); give the process an AWS profile, "
            "keys or a role"
        ) from None


def _token(identity: AwsIdentity) -> str:
    from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as signer
    from botocore.credentials import CredentialProvider, Credentials

    class GivenKeys(CredentialProvider):  # type: ignore[misc]
        def load(self) -> Any:
            return Credentials(
                identity.access_key_id, identity.secret_access_key, identity.session_token or None
            )

    # At DEBUG, botocore logs the signature and the session token.
    logging.getLogger("botocore").setLevel(logging.WARNING)
    if identity.access_key_id or identity.secret_access_key:
        token, _ = signer.generate_auth_token_from_credentials_provider(identity.region, GivenKeys())
    elif identity.profile:
        token, _ = signer.generate_auth_token_from_profile(identity.region, identity.profile)
    else:
        token, _ = signer.generate_auth_token(identity.region)
    return str(token)
