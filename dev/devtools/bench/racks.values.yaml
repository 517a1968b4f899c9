# For charts/kafka: six combined nodes in three racks, small enough for one machine.
racks:
  - {name: a, firstId: 0, replicas: 2}
  - {name: b, firstId: 100, replicas: 2}
  - {name: c, firstId: 200, replicas: 2}
rollout: {by: Rack}
podDisruptionBudget: {maxUnavailable: 2}
main:
  heap: -Xms256m -Xmx256m
config:
  log.cleaner.dedupe.buffer.size: 16Mi
  # A broker stops and is unfenced in step with its heartbeats, so quick ones shorten every restart.
  broker.heartbeat.interval.ms: 500
