# One node with two queues.
cluster:
  enabled: false
  node_id: edge
server:
  mqtt:
    websocket:
      v3: {addr: ""}
      v5: {addr: ""}
  amqp:
    plain: {addr: ""}
storage:
  badger_dir: /srv/fluxmq
  sync_writes: true
session:
  max_sessions: 500
webhook:
  endpoints:
    - name: billing
      type: http
      url: https://billing.example.com/events
      headers:
        Authorization: Bearer canary-7Qx
queues:
  - name: audit
    topics: ["$queue/audit/#"]
    ack_durability: fsync
    retention: {max_age: 72h, max_length_bytes: 1073741824}
  - name: Late_Orders
    topics: ["$queue/late/#"]
    type: stream
    dlq: {enabled: true}
    limits: {message_ttl: 24h}
