"""Each helper that is called here also asserts that the canary is printed nowhere."""

import pytest

from tests.unit.importing.importing import CANARY, of_text, of_texts, refusal, sample

BASE = "num.io.threads=8\n"


def reference(key, name="kafka-imported"):
    return {"secretKeyRef": {"name": name, "key": key}}


def test_a_password_becomes_a_reference_and_the_report_says_which_secret_to_create():
    result = sample("kafka", "server.properties")

    assert result.config["ssl.keystore.password"] == reference("ssl.keystore.password")
    assert result.report["secret"] == {"name": "kafka-imported", "keys": ["ssl.keystore.password"]}
    assert (
        "create secret generic kafka-imported --from-file=ssl.keystore.password" in result.report["notes"][-1]
    )
    assert "brokerconfig.dev/readable=true" in result.report["notes"][-1]


def test_brokers_with_different_passwords_get_different_keys(tmp_path):
    result = of_texts("kafka", tmp_path, *(f"node.id={id}\nssl.key.password={CANARY}{id}" for id in (0, 1)))

    assert result.config == {"ssl.key.password": reference("ssl.key.password")}
    assert result.specs("BrokerOverride")["kafka-1"]["config"] == {
        "ssl.key.password": reference("kafka-1.ssl.key.password")
    }


def test_a_reference_that_the_broker_resolves_is_kept():
    provider = "config.providers=env\nconfig.providers.env.class=org.example.Env\n"
    result = of_text("kafka", provider + "ssl.key.password=${env:KEY}")

    assert result.config["ssl.key.password"] == "${env:KEY}"
    assert result.report["secret"] is None


def test_a_plugins_key_is_a_secret_if_its_name_or_value_says_so():
    text = f"{BASE}my.token={CANARY}\nmy.store=s3://me:{CANARY}@bucket\nmy.size=4\nother.key={CANARY}"
    result = of_text("kafka", text, "--allow-unknown-key=my.*", "--allow-unknown-key=unused.*")

    assert result.cluster["allowUnknownKeys"] == ["my.*"]
    assert result.config == {
        "my.size": "4",
        "my.store": reference("my.store"),
        "my.token": reference("my.token"),
        "num.io.threads": 8,
    }


@pytest.mark.parametrize(
    "slip",
    [
        f'sasl.jaas.config=Login required\n  password="{CANARY}";',
        f"ssl.key.password=\n{CANARY}",
        f"ssl.keystore.key=-----BEGIN PRIVATE KEY-----\n{CANARY}+/A==\n{CANARY}==\n-----END PRIVATE KEY-----",
        f"num.partitions=3\\\nssl.key.password={CANARY}",
        f"broker.rack=a\\\nssl.key.password={CANARY}",
        f"ssl.key.pasword={CANARY}",
        f"ssl.key.password={CANARY}\\uZZ",
        f"ssl.key.password=a\n{CANARY}\\uZZ",
        f"ssl.key.password={CANARY}\nssl.key.password={CANARY}2",
        f"sasl.oauthbearer.jwks.endpoint.url=https://me:{CANARY}@example.com",
    ],
)
def test_a_slip_around_a_password_is_rejected_without_showing_it(slip):
    result = of_text("kafka", BASE + slip)

    assert any(key["fate"] == "rejected" for key in result.report["keys"])
    assert result.config["num.io.threads"] == 8


def test_a_token_in_a_webhooks_url_is_a_secret():
    text = f"webhook: {{endpoints: [{{name: a, url: 'https://example.com/hook?key={CANARY}'}}]}}"
    key = "webhook.endpoints.a.url"

    assert of_text("fluxmq", text).config[key] == reference(key, "fluxmq-imported")


@pytest.mark.parametrize(
    ("engine", "text"),
    [
        ("rocketmq-rust", f"[broker]\ninitAuthenticationUser = {CANARY}"),
        ("fluxmq", f'log: {{level: info}}\nheader: "{CANARY}'),
    ],
)
def test_a_syntax_error_does_not_quote_its_line(engine, text):
    assert "error" in refusal(engine, "-", input=text)
