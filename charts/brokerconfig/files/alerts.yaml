# A Prometheus rule file. The chart puts its own job's name in place of brokerconfig-metrics.
# A shard's replicas report the same gauges, so those are read with max. Counters are summed.
groups:
  - name: brokerconfig-operator
    rules:
      - alert: BrokerConfigNoLeader
        expr: absent(brokerconfig_leader{job="brokerconfig-metrics", operator_shard=""} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the operator is reconciling.
          description: >-
            The brokers keep running, but no edit is applied and every status is stale.
            Look at the operator's pods and their log.
      - alert: BrokerConfigShardHasNoLeader
        # The main Deployment names every shard, so this fires for one that has no pod, too.
        expr: >-
          max by (operator_shard) (brokerconfig_shard_clusters{job="brokerconfig-metrics", operator_shard!=""})
          unless on (operator_shard) brokerconfig_leader{job="brokerconfig-metrics"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of a shard is reconciling.
          description: >-
            No edit is applied to the {{ $value }} clusters of the shard {{ $labels.operator_shard }}, and their
            statuses are stale. Look at its pods, or give the clusters another shard's label.
      - alert: BrokerConfigReconcileFailing
        expr: >-
          sum by (namespace, broker_cluster, controller)
          (rate(brokerconfig_reconciles_total{job="brokerconfig-metrics", result="error"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Passes over a cluster keep failing.
          description: >-
            Passes over the {{ $labels.controller }} of {{ $labels.namespace }}/{{ $labels.broker_cluster }}
            end in errors, so its status may be stale. The leader's log has the exception.
      - alert: BrokerConfigAdmissionFailing
        expr: >-
          sum by (kind)
          (rate(brokerconfig_admission_reviews_total{job="brokerconfig-metrics", result="error"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A write was refused because it could not be checked.
          description: A review of a {{ $labels.kind }} failed or timed out. The operator's log has the stack.
      - alert: BrokerConfigCertificateExpiring
        expr: >-
          min(brokerconfig_webhook_certificate_expiry_timestamp_seconds{job="brokerconfig-metrics"})
          - time() < 7 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The webhook's certificate has less than a week left.
          description: Once it runs out, every changed spec is refused. The log says why it is not renewed.
  - name: brokerconfig-clusters
    rules:
      - alert: BrokerConfigStalled
        expr: >-
          max by (namespace, broker_cluster, kind, reason)
          (brokerconfig_objects{job="brokerconfig-metrics", state="Stalled", reason!="WouldDiscard"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An object waits for a person to act.
          description: >-
            {{ $value }} {{ $labels.kind }} of {{ $labels.namespace }}/{{ $labels.broker_cluster }}
            stalled with {{ $labels.reason }}. kubectl get brokerconfig --all-namespaces shows the message.
      - alert: BrokerConfigDiscardHeld
        expr: >-
          max by (namespace, broker_cluster, kind)
          (brokerconfig_objects{job="brokerconfig-metrics", state="Stalled", reason="WouldDiscard"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A change is held because it would delete messages.
          description: >-
            {{ $value }} {{ $labels.kind }} of {{ $labels.namespace }}/{{ $labels.broker_cluster }}
            would delete messages that somebody may need. The old retention stays, and disks fill accordingly,
            until the change is reverted or approved. status.discard has the counts and the groups.
      - alert: BrokerConfigBrokerDown
        expr: >-
          sum by (namespace, broker_cluster) (max by (namespace, broker_cluster, state)
          (brokerconfig_brokers{job="brokerconfig-metrics", state=~"Unreachable|Failed"})) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A broker cannot be reached, or does not start.
          description: >-
            {{ $value }} of the brokers of {{ $labels.namespace }}/{{ $labels.broker_cluster }} cannot be
            reached or started, and no roll begins meanwhile. The BrokerCluster's status names them.
      - alert: BrokerConfigNotConverging
        # A long roll is fine for as long as it moves on to further brokers, and a drain while it copies.
        expr: >-
          max by (namespace, broker_cluster)
          (brokerconfig_objects{job="brokerconfig-metrics", kind="BrokerCluster", state="Reconciling"}) > 0
          unless sum by (namespace, broker_cluster)
          (increase(brokerconfig_restarts_total{job="brokerconfig-metrics"}[10m])) > 0
          unless min by (namespace, broker_cluster)
          (delta(brokerconfig_bytes_to_move{job="brokerconfig-metrics"}[10m])) < 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A cluster has made no headway for an hour.
          description: >-
            {{ $labels.namespace }}/{{ $labels.broker_cluster }} is still reconciling, and has restarted
            nobody in that time. Its status says what it waits for.
      - alert: BrokerConfigRestartPending
        expr: >-
          max by (namespace, broker_cluster) (brokerconfig_pending_restarts{job="brokerconfig-metrics"}) > 0
        # Longer than a weekly window can keep a restart waiting.
        for: 8d
        labels: {severity: info}
        annotations:
          summary: A restart has been pending for more than a week.
          description: >-
            {{ $value }} of the brokers of {{ $labels.namespace }}/{{ $labels.broker_cluster }} do not run
            what is declared. Approve the revision, or revert the edit.
      - alert: BrokerConfigRotationOverdue
        expr: >-
          max by (namespace, broker_cluster) (brokerconfig_overdue_rotations{job="brokerconfig-metrics"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: A password still works although it should have been replaced.
          description: >-
            {{ $value }} BrokerUser of {{ $labels.namespace }}/{{ $labels.broker_cluster }} missed a rotation,
            or kept the earlier login past the overlap. kubectl get brokerusers --all-namespaces -o wide shows why.
      - alert: BrokerConfigDrifted
        expr: >-
          max by (namespace, broker_cluster, kind) (brokerconfig_drifted_objects{job="brokerconfig-metrics"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Someone changed a declared key, and it is contested or the drift policy is Report.
          description: >-
            {{ $labels.namespace }}/{{ $labels.broker_cluster }} differs from {{ $value }} {{ $labels.kind }}.
            Declare the new value, or stop whoever sets it and put the old one back.
      - alert: BrokerConfigDriftRecurring
        # Held for longer than the range, so that one edit of many keys does not count.
        expr: >-
          sum by (namespace, broker_cluster)
          (increase(brokerconfig_drift_repairs_total{job="brokerconfig-metrics"}[30m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Something keeps changing what the operator keeps repairing.
          description: >-
            The DriftRepaired Events of {{ $labels.namespace }}/{{ $labels.broker_cluster }} name the keys.
            Stop the other tool, or list them in spec.drift.ignore.
