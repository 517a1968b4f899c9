import json

KEY = "advertised.listeners"


def test_one_address_for_all_brokers_and_a_change_of_protocol_are_denied(kafka):
    def denial(config):
        patch = json.dumps({"spec": {"config": config}})
        answer = kafka.kubectl("patch", kafka.reference, "--type=merge", "--patch", patch, check=False)
        assert answer.returncode
        return answer.stderr

    shared = f"orders.{kafka.namespace.name}.svc:9092"
    assert f"would all advertise {shared}" in denial({KEY: f"PLAINTEXT://{shared}"})
    to_tls = {
        "security.inter.broker.protocol": "SSL",
        "listener.security.protocol.map": "SSL:SSL,CONTROLLER:SSL",
    }
    assert "would split the cluster in mid-roll" in denial(to_tls)
