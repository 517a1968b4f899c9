"""The request and result codes that we use."""

import enum


class Request(enum.IntEnum):
    PUT_TOPIC = 17
    ALL_TOPICS = 21
    UPDATE_CONFIG = 25
    BROKER_CONFIG = 26
    RUNTIME_INFO = 28
    ROUTE = 105
    CLUSTER_INFO = 106
    DELETE_TOPIC = 215
    DELETE_ROUTE = 216
    NAME_SERVER_CONFIG = 319
    SWAP_CONFIG = 330
    TOPIC = 351
    REPLICATION = 907
    ELECT_MASTER = 1002
    CONTROLLER_LEADER = 1005
    SYNC_STATE = 1006
    CONTROLLER_CONFIG = 1010


class Result(enum.IntEnum):
    SUCCESS = 0
    BUSY = 2
    NO_PERMISSION = 16
    NO_SUCH_TOPIC = 17
    INVALID_PARAMETER = 29
