"""The keys of a client's file, and the options in its JAAS line."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import webencodings

from brokerconfig.engines import properties
from brokerconfig.engines.client_config import ClientConfigError

JAAS = "sasl.jaas.config"

_MAX_BYTES = 2 << 20
_OF_LIBRDKAFKA = re.compile(
    r"^[ \t]*(sasl\.(username|password|mechanisms|oauthbearer\.method)"
    r"|ssl\.(ca|certificate|key)\.(location|pem))\b",
    re.MULTILINE,
)
_JAAS_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)|(?P<word>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^\s=;"']+)|\S""",
    re.DOTALL,
)
_JAAS_SHAPE = re.compile(r"ww(w=w)*;?")
_JAAS_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))


@dataclass(frozen=True, slots=True)
class Options:
    file: Path
    values: Mapping[str, str] = field(repr=False)
    within: str = ""
    """Words before a key's name, if it is not one of the file's own."""

    def name(self, *keys: str) -> str:
        """The first of these keys that has a value, or else the first."""
        return next((key for key in keys if self.values.get(key)), keys[0])

    def get(self, *keys: str) -> str:
        value = self.values.get(self.name(*keys), "")
        if "config.providers" in self.values and re.search(r"\$\{[^}]*:", value):
            raise self.fault(self.name(*keys), "refers to a config provider; write the value itself")
        return value

    def with_prefix(self, prefix: str) -> dict[str, str]:
        return {key.removeprefix(prefix): self.get(key) for key in self.values if key.startswith(prefix)}

    def path(self, key: str) -> Path:
        """A client takes it from its working directory. The file's own directory is the next best guess."""
        written = Path(self.get(key))
        beside = self.file.parent / written
        try:
            return beside if beside.exists() and not written.exists() else written
        except OSError:
            return written

    def read(self, key: str, path: Path | None = None) -> bytes:
        path = path or self.path(key)
        return _read(path, str(self.fault(key, f"names {path}, which")))

    def fault(self, key: str, message: str) -> ClientConfigError:
        return ClientConfigError(f"{self.file}: {self.within}{key} {message}")

    def jaas(self) -> "Options":
        tokens = [token for token in _JAAS_TOKEN.finditer(self.get(JAAS)) if not token["comment"]]
        if tokens and not _JAAS_SHAPE.fullmatch(
            "".join("w" if token["word"] else token[0] for token in tokens)
        ):
            example = 'MODULE required username="NAME" password="PASSWORD";'
            fix = f"write {example} on one line, or end each line but the last in a backslash"
            raise self.fault(JAAS, f"is not one JAAS entry; {fix}")
        words = [_unquoted(token["word"]) for token in tokens if token["word"]]
        return Options(self.file, dict(zip(words[2::2], words[3::2], strict=True)), f"in {JAAS}, ")


def read_options(file: Path) -> Options:
    text = decode(_read(file, str(file)))
    if re.search(r"[\x00-\x08]", text):
        raise ClientConfigError(f"{file} is not text; give a client.properties, saved as UTF-8")
    if _OF_LIBRDKAFKA.search(text) and not re.search(rf"^[ \t]*{re.escape(JAAS)}", text, re.MULTILINE):
        # A backslash means nothing there.
        values = dict(re.findall(r"^[ \t]*([\w.]+)[ \t]*=(.*)$", text, re.MULTILINE))
    else:
        try:
            values = properties.parse(text)
        except ValueError as error:
            raise ClientConfigError(f"{file}: {error}") from None
    if values and not any(re.fullmatch(r"[a-z]+(\.[a-z0-9]+)+|acks", key) for key in values):
        raise ClientConfigError(
            f"{file} has no key of a Kafka client; give a file with lines such as security.protocol=SASL_SSL"
        )
    return Options(file, {key: value.strip() for key, value in values.items()})


def decode(data: bytes) -> str:
    """By its byte-order mark, or as UTF-8, or else as ISO-8859-1, which is what Java writes."""
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    return re.sub(r"\r\n?", "\n", text)


def _read(path: Path, subject: str) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise ClientConfigError(f"{subject} cannot be read: {error.strerror}; correct the path") from None
    if len(data) > _MAX_BYTES:
        raise ClientConfigError(f"{subject} is larger than {_MAX_BYTES >> 20} MiB; correct the path")
    return data


def _unquoted(word: str) -> str:
    """As java.io.StreamTokenizer reads it."""

    def unescaped(found: re.Match[str]) -> str:
        return chr(int(found[1], 8)) if found[1] else _JAAS_ESCAPES.get(found[2], found[2])

    if word[0] not in "\"'":
        return word
    return re.sub(r"\\(?:([0-3][0-7]{2}|[0-7]{1,2})|(.))", unescaped, word[1:-1], flags=re.DOTALL)
