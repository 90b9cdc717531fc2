//! Keys of zoo.cfg that tune parts of ZooKeeper which zoolet does not have.

use super::properties::Properties;

const KEYS: &[&str] = &[
    "autopurge.purgeInterval",
    "bitHashCacheSize",
    "client.certReload",
    "clientTcpKeepAlive",
    "closeSessionTxn.enabled",
    "cnxTimeout",
    "commitLogCount",
    "digest.enabled",
    "electionAlg",
    "electionPortBindRetry",
    "fastleader.maxNotificationInterval",
    "fastleader.minNotificationInterval",
    "fips-mode",
    "flushDelay",
    "forceSnapshotSync",
    "fsync.warningthresholdms",
    "globalOutstandingLimit",
    "intBufferStartingSizeBytes",
    "jaasLoginRenew",
    "jute.maxbuffer.extrasize",
    "kerberos.removeHostFromPrincipal",
    "kerberos.removeRealmFromPrincipal",
    "largeRequestMaxBytes",
    "largeRequestThreshold",
    "leaderServes",
    "localSessionsEnabled",
    "localSessionsUpgradingEnabled",
    "maxBatchSize",
    "maxGetChildrenResponseCacheSize",
    "maxResponseCacheSize",
    "maxWriteQueuePollTime",
    "observerMasterPort",
    "outstandingHandshake.limit",
    "serializeLastProcessedZxid.enabled",
    "serverCnxnFactory",
    "snapSizeLimitInKb",
    "snapshot.compression.method",
    "snapshot.trust.empty",
    "snapshotSizeFactor",
    "tcpKeepAlive",
    "throttled_op_wait_time",
    "txnLogSizeLimitInKb",
    "watchManagerName",
    "watcherCleanIntervalInSeconds",
    "watcherCleanThreadsNum",
    "watcherCleanThreshold",
    "znode.container.maxNeverUsedIntervalMs",
    "znode.container.maxPerMinute",
];

const PREFIXES: &[&str] = &[
    "admin.",
    "commitProcessor.",
    "connection_throttle_",
    "follower.",
    "jmx.",
    "jvm.pause.",
    "leader.",
    "learner.",
    "messageTracker.",
    "metricsProvider.",
    "netty.",
    "nio.",
    "observer.",
    "pathStats.",
    "request_stale_",
    "request_throttle",
];

/// Takes those that no other section has.
pub(super) fn accept(file: &mut Properties) {
    file.ignore(KEYS.iter().copied());
    PREFIXES.iter().for_each(|prefix| file.ignore(file.keys_under(prefix)));
}
