"""The client.properties in a user's Secret. It refers to no other file."""

import re

from brokerconfig.engines import properties
from brokerconfig.engines.users import ClientSettings

_MODULE = "org.apache.kafka.common.security.scram.ScramLoginModule"
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
_JAAS_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"})


def client_properties(settings: ClientSettings, username: str, password: str, authorities: str) -> str:
    config = {
        "bootstrap.servers": settings.bootstrap,
        "security.protocol": "SASL_SSL" if settings.has_tls else "SASL_PLAINTEXT",
        "sasl.mechanism": settings.mechanism,
        "sasl.jaas.config": f"{_MODULE} required username={_quoted(username)} password={_quoted(password)};",
    }
    if settings.has_tls and (certificates := _CERTIFICATE.findall(authorities)):
        config["ssl.truststore.type"] = "PEM"
        config["ssl.truststore.certificates"] = "\n".join(certificates).replace("\r\n", "\n")
    return properties.render(config)


def _quoted(text: str) -> str:
    return f'"{text.translate(_JAAS_ESCAPES)}"'
