"""The client.properties in a user's Secret. It refers to no other file."""

from brokerconfig.engines import properties
from brokerconfig.engines.certificates import certificates_in
from brokerconfig.engines.users import ClientSettings

_MODULE = "org.apache.kafka.common.security.scram.ScramLoginModule"
_JAAS_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r"})


def client_properties(settings: ClientSettings, username: str, password: str, authorities: str) -> str:
    config = {
        "bootstrap.servers": settings.bootstrap,
        "security.protocol": "SASL_SSL" if settings.has_tls else "SASL_PLAINTEXT",
        "sasl.mechanism": settings.mechanism,
        "sasl.jaas.config": f"{_MODULE} required username={_quoted(username)} password={_quoted(password)};",
    }
    if settings.has_tls and (certificates := certificates_in(authorities.encode())):
        config["ssl.truststore.type"] = "PEM"
        config["ssl.truststore.certificates"] = certificates.removesuffix("\n")
    return properties.render(config)


def _quoted(text: str) -> str:
    return f'"{text.translate(_JAAS_ESCAPES)}"'
