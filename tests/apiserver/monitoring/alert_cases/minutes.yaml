# For `promtool test rules`. The instances a and b are the two replicas.
rule_files: [alerts.yaml]
evaluation_interval: 5m
tests:
  - name: a handover is no outage, and a standby alone is
    interval: 1m
    input_series:
      - series: 'brokerconfig_leader{job="brokerconfig-metrics", instance="a"}'
        values: 1x9 stale
      - series: 'brokerconfig_leader{job="brokerconfig-metrics", instance="b"}'
        values: 0x10 1x10 0x20
    alert_rule_test:
      - {alertname: BrokerConfigNoLeader, eval_time: 15m}
      - {alertname: BrokerConfigNoLeader, eval_time: 25m}
      - alertname: BrokerConfigNoLeader
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of the operator is reconciling.
              description: >-
                The brokers keep running, but no edit is applied and every status is stale. Look at the
                operator's pods and their log.

  - name: each shard needs a leader of its own, and so does the main Deployment
    interval: 1m
    input_series:
      - series: 'brokerconfig_shard_clusters{job="brokerconfig-metrics", instance="a", operator_shard="east"}'
        values: 3x40
      - series: 'brokerconfig_shard_clusters{job="brokerconfig-metrics", instance="a", operator_shard="west"}'
        values: 2x40
      - series: 'brokerconfig_shard_clusters{job="brokerconfig-metrics", instance="a"}'
        values: 1x40
      - series: 'brokerconfig_leader{job="brokerconfig-metrics", instance="a"}'
        values: 1x20 0x20
      - series: 'brokerconfig_leader{job="brokerconfig-metrics", instance="c", operator_shard="east"}'
        values: 1x20 stale
      - series: 'brokerconfig_leader{job="brokerconfig-metrics", instance="d", operator_shard="east"}'
        values: 0x40
      - series: 'brokerconfig_leader{job="brokerconfig-metrics", instance="e", operator_shard="west"}'
        values: 1x40
    alert_rule_test:
      - {alertname: BrokerConfigShardHasNoLeader, eval_time: 25m}
      - alertname: BrokerConfigShardHasNoLeader
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, operator_shard: east}
            exp_annotations:
              summary: No replica of a shard is reconciling.
              description: >-
                No edit is applied to the 3 clusters of the shard east, and their statuses are stale. Look at
                its pods, or give the clusters another shard's label.
      - alertname: BrokerConfigNoLeader
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of the operator is reconciling.
              description: >-
                The brokers keep running, but no edit is applied and every status is stale. Look at the
                operator's pods and their log.

  - name: one failed pass is let go
    interval: 1m
    input_series:
      - series: 'brokerconfig_reconciles_total{job="brokerconfig-metrics", namespace="shop", broker_cluster="orders", controller="queues", result="error"}'
        values: 0 1x29 2+2x40
    alert_rule_test:
      - {alertname: BrokerConfigReconcileFailing, eval_time: 20m}
      - {alertname: BrokerConfigReconcileFailing, eval_time: 40m}
      - alertname: BrokerConfigReconcileFailing
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, broker_cluster: orders, controller: queues}
            exp_annotations:
              summary: Passes over a cluster keep failing.
              description: >-
                Passes over the queues of shop/orders end in errors, so its status may be stale. The
                leader's log has the exception.

  - name: a denial is no failure
    interval: 1m
    input_series:
      - series: 'brokerconfig_admission_reviews_total{job="brokerconfig-metrics", kind="QueuePolicy", result="denied"}'
        values: 0+5x40
      - series: 'brokerconfig_admission_reviews_total{job="brokerconfig-metrics", kind="QueuePolicy", result="error"}'
        values: 0x12 1x30
    alert_rule_test:
      - {alertname: BrokerConfigAdmissionFailing, eval_time: 10m}
      - {alertname: BrokerConfigAdmissionFailing, eval_time: 35m}
      - alertname: BrokerConfigAdmissionFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, kind: QueuePolicy}
            exp_annotations:
              summary: A write was refused because it could not be checked.
              description: >-
                A review of a QueuePolicy failed or timed out. The operator's log has the stack.

  - name: one replica did not take up the renewal
    interval: 1m
    input_series:
      - series: 'brokerconfig_webhook_certificate_expiry_timestamp_seconds{job="brokerconfig-metrics", instance="a"}'
        values: 608400x150
      - series: 'brokerconfig_webhook_certificate_expiry_timestamp_seconds{job="brokerconfig-metrics", instance="b"}'
        values: 31536000x150
    alert_rule_test:
      - {alertname: BrokerConfigCertificateExpiring, eval_time: 2h}
      - alertname: BrokerConfigCertificateExpiring
        eval_time: 130m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The webhook's certificate has less than a week left.
              description: >-
                Once it runs out, every changed spec is refused. The log says why it is not renewed.

  - name: a stall outlasts the replica that first told of it, and counts once
    interval: 1m
    input_series:
      - series: 'brokerconfig_objects{job="brokerconfig-metrics", instance="a", namespace="shop", broker_cluster="orders", kind="QueuePolicy", state="Stalled", reason="Conflict"}'
        values: 2x2 stale
      - series: 'brokerconfig_objects{job="brokerconfig-metrics", instance="b", namespace="shop", broker_cluster="orders", kind="QueuePolicy", state="Stalled", reason="Conflict"}'
        values: 2x10
      - series: 'brokerconfig_objects{job="brokerconfig-metrics", namespace="shop", broker_cluster="orders", kind="QueuePolicy", state="Ready", reason="Applied"}'
        values: 9x10
    alert_rule_test:
      - {alertname: BrokerConfigStalled, eval_time: 0m}
      - alertname: BrokerConfigStalled
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, broker_cluster: orders, kind: QueuePolicy, reason: Conflict}
            exp_annotations:
              summary: An object waits for a person to act.
              description: >-
                2 QueuePolicy of shop/orders stalled with Conflict. kubectl get brokerconfig
                --all-namespaces shows the message.

  - name: a held discard has an alert of its own, from the second evaluation on
    interval: 1m
    input_series:
      - series: 'brokerconfig_objects{job="brokerconfig-metrics", namespace="shop", broker_cluster="orders", kind="QueuePolicy", state="Stalled", reason="WouldDiscard"}'
        values: 1x10
    alert_rule_test:
      - {alertname: BrokerConfigDiscardHeld, eval_time: 0m}
      - {alertname: BrokerConfigStalled, eval_time: 10m}
      - alertname: BrokerConfigDiscardHeld
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, broker_cluster: orders, kind: QueuePolicy}
            exp_annotations:
              summary: A change is held because it would delete messages.
              description: >-
                1 QueuePolicy of shop/orders would delete messages that somebody may need. The old retention
                stays, and disks fill accordingly, until the change is reverted or approved. status.discard has
                the counts and the groups.

  - name: a broker that goes from unreachable to failed has been down all along
    interval: 1m
    input_series:
      - series: 'brokerconfig_brokers{job="brokerconfig-metrics", instance="a", namespace="shop", broker_cluster="orders", state="Unreachable"}'
        values: 1x6 0x10
      - series: 'brokerconfig_brokers{job="brokerconfig-metrics", instance="b", namespace="shop", broker_cluster="orders", state="Unreachable"}'
        values: 1x6 0x10
      - series: 'brokerconfig_brokers{job="brokerconfig-metrics", instance="a", namespace="shop", broker_cluster="orders", state="Failed"}'
        values: 0x6 1x10
      - series: 'brokerconfig_brokers{job="brokerconfig-metrics", instance="b", namespace="shop", broker_cluster="orders", state="Failed"}'
        values: 0x6 1x10
      - series: 'brokerconfig_brokers{job="brokerconfig-metrics", namespace="shop", broker_cluster="orders", state="Restarting"}'
        values: 1x20
    alert_rule_test:
      - {alertname: BrokerConfigBrokerDown, eval_time: 5m}
      - alertname: BrokerConfigBrokerDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: shop, broker_cluster: orders}
            exp_annotations:
              summary: A broker cannot be reached, or does not start.
              description: >-
                1 of the brokers of shop/orders cannot be reached or started, and no roll begins
                meanwhile. The BrokerCluster's status names them.

  - name: a roll that moves on may take hours
    interval: 1m
    input_series:
      - series: 'brokerconfig_objects{job="brokerconfig-metrics", instance="a", namespace="shop", broker_cluster="orders", kind="BrokerCluster", state="Reconciling", reason="Restarting"}'
        values: 1x200
      - series: 'brokerconfig_objects{job="brokerconfig-metrics", instance="b", namespace="shop", broker_cluster="orders", kind="BrokerCluster", state="Reconciling", reason="Restarting"}'
        values: 1x200
      - series: 'brokerconfig_restarts_total{job="brokerconfig-metrics", namespace="shop", broker_cluster="orders"}'
        values: 0x30 1x40 2x130
    alert_rule_test:
      - {alertname: BrokerConfigNotConverging, eval_time: 65m}
      - {alertname: BrokerConfigNotConverging, eval_time: 2h}
      - alertname: BrokerConfigNotConverging
        eval_time: 150m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, broker_cluster: orders}
            exp_annotations:
              summary: A cluster has made no headway for an hour.
              description: >-
                shop/orders is still reconciling, and has restarted nobody in that time. Its status says
                what it waits for.

  - name: so may a drain that copies
    interval: 1m
    input_series:
      - series: 'brokerconfig_objects{job="brokerconfig-metrics", instance="a", namespace="shop", broker_cluster="orders", kind="BrokerCluster", state="Reconciling", reason="Moving"}'
        values: 1x200
      - series: 'brokerconfig_bytes_to_move{job="brokerconfig-metrics", instance="a", namespace="shop", broker_cluster="orders"}'
        values: 9000-10x100 8000x100
    alert_rule_test:
      - {alertname: BrokerConfigNotConverging, eval_time: 2h}
      - alertname: BrokerConfigNotConverging
        eval_time: 3h
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, broker_cluster: orders}
            exp_annotations:
              summary: A cluster has made no headway for an hour.
              description: >-
                shop/orders is still reconciling, and has restarted nobody in that time. Its status says
                what it waits for.

  - name: reported drift
    interval: 1m
    input_series:
      - series: 'brokerconfig_drifted_objects{job="brokerconfig-metrics", instance="a", namespace="shop", broker_cluster="orders", kind="BrokerCluster"}'
        values: 0x4 1x30
      - series: 'brokerconfig_drifted_objects{job="brokerconfig-metrics", instance="b", namespace="shop", broker_cluster="orders", kind="BrokerCluster"}'
        values: 0x4 1x30
    alert_rule_test:
      - {alertname: BrokerConfigDrifted, eval_time: 15m}
      - alertname: BrokerConfigDrifted
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, broker_cluster: orders, kind: BrokerCluster}
            exp_annotations:
              summary: Someone changed a declared key, and it is contested or the drift policy is Report.
              description: >-
                shop/orders differs from 1 BrokerCluster.
                Declare the new value, or stop whoever sets it and put the old one back.

  - name: one repair of many keys is no fight
    interval: 1m
    input_series:
      - series: 'brokerconfig_drift_repairs_total{job="brokerconfig-metrics", namespace="shop", broker_cluster="orders"}'
        values: 0 20x119 21+1x90
    alert_rule_test:
      - {alertname: BrokerConfigDriftRecurring, eval_time: 65m}
      - alertname: BrokerConfigDriftRecurring
        eval_time: 190m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, broker_cluster: orders}
            exp_annotations:
              summary: Something keeps changing what the operator keeps repairing.
              description: >-
                The DriftRepaired Events of shop/orders name the keys. Stop the other tool, or list them
                in spec.drift.ignore.

  - name: a rotation may be late for a while, and two replicas count it once
    interval: 5m
    input_series:
      - series: 'brokerconfig_overdue_rotations{job="brokerconfig-metrics", instance="a", namespace="shop", broker_cluster="orders"}'
        values: 1x9 0 2x20
      - series: 'brokerconfig_overdue_rotations{job="brokerconfig-metrics", instance="b", namespace="shop", broker_cluster="orders"}'
        values: 1x9 0 2x20
    alert_rule_test:
      - {alertname: BrokerConfigRotationOverdue, eval_time: 45m}
      - {alertname: BrokerConfigRotationOverdue, eval_time: 110m}
      - alertname: BrokerConfigRotationOverdue
        eval_time: 115m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: shop, broker_cluster: orders}
            exp_annotations:
              summary: A password still works although it should have been replaced.
              description: >-
                2 BrokerUser of shop/orders missed a rotation, or kept the earlier login past the overlap.
                kubectl get brokerusers --all-namespaces -o wide shows why.
