"""What we know of RocketMQ's keys that its crates and jars do not say. Names are head keys."""

import re
from typing import Any

from brokerconfig.catalog.keys import Direction
from brokerconfig.catalog.units import Unit
from brokerconfig.engines.rocketmq.roles import POD_KEY, ROLE_KEY

NAME_SERVER_PREFIX = "nameserver."
CONTROLLER_PREFIX = "controller."
ROLE_PREFIXES = (NAME_SERVER_PREFIX, CONTROLLER_PREFIX)

# The permission bits of a broker and of a topic. A route has those that both have.
INHERIT, WRITE, READ = 1, 2, 4
PERMISSION = "brokerPermission"

AUTO_CREATE = "autoCreateTopicEnable"
SYSTEM_TOPIC_GUARD = "validateSystemTopicWhenUpdateTopic"
STORE_PLUGIN = "messageStorePlugIn"

FORCED_CLEANING = "cleanFileForciblyEnable"
SWEEP_RATIO = "diskMaxUsedSpaceRatio"
FORCED_RATIO = "diskSpaceCleanForciblyRatio"
FULL_RATIO = "diskSpaceWarningLevelRatio"
# A broker brings any other value into its range.
DISK_RATIO_RANGES = {SWEEP_RATIO: (10, 95), FORCED_RATIO: (30, 85), FULL_RATIO: (35, 90)}

LOG_FILTER = "logging.filter"
# Nobody can write a name with a space, so only an override with an expiry sets this one.
TEMPORARY_FILTER = f"{LOG_FILTER} (temporary)"

# The operator's notes on a broker. They enter no file.
OWN = (ROLE_KEY, POD_KEY)

_CONTROLLER_QUORUM = "follows from the pool whose role is controller; remove it"
DERIVED = {
    "brokerName": "is the name of a replica group; remove it, and set the pool's group",
    "brokerId": "is the pool's firstId plus the pod's ordinal; remove it, and set the pool's firstId",
    "broker.brokerServerConfig.listenPort": "follows from listenPort; set that instead",
    "store.enableControllerMode": "follows from enableControllerMode; set that instead",
    "store.duplicationEnable": "follows from duplicationEnable; set that instead",
    "controller.controllerDLegerGroup": _CONTROLLER_QUORUM,
    "controller.controllerDLegerPeers": _CONTROLLER_QUORUM,
    "controller.controllerDLegerSelfId": _CONTROLLER_QUORUM,
    **dict.fromkeys(OWN, "is the operator's own; remove it"),
}

FIXED = (
    "brokerClusterName",
    "enableControllerMode",
    "storeType",
    "storePathRootDir",
    "broker.storePathRootDir",
    "store.storePathRootDir",
    "storePathCommitLog",
    "storePathEpochFile",
    "storePathBrokerIdentity",
    "mappedFileSizeCommitLog",
    "mappedFileSizeConsumeQueue",
    "mappedFileSizeConsumeQueueExt",
    "mappedFileSizeTimerLog",
    "mapperFileSizeBatchConsumeQueue",
    "compactionMappedFileSize",
    "compactionCqMappedFileSize",
    "maxHashSlotNum",
    "maxIndexNum",
    "timerStoreConfig.laneCount",
    "controller.controllerStorePath",
)

RUST_LIVE = (
    "autoCreateSubscriptionGroup",
    "autoCreateTopicEnable",
    "brokerPermission",
    "defaultTopicQueueNums",
    "messageIndexEnable",
    "traceTopicEnable",
)

# The live keys that can stop Java's sends or routes, each with the way in which it can change with no trial.
JAVA_CANARY: dict[str, Direction | None] = {
    # Each thread that takes sends has a buffer of this size, so too much fails as too little does.
    "maxMessageSize": None,
    "namesrvAddr": None,
    "inSyncReplicas": Direction.LOWERING,
    "minInSyncReplicas": Direction.LOWERING,
    FULL_RATIO: Direction.RAISING,
    "haMaxTimeSlaveNotCatchup": Direction.RAISING,
    "osPageCacheBusyTimeOutMills": Direction.RAISING,
    "slaveTimeout": Direction.RAISING,
    "syncFlushTimeout": Direction.RAISING,
    "waitTimeMillsInSendQueue": Direction.RAISING,
}
# Such a buffer fails one send for each thread, and every send after the next start. So only the log shows it.
LIVE_ERROR = r"OutOfMemoryError: (Cannot reserve \d+ bytes of direct buffer memory|Direct buffer memory)"

# Java takes an update of any key, but only these are read again at each use.
# Never flushDiskType: the flush service is chosen at start, and sends fail once the two disagree.
JAVA_LIVE = (
    *JAVA_CANARY,
    "autoCreateSubscriptionGroup",
    "autoCreateTopicEnable",
    "brokerPermission",
    "cleanFileForciblyEnable",
    "deleteWhen",
    "diskMaxUsedSpaceRatio",
    "diskSpaceCleanForciblyRatio",
    "enablePropertyFilter",
    "fileReservedTime",
    "flushCommitLogLeastPages",
    "flushIntervalCommitLog",
    "longPollingEnable",
    "messageIndexEnable",
    "registerBrokerTimeoutMills",
    "rejectTransactionMessage",
    "slaveReadEnable",
    "transactionCheckMax",
)

PROTECTS_DATA = (
    *DISK_RATIO_RANGES,
    "cleanFileForciblyEnable",
    "cleanResourceInterval",
    "deleteFileBatchMax",
    "deleteWhen",
    "fileReservedTime",
    "logicalDiskSpaceCleanForciblyThreshold",
    "messageStorePlugIn",
    "replicasPerDiskPartition",
    "timerStoreConfig.gcRetentionGraceMs",
)

# These two are matched without a role's prefix.
LOADS_CODE = re.compile(
    r"messageStorePlugIn|auth(entication|orization)(Provider|MetadataProvider|Strategy)|rocketmqHome|aclFile"
    r"|(auth|broker|kv)ConfigPath|configStorePath|maintenance(PolicyPath|CheckpointRoot)"
    r"|readOnlyCommitLogStorePaths|tls\.config\.file|tls\..*Path"
)
SENSITIVE = re.compile(
    r"initAuthenticationUser|innerClientAuthenticationCredentials|tls\..*keyPassword|socksProxyConfig"
    r"|metricsGrpcExporterHeader|observability\.otlp\.headers\..+"
)

# Unused keys that the generator's search of the code mistakes for used.
RUST_IGNORED = frozenset({"sendRequestExecutorDetachedEnable", "broker.bitMapLengthConsumeQueueExt"})

# The Java broker sets these itself, whatever its file says.
JAVA_OVERWRITTEN = frozenset(
    {"authConfigPath", "bitMapLengthConsumeQueueExt", "clusterName", "configName", "inBrokerContainer"}
)

# The controller decides these, and a broker reports its present ones.
ELECTED = ("brokerId", "brokerRole")

DLEDGER = (
    "enableDLegerCommitLog",
    "enableDledgerCommitLog",
    "storePathDLedgerCommitLog",
    "dLegerGroup",
    "dLegerPeers",
    "dLegerSelfId",
    "preferredLeaderId",
)

# Text whose items are joined by semicolons, and may be written as a list.
SEMICOLON_LISTS = frozenset({"namesrvAddr", "controllerAddr", "configBlackList"})

_NOT_NEGATIVE = {"min": 0}
_POSITIVE = {"min": 1}
_PORT = {"min": 1, "max": 65535}
_PERCENT = {"min": 0, "max": 100}
_FRACTION = {"min": 0, "max": 1}
_NOT_BLANK = {"empty": False}
_DELAY = r"[0-9]{1,9}[smhd]"

# Laid over the generated entries.
CORRECTIONS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(("brokerName", "brokerClusterName", "brokerIP1", "brokerIP2"), _NOT_BLANK),
    **dict.fromkeys(("storePathRootDir", "broker.storePathRootDir", "store.storePathRootDir"), _NOT_BLANK),
    **dict.fromkeys(("mappedFileSizeCommitLog", "mappedFileSizeConsumeQueue"), _POSITIVE),
    **dict.fromkeys(("minInSyncReplicas", "inSyncReplicas", "totalReplicas", "maxMessageSize"), _POSITIVE),
    **dict.fromkeys(DISK_RATIO_RANGES, _PERCENT),
    "brokerId": _NOT_NEGATIVE,
    "fileReservedTime": _NOT_NEGATIVE,
    # The fast port is two below.
    "listenPort": {"min": 3, "max": 65535, "default": 10911},
    "haListenPort": _PORT,
    "deleteWhen": {
        "pattern": r"([01][0-9]|2[0-3])(;([01][0-9]|2[0-3]))*",
        "form": 'an hour from 00 to 23, or several such as "04;16"',
    },
    "messageDelayLevel": {
        "pattern": f"{_DELAY}( {_DELAY})*",
        "form": 'times in s, m, h or d with one space between them, such as "1s 30s 5m"',
    },
}

_DIRECTIVE = r"(?=[\w:\[-])[^=\[,]*(\[[^\],]*\])?(=(?i:off|error|warn|info|debug|trace|[0-5]|))?"

# The Rust programs check these only after the point at which they can print their config.
_TELEMETRY: dict[str, dict[str, Any]] = {
    "logging.filter": {
        "pattern": f"{_DIRECTIVE}(,({_DIRECTIVE})?)*",
        "form": 'levels or target=level with only a comma between two, such as "info,rocketmq_store=debug"',
        **_NOT_BLANK,
    },
    "observability.metrics.cardinalityLimit": _POSITIVE,
    "observability.metrics.exportIntervalMillis": _POSITIVE,
    "observability.metrics.exportTimeoutMillis": _POSITIVE,
    "observability.metrics.sampleRatio": _FRACTION,
    "observability.otlp.timeoutMillis": _POSITIVE,
    "observability.prometheus.host": {"type": "ip"},
    "observability.prometheus.path": {
        "pattern": r"/|(?=.{,128}\Z)(/(?!\.\.?(/|\Z))[A-Za-z0-9_.-]+)+",
        "form": "a plain absolute path of at most 128 characters, such as /metrics",
    },
    "observability.prometheus.port": _PORT,
    "observability.traces.sampleRatio": _FRACTION,
}

RUST_CORRECTIONS: dict[str, dict[str, Any]] = {
    # A file may hold more than an update may, but a live key must be able to go either way.
    "brokerPermission": {"min": 2, "max": 7},
    "defaultTopicQueueNums": {"min": 1, "max": 128},
    "bindAddress": {"type": "ip"},
    "signatureAlgorithm": {"choices": ["HmacSHA1", "HmacSHA256", "HmacMD5"]},
    "maxMessageFilterNumForNotification": {"min": 1, "max": 1024},
    "processMemoryLimitBytes": {"min": 4 * 2**20, "also": [0]},
    "timerMaxDelaySec": {"max": (2**64 - 1) // 1000},
    **_TELEMETRY,
    **{NAME_SERVER_PREFIX + name: correction for name, correction in _TELEMETRY.items()},
    "timerStoreConfig.laneCount": {"min": 1, "max": 65535},
    "timerStoreConfig.dueScanBytes": {"min": 128},
    "timerStoreConfig.horizonDays": {"min": 180, "max": 400},
    "timerStoreConfig.clockBackwardToleranceMs": _NOT_NEGATIVE,
    "timerStoreConfig.minimumFreeRatioBasisPoints": {"min": 1, "max": 9999},
    **dict.fromkeys(
        (
            "brokerFastFailurePendingMaxBytes",
            "brokerFastFailurePendingMaxCount",
            "compactionThreadNum",
            "maxClientEventCount",
            "maxLiteSubscriptionCount",
            "maxPopPollingSize",
            "metadataIoMaxPendingBytes",
            "popPollingMapSize",
            "popPollingSize",
            "timerCompletionGapLimit",
            "timerDueBatchMessages",
            "timerGetMessageThreadNum",
            "timerPipelineQueueMessages",
            "timerPutMessageThreadNum",
            "timerRetryInitialBackoffMs",
            "timerRetryMaxAttempts",
            "timerSourceBatchMessages",
        ),
        _POSITIVE,
    ),
    **{
        NAME_SERVER_PREFIX + name: _NOT_BLANK
        for name in ("productEnvName", "rocketmqHome", "kvConfigPath", "configStorePath", "configBlackList")
    },
}
# The store does not open with a zero for any other key of this table.
TIMER_STORE = "timerStoreConfig."
# A part of the first is refused, and a part of the second turns off the check of servers' certificates.
WHOLE_TABLES = (TIMER_STORE, "tls.client.")

JAVA_CORRECTIONS: dict[str, dict[str, Any]] = {
    "brokerPermission": {"min": 0, "max": 15},
    "defaultTopicQueueNums": _POSITIVE,
    "haListenPort": {**_PORT, "default": None},  # listenPort + 1
    "storeType": {"choices": ["default", "defaultRocksDB"]},
    **dict.fromkeys(
        (
            "flushCommitLogLeastPages",
            "flushIntervalCommitLog",
            "haMaxTimeSlaveNotCatchup",
            "osPageCacheBusyTimeOutMills",
            "registerBrokerTimeoutMills",
            "slaveTimeout",
            "syncFlushTimeout",
            "transactionCheckMax",
            "waitTimeMillsInSendQueue",
        ),
        _NOT_NEGATIVE,
    ),
}

# The same store under each broker's name for it.
SAME_CHOICE = (("LocalFile", "default"), ("RocksDB", "defaultRocksDB"))

# Read from the same file as the role's own class, by other code.
LISTENERS: dict[str, dict[str, Any]] = {
    "nameserver.listenPort": {"type": "int", "default": 9876, **_PORT},
    "nameserver.bindAddress": {"type": "string", "default": "0.0.0.0", **_NOT_BLANK},
    "controller.listenPort": {"type": "int", "default": 19876, **_PORT},
    "controller.bindAddress": {"type": "string", "default": "0.0.0.0", **_NOT_BLANK},
}
RUST_UNDECLARED: dict[str, dict[str, Any]] = {"nameserver.logging.filter": {"type": "string"}}

# The first that matches counts.
_UNITS = (
    (None, r"routeFreshnessSampleInterval"),
    (Unit.BYTES_PER_SECOND, r".*(ByteInSecond|BytesPerSecond)"),
    (
        Unit.BYTES,
        r".*(Bytes|BufSize|WaterMark|ColdReadThreshold|MappedFileSize)|mappe[dr]FileSize.*|maxTransferBytes.*"
        r"|max(Filter)?MessageSize|haTransferBatchSize|haMaxGapNotInSync|maxOffsetMapSize|maxChecksumRange"
        r"|maxSlaveResendLength|consumerFallbehindThreshold|commercialSizePerMsg|transactionOpMsgMaxSize"
        r"|popRocksdb(BlockCache|WriteBuffer)Size|rocksdbWalFileRollingThreshold",
    ),
    (
        Unit.MILLISECONDS,
        r".*(Mills|Millis|Ms|Time[oO]ut|Interval|IntervalForcibly|Period)|waitTimeMillsIn.*|.*DelayTime.*"
        r"|(flush|commit)Interval.*|compactionScheduleInternal|popCkStayBufferTime|reviveScanTime|minLiteTTl"
        r"|filterDataCleanTimeSpan|disappearTimeAfterStart|haMaxTimeSlaveNotCatchup",
    ),
    (Unit.SECONDS, r".*(Second|Seconds|Sec)|waitSecondsForService"),
    (Unit.MINUTES, r".*(IntervalMin|InMinutes)"),
    (Unit.HOURS, r".*Hours|fileReservedTime"),
)


def unit_of(name: str) -> Unit | None:
    last = name.rpartition(".")[2]
    return next((unit for unit, pattern in _UNITS if re.fullmatch(pattern, last)), None)


def without_role(name: str) -> str:
    """The key's name in its own role's file."""
    return name.partition(".")[2] if name.startswith(ROLE_PREFIXES) else name
