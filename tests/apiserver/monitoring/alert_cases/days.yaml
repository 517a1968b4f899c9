# For `promtool test rules`. The instances a and b are the two replicas.
rule_files: [alerts.yaml]
evaluation_interval: 6h
tests:
  - name: a restart may wait for next week's window
    interval: 6h
    input_series:
      - series: 'brokerconfig_pending_restarts{job="brokerconfig-metrics", instance="a", namespace="shop", broker_cluster="orders"}'
        values: 3x40
      - series: 'brokerconfig_pending_restarts{job="brokerconfig-metrics", instance="b", namespace="shop", broker_cluster="orders"}'
        values: 3x40
    alert_rule_test:
      - {alertname: BrokerConfigRestartPending, eval_time: 7d}
      - alertname: BrokerConfigRestartPending
        eval_time: 8d
        exp_alerts:
          - exp_labels: {severity: info, namespace: shop, broker_cluster: orders}
            exp_annotations:
              summary: A restart has been pending for more than a week.
              description: >-
                3 of the brokers of shop/orders do not run what is declared. Approve the revision, or
                revert the edit.
