"""Where the Java libraries are."""

import os


def _jars(*names: str) -> str:
    return ":".join(f"/usr/share/java/{name}.jar" for name in names)


# Debian's manifest leaves out a part of Netty that TLS needs.
ZK_CLASSPATH = os.environ.get("ZK_CLASSPATH", _jars("zookeeper", "netty-codec", "netty-resolver"))
CURATOR_CLASSPATH = os.environ.get(
    "CURATOR_CLASSPATH",
    _jars("curator-client", "curator-framework", "curator-recipes", "guava") + f":{ZK_CLASSPATH}",
)
