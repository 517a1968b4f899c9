"""Values that a rule refuses. The last key of each is one that the fault must name."""

AUTH = {"authenticationEnabled": True, "authorizationEnabled": True}
MAINTENANCE = {
    **AUTH,
    "maintenanceEnabled": True,
    "aclFile": "/etc/acl.yml",
    "maintenancePolicyPath": "/etc/policy.json",
    "maintenancePolicyVersion": 1,
    "maintenancePolicySha256": "a" * 64,
    "maintenanceCheckpointRoot": "/data/checkpoints",
    "broker.storePathRootDir": "/data/broker",
}
CONTROLLED = {"enableControllerMode": True, "controllerAddr": "a:9878;b:9878"}


def but(values, change):
    return {**{name: value for name, value in values.items() if name not in change}, **change}


BOTH_REFUSE = [
    {"brokerName": ""},
    {"brokerClusterName": ""},
    {"brokerId": 1},
    {"brokerRole": "SYNC_MASTER", "brokerId": 2},
    {"brokerRole": "SLAVE"},
    {"brokerIP1": "a:10911"},
    {"brokerIP2": "a_b"},
    {"brokerIP1": "a" * 64},
    {"namesrvAddr": "a"},
    {"namesrvAddr": "a:1,b:2"},
    {"namesrvAddr": "a:1;b:65536"},
    {"listenPort": 2},
    {"listenPort": 65536},
    {"haListenPort": 0},
    {"haListenPort": 10911},
    {"haListenPort": 10909},
    {"enableControllerMode": True},
    but(CONTROLLED, {"controllerAddr": "a:0"}),
    {"minInSyncReplicas": 0},
    {"mappedFileSizeCommitLog": 0},
    {"mappedFileSizeConsumeQueue": 0},
    {"timerPrecisionMs": 250},
    {"enableDLegerCommitLog": True},
    {"dLegerGroup": ""},
    {"dLegerPeers": "n0-a:1"},
    {"dLegerSelfId": "n0"},
    {"storePathDLedgerCommitLog": "/data"},
    {"preferredLeaderId": "n0"},
]

# Java starts with these, and we only warn.
ONLY_RUST_REFUSES = [
    {"inSyncReplicas": 2},
    {"totalReplicas": 3, "minInSyncReplicas": 2},
    {"diskMaxUsedSpaceRatio": 85},
    {"diskSpaceWarningLevelRatio": 85},
    {"authorizationEnabled": True},
]

RUST_ALSO_REFUSES = [
    *BOTH_REFUSE,
    *ONLY_RUST_REFUSES,
    {"listenPort": 10914},
    {"enableDledgerCommitLog": True},
    {"broker.storePathRootDir": ""},
    {"store.storePathRootDir": ""},
    {"storePathCommitLog": ","},
    {"brokerRole": "SYNC_MASTER", "slaveTimeout": 0},
    {"allAckInSyncStateSet": True, "slaveTimeout": 0},
    {"totalReplicas": 2, "inSyncReplicas": 2, "minInSyncReplicas": 2, "slaveTimeout": 0},
    {**CONTROLLED, "haMaxTimeSlaveNotCatchup": 0},
    {"enableAutoInSyncReplicas": True, "haMaxTimeSlaveNotCatchup": 0},
    {**CONTROLLED, "controllerHeartBeatTimeoutMills": -1},
    {**CONTROLLED, "controllerHeartBeatTimeoutMills": 86_400_001},
    {"transientStorePoolEnable": True, "transientStorePoolSize": 0},
    {"flushDiskType": "ASYNC_FLUSH", "flushCommitLogLeastPages": 0},
    {"flushConsumeQueueLeastPages": 0},
    {"flushConsumeQueueThoroughInterval": 0},
    {"timerMaxDelaySec": 2**64 // 1000 + 1},
    {"maxMessageSize": 64 * 2**20 + 1},
    {"timerRetryMaxBackoffMs": 49},
    {"brokerFastFailurePendingMaxCount": 0},
    {"brokerFastFailurePendingMaxBytes": 0},
    {"maxMessageFilterNumForNotification": 1025},
    {"processMemoryLimitBytes": 4 * 2**20 - 1},
    {"authenticationEnabled": True, "authConfigPath": ""},
    {"tls.enable": True},
    {"tls.server.certPath": "/tls.crt", "tls.enable": True},
    but(MAINTENANCE, {"authorizationEnabled": False}),
    but(MAINTENANCE, {"maintenancePolicyVersion": 0}),
    but(MAINTENANCE, {"maintenancePolicySha256": "A" * 64}),
    but(MAINTENANCE, {"maintenanceCheckpointRoot": "/data"}),
    but(MAINTENANCE, {"maintenanceCheckpointRoot": "/data/broker/checkpoints"}),
    {"myPluginKey": "1"},
    {"plugin.key": "1"},
]

_NOT_LIVE = "an update cannot carry it"
_LATER = "it fails later in the start than -p goes"
STRICTER_THAN_RUST = [
    ({"brokerPermission": 0}, _NOT_LIVE),
    ({"defaultTopicQueueNums": 129}, _NOT_LIVE),
    ({"deleteWhen": "xx"}, "it would mean midnight"),
    ({"maxMessageSize": 0}, "no message would fit"),
    ({"diskSpaceWarningLevelRatio": 101}, "it is no percentage"),
    (but(CONTROLLED, {"controllerAddr": ";"}), "it names no controller"),
    ({"messageDelayLevel": "1x"}, _LATER),
    ({"logging.filter": "a=loud"}, _LATER),
    ({"timerStoreConfig.payloadRecordBytes": 2**30}, _LATER),
    ({"observability.prometheus.path": "metrics"}, _LATER),
    ({"observability.logs.exporter": "otlp_grpc", "observability.otlp.endpoint": ""}, _LATER),
    ({"observability.logs.exporter": "otlp_grpc", "observability.otlp.protocol": "http_json"}, _LATER),
]
