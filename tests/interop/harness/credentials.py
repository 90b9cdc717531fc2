"""Certificates and SASL users, made with the tools that ZooKeeper's operators use."""

import subprocess
from pathlib import Path

from harness.connection import LOOPBACK

STORE_PASSWORD = "store-secret"
USER, PASSWORD = "ann", "sasl-secret"
# With what libraries spell in different ways: a comma, a letter outside ASCII, an e-mail address.
SUBJECT = "/DC=org/O=Zoo, Inc./OU=Zürich/CN=ann/emailAddress=ann@example.org"
JAAS_KEY = "java.security.auth.login.config"
_LOGIN_MODULE = "org.apache.zookeeper.server.auth.DigestLoginModule required"


class Credentials:
    """An authority, `ca`, and what it has issued to `server` and `client`, as PEM and PKCS#12."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self._certify("ca", "/CN=authority")
        issued = ("-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE")
        self._certify("server", "/CN=server", *issued, "-addext", f"subjectAltName=IP:{LOOPBACK}")
        self._certify("client", SUBJECT, *issued)
        self.keytool("-importcert", "-file", "ca.crt", "-keystore", "ca.p12", "-noprompt")
        (home / "jaas.conf").write_text(
            f'Server {{\n  {_LOGIN_MODULE}\n  user_{USER}="{PASSWORD}";\n}};\n'
            f'Client {{\n  {_LOGIN_MODULE}\n  username="{USER}" password="{PASSWORD}";\n}};\n'
        )

    def keytool(self, *arguments: str) -> None:
        self._run("keytool", *arguments, "-storepass", STORE_PASSWORD)

    def openssl(self, *arguments: str) -> None:
        self._run("openssl", *arguments)

    def stores(self, keys: str, trusted: str = "ca.p12") -> dict[str, object]:
        """The settings, the same for a server and the Java client, that name these files."""
        return {
            "ssl.keyStore.location": self.home / keys,
            "ssl.keyStore.password": STORE_PASSWORD,
            "ssl.trustStore.location": self.home / trusted,
            "ssl.trustStore.password": STORE_PASSWORD,
        }

    def java_client_flags(self) -> list[str]:
        """For both TLS and SASL."""
        settings = {
            **self.stores("client.p12"),
            "client.secure": "true",
            "clientCnxnSocket": "org.apache.zookeeper.ClientCnxnSocketNetty",
        }
        flags = [f"-Dzookeeper.{key}={value}" for key, value in settings.items()]
        return [*flags, f"-D{JAAS_KEY}={self.home / 'jaas.conf'}"]

    def _certify(self, name: str, subject: str, *options: str) -> None:
        key, certificate = f"{name}.key", f"{name}.crt"
        self.openssl(
            *("req", "-x509", "-newkey", "rsa:2048", "-noenc", "-utf8", "-subj", subject),
            *("-keyout", key, "-out", certificate, *options),
        )
        if options:
            self.openssl(
                *("pkcs12", "-export", "-inkey", key, "-in", certificate, "-out", f"{name}.p12"),
                *("-passout", f"pass:{STORE_PASSWORD}"),
            )

    def _run(self, *command: str) -> None:
        result = subprocess.run(command, cwd=self.home, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
