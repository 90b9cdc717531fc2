"""Real clients over TLS and SASL. ZooKeeper, on the same zoo.cfg, vouches for what is expected."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest
from kazoo.exceptions import AuthFailedError, NoAuthError
from kazoo.security import make_acl

from harness.clients import kazoo
from harness.connection import LOOPBACK
from harness.credentials import JAAS_KEY, PASSWORD, STORE_PASSWORD, USER, Credentials
from harness.java import CURATOR_CLASSPATH
from harness.launcher import Product, Settings, launch, unused_port
from harness.shell import Shell
from harness.waiting import PATIENCE_SECONDS

X509_ID = (
    "1.2.840.113549.1.9.1=#160f616e6e406578616d706c652e6f7267,"
    r"CN=ann,OU=Zürich,O=Zoo\, Inc.,DC=org"
)


class Addresses(NamedTuple):
    plain: str
    secure: str


@pytest.fixture(scope="module")
def credentials(tmp_path_factory: pytest.TempPathFactory) -> Credentials:
    return Credentials(tmp_path_factory.mktemp("credentials"))


def secure_port() -> Settings:
    return {
        "secureClientPort": unused_port(),
        "secureClientPortAddress": LOOPBACK,
        "serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory",
    }


@pytest.fixture(scope="module")
def addresses(
    either: Product, credentials: Credentials, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Addresses]:
    settings = {
        **secure_port(),
        **credentials.stores("server.p12"),
        "authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
        JAAS_KEY: credentials.home / "jaas.conf",
    }
    with launch(either, tmp_path_factory.mktemp("secure"), settings=settings) as [server]:
        yield Addresses(server.address, f"{LOOPBACK}:{settings['secureClientPort']}")


def tls(credentials: Credentials, trusted: str = "ca.crt") -> dict[str, object]:
    files = {"certfile": "client.crt", "keyfile": "client.key", "ca": trusted}
    return {"use_ssl": True, **{key: str(credentials.home / name) for key, name in files.items()}}


def sasl(password: str) -> dict[str, object]:
    return {"sasl_options": {"mechanism": "DIGEST-MD5", "username": USER, "password": password}}


def test_kazoo_gets_the_identity_that_java_gives_its_certificate(
    addresses: Addresses, credentials: Credentials
) -> None:
    with kazoo(addresses.secure, **tls(credentials)) as client, kazoo(addresses.plain) as stranger:
        client.create("/by-certificate", b"x" * 500_000, [make_acl("auth", "", all=True)])
        assert client.get_acls("/by-certificate")[0] == [make_acl("x509", X509_ID, all=True)]
        assert client.get("/by-certificate")[0] == b"x" * 500_000
        with pytest.raises(NoAuthError):
            stranger.get("/by-certificate")


def test_kazoo_logs_in_with_sasl(addresses: Addresses) -> None:
    with kazoo(addresses.plain, **sasl(PASSWORD)) as client, kazoo(addresses.plain) as stranger:
        client.create("/by-password", b"hidden", [make_acl("sasl", USER, all=True)])
        assert client.get("/by-password")[0] == b"hidden"
        with pytest.raises(NoAuthError):
            stranger.get("/by-password")
    with pytest.raises(AuthFailedError), kazoo(addresses.plain, **sasl("wrong")) as client:
        client.get("/by-password")


def test_zkcli_uses_both(addresses: Addresses, credentials: Credentials) -> None:
    with closing(Shell(addresses.secure, credentials.java_client_flags())) as shell:
        shell.expect("state:SaslAuthenticated")
        shell.ask("whoami", f"^sasl: {USER}$")
        shell.ask(f"create /cli v1 sasl:{USER}:cdrwa", "^Created /cli$")
        shell.ask("getAcl /cli", f"^'sasl,'{USER}$")
        shell.type("addWatch /cli")
        shell.ask("set /cli v2", "type:NodeDataChanged path:/cli")
        shell.type("setAcl /cli sasl:bob:cdrwa")
        shell.ask("get /cli", "Insufficient permission")


def test_curator_uses_both(addresses: Addresses, credentials: Credentials) -> None:
    source = Path(__file__).parent / "clients" / "CuratorTour.java"
    java = ["java", "-cp", CURATOR_CLASSPATH, *credentials.java_client_flags()]
    output = subprocess.check_output(
        [*java, source, addresses.secure], text=True, timeout=PATIENCE_SECONDS
    )
    assert output.splitlines() == [
        "[sasl, x509]",
        "NODE_CREATED /tour",
        "NODE_CREATED /tour/lease",
        "NODE_CHANGED /tour/lease",
        "NODE_DELETED /tour/lease",
        "42",
        "ann",
        "null",
    ]


def test_a_java_session_logs_in_again_where_that_is_required(
    subject: Product, credentials: Credentials, tmp_path: Path
) -> None:
    settings = {
        **secure_port(),
        **credentials.stores("server.p12"),
        "authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
        "sessionRequireClientSASLAuth": "true",
        JAAS_KEY: credentials.home / "jaas.conf",
    }
    address = f"{LOOPBACK}:{settings['secureClientPort']}"
    with launch(subject, tmp_path, settings=settings) as [server]:
        with closing(Shell(server.address)) as stranger:
            stranger.ask("ls /", "Session closed because client failed to authenticate")
        with closing(Shell(address, credentials.java_client_flags())) as shell:
            shell.expect("state:SaslAuthenticated")
            shell.ask(f"create -e /mine v1 sasl:{USER}:cdrwa", "^Created /mine$")
            shell.ask("get -w /mine", "^v1$")
            server.stop()
            server.start()
            shell.expect("state:SaslAuthenticated")
            shell.ask("set /mine v2", "type:NodeDataChanged path:/mine")


def self_signed_by_keytool(credentials: Credentials) -> tuple[str, str]:
    store = ("-keystore", "own.p12", "-alias", "own")
    credentials.keytool("-genkeypair", *store, "-keyalg", "RSA", "-dname", "CN=own")
    credentials.keytool("-exportcert", *store, "-rfc", "-file", "own.crt")
    return "own.p12", "own.crt"


def pem_with_an_encrypted_key(credentials: Credentials) -> tuple[str, str]:
    password = f"pass:{STORE_PASSWORD}"
    credentials.openssl(
        *("pkcs12", "-in", "server.p12", "-out", "server.pem"),
        *("-passin", password, "-passout", password),
    )
    return "server.pem", "ca.crt"


def pkcs12_as_java_8_wrote_it(credentials: Credentials) -> tuple[str, str]:
    credentials.keytool(
        *("-J-Dkeystore.pkcs12.legacy", "-importkeystore", "-srckeystore", "server.p12"),
        *("-srcstorepass", STORE_PASSWORD, "-destkeystore", "legacy.p12"),
    )
    return "legacy.p12", "ca.crt"


@pytest.mark.parametrize(
    "make", [self_signed_by_keytool, pem_with_an_encrypted_key, pkcs12_as_java_8_wrote_it]
)
def test_key_stores_of_each_kind(
    make: Callable[[Credentials], tuple[str, str]], credentials: Credentials, tmp_path: Path
) -> None:
    keys, trusted = make(credentials)
    settings = {**secure_port(), **credentials.stores(keys, "ca.crt")}
    address = f"{LOOPBACK}:{settings['secureClientPort']}"
    with (
        launch(Product.ZOOLET, tmp_path, settings=settings),
        kazoo(address, **tls(credentials, trusted)) as client,
    ):
        assert client.get_children("/") == ["zookeeper"]
