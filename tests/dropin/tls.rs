//! The secure port.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{Certificate, CertificateParams, DnType, Issuer, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;
use zoolet::{Acl, Acls, AuthId, ClientAuth, CreateMode, Permission, Server, Tls, TlsStore};

use crate::support::wire::{Connection, Fields, PATIENCE, Request, four_letter_word};
use crate::{ANY_PORT, TestResult, assert_says};

struct Identity {
    certificate: Certificate,
    key: KeyPair,
}

fn params(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new(["localhost".into()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params.distinguished_name.push(DnType::OrganizationName, "Zoo, Inc.");
    params
}

fn self_signed(name: &str) -> Identity {
    let (mut params, key) = (params(name), KeyPair::generate().unwrap());
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    Identity { certificate: params.self_signed(&key).unwrap(), key }
}

struct Authority {
    root: Identity,
    home: TempDir,
}

impl Authority {
    fn new() -> Self {
        Self { root: self_signed("root"), home: tempfile::tempdir().unwrap() }
    }

    fn issue(&self, name: &str) -> Identity {
        let (key, issuer) =
            (KeyPair::generate().unwrap(), Issuer::new(params("root"), &self.root.key));
        Identity { certificate: params(name).signed_by(&key, &issuer).unwrap(), key }
    }

    fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        std::fs::write(self.home.path().join(name), content).unwrap();
        self.home.path().join(name)
    }

    fn key_store(&self) -> PathBuf {
        let Identity { certificate, key } = self.issue("server");
        self.file("keys.pem", key.serialize_pem() + &certificate.pem())
    }

    fn tls(&self) -> Tls {
        Tls::new(self.key_store())
            .with_trust_store(self.file("ca.pem", self.root.certificate.pem()))
    }

    /// Opens a session.
    fn connect(&self, server: &Server, identity: Option<&Identity>) -> io::Result<Client> {
        let mut roots = RootCertStore::empty();
        roots.add(self.root.certificate.der().clone()).unwrap();
        #[expect(deprecated, reason = "it is the provider that the server uses")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider);
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let builder = builder.with_root_certificates(roots);
        let config = match identity {
            Some(Identity { certificate, key }) => {
                let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
                builder.with_client_auth_cert(vec![certificate.der().clone()], key).unwrap()
            }
            None => builder.with_no_client_auth(),
        };
        let tls = ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap());
        let socket = TcpStream::connect(server.tls_addr().unwrap())?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let mut client = Client(StreamOwned::new(tls.unwrap(), socket));
        let greeting = [&28_i32.to_be_bytes()[..], &[0; 12], &40_000_i32.to_be_bytes(), &[0; 12]];
        client.0.write_all(&greeting.concat())?;
        client.frame().map(|_| client)
    }
}

struct Client(StreamOwned<ClientConnection, TcpStream>);

impl Client {
    fn frame(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.0.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        self.0.read_exact(&mut frame).map(|()| frame)
    }

    fn send(&mut self, requests: &[Request<'_>]) -> io::Result<()> {
        let mut bytes = Vec::new();
        requests.iter().for_each(|request| request.encode(1, &mut bytes));
        self.0.write_all(&bytes).and_then(|()| self.0.flush())
    }

    /// The reply's error code.
    fn call(&mut self, request: Request<'_>) -> io::Result<i32> {
        self.send(&[request])?;
        Ok(Fields(&self.frame()?[12..]).int())
    }

    fn server_certificate(&self) -> Vec<u8> {
        self.0.conn.peer_certificates().unwrap()[0].to_vec()
    }
}

fn serve(tls: Tls) -> Result<Server, zoolet::StartError> {
    Server::builder().in_memory().listen_tls(ANY_PORT, tls).start()
}

#[test]
fn a_certificate_is_an_x509_identity() -> TestResult {
    let authority = Authority::new();
    let server = serve(authority.tls().with_client_auth(ClientAuth::Want))?;
    let ann = Acl::new(Permission::ALL, AuthId::new("x509", r"O=Zoo\, Inc.,CN=ann"));
    server.connect()?.create("/ann", "", CreateMode::Persistent.with_acls(Acls::new([ann])))?;
    let (ann, bob) = (authority.issue("ann"), authority.issue("bob"));
    let auth = Request::Auth { scheme: "x509", credentials: b"" };
    for (who, errors) in [(Some(&ann), [0, 0]), (Some(&bob), [-102, 0]), (None, [-102, -115])] {
        let mut client = authority.connect(&server, who)?;
        assert_eq!([client.call(Request::get("/ann"))?, client.call(auth)?], errors);
    }
    Ok(())
}

#[test]
fn a_trusted_certificate_is_needed_by_default() -> TestResult {
    let authority = Authority::new();
    let server = serve(authority.tls())?;
    for stranger in [None, Some(Authority::new().issue("ann")), Some(self_signed("root"))] {
        assert!(authority.connect(&server, stranger.as_ref()).is_err());
    }
    let plain = four_letter_word(server.tls_addr().unwrap(), "srvr\n", PATIENCE);
    assert!(!plain.unwrap_or_default().contains("Mode"));
    assert_eq!(server.status().sessions, 0);
    // One that is in the trust store stands for itself.
    authority.connect(&server, Some(&authority.root))?;
    Ok(())
}

#[test]
fn large_pipelined_replies_reach_a_late_reader_whole() -> TestResult {
    let authority = Authority::new();
    let server = serve(authority.tls())?;
    let mut client = authority.connect(&server, Some(&authority.issue("ann")))?;
    let data = Vec::from_iter((0..900_000_u32).map(|it| (it % 251) as u8));
    assert_eq!(client.call(Request::create("/big", &data))?, 0);
    client.send(&[Request::get("/big"); 24])?;
    client.send(&[Request::Close])?;
    for _ in 0..24 {
        assert!(Fields(&client.frame()?[16..]).buffer() == data);
    }
    assert_eq!(client.frame()?.len(), 16);
    assert_eq!(client.0.read(&mut [0])?, 0);
    Ok(())
}

#[test]
fn certificates_are_renewed_without_a_restart() -> TestResult {
    let authority = Authority::new();
    let (server, ann) = (serve(authority.tls())?, authority.issue("ann"));
    let mut first = authority.connect(&server, Some(&ann))?;
    authority.file("keys.pem", "half written");
    let meanwhile = authority.connect(&server, Some(&ann))?;
    assert_eq!(meanwhile.server_certificate(), first.server_certificate());
    authority.key_store();
    let renewed = authority.connect(&server, Some(&ann))?;
    assert_ne!(renewed.server_certificate(), first.server_certificate());

    authority.file("ca.pem", self_signed("another").certificate.pem());
    assert!(authority.connect(&server, Some(&ann)).is_err());
    assert_eq!(first.call(Request::get("/"))?, 0);
    Ok(())
}

#[test]
fn a_store_that_cannot_be_used_stops_the_start_with_the_cause() {
    let authority = Authority::new();
    let (ann, bob) = (authority.issue("ann"), authority.issue("bob"));
    let mismatched = ann.certificate.pem() + &bob.key.serialize_pem();
    let mut der = ann.certificate.der().to_vec();
    let version = der.windows(5).position(|it| it == b"\xA0\x03\x02\x01\x02").unwrap() + 4;
    der[version] = 0;
    let (key, base64) = (ann.key.serialize_pem(), BASE64_STANDARD.encode(der));
    let first_version =
        format!("{key}-----BEGIN CERTIFICATE-----\n{base64}\n-----END CERTIFICATE-----\n");
    for (name, content, cause) in [
        ("v1.pem", first_version.as_bytes(), "not X.509 version 3"),
        ("old.jks", b"\xFE\xED\xFE\xED\0\0\0\x02", "keytool -importkeystore"),
        ("cut.p12", b"\x30\x82\x01", "password is wrong, or the file is damaged"),
        ("empty.pem", b"", "no certificate"),
        ("bare.pem", ann.certificate.pem().as_bytes(), "no private key"),
        ("mixed.pem", mismatched.as_bytes(), "KeyMismatch"),
    ] {
        let tls = Tls::new(TlsStore::new(authority.file(name, content)));
        assert_says(serve(tls.with_client_auth(ClientAuth::None)).unwrap_err(), &[name, cause]);
    }
    assert_says(serve(Tls::new(authority.key_store())).unwrap_err(), &["trust store"]);
    assert_says(serve(authority.tls().with_protocols(["TLSv1"])).unwrap_err(), &["TLSv1.2"]);
}

/// The public half of an RSA key, which is all that a certificate needs.
struct RsaKey(Vec<u8>);

impl RsaKey {
    fn with_bits(bits: u16) -> Self {
        let tagged = |tag: u8, content: &[u8]| match (content.len() as u16).to_be_bytes() {
            [0, length] => [&[tag, 0x81, length], content].concat(),
            [high, low] => [&[tag, 0x82, high, low], content].concat(),
        };
        let modulus = [vec![0], vec![0xFF; usize::from(bits / 8)]].concat();
        Self(tagged(0x30, &[&tagged(2, &modulus), &b"\x02\x03\x01\0\x01"[..]].concat()))
    }
}

impl rcgen::PublicKeyData for RsaKey {
    fn der_bytes(&self) -> &[u8] {
        &self.0
    }

    fn algorithm(&self) -> &'static rcgen::SignatureAlgorithm {
        &rcgen::PKCS_RSA_SHA256
    }
}

#[test]
fn an_rsa_key_of_an_unusable_size_is_named() -> TestResult {
    let authority = Authority::new();
    let issuer = Issuer::new(params("root"), &authority.root.key);
    // A usable size gets as far as the comparison with the private key, which is another's.
    for (bits, cause) in [(1024, "has 1024 bits"), (8192, "has 8192 bits"), (2048, "KeyMismatch")] {
        let certificate = params("server").signed_by(&RsaKey::with_bits(bits), &issuer)?;
        let content = certificate.pem() + &authority.root.key.serialize_pem();
        let tls = Tls::new(authority.file("rsa.pem", content)).with_client_auth(ClientAuth::None);
        assert_says(serve(tls).unwrap_err(), &["rsa.pem", cause]);
    }
    Ok(())
}

#[test]
fn the_admin_commands_list_secure_connections_apart() -> TestResult {
    let authority = Authority::new();
    let server =
        crate::listening().listen_tls(ANY_PORT, authority.tls()).admin(ANY_PORT).start()?;
    let secure = authority.connect(&server, Some(&authority.issue("ann")))?;
    let _plain = Connection::with_session(server.local_addr().unwrap())?;
    for command in ["cons", "stat"] {
        let (mut stream, mut answer) =
            (TcpStream::connect(server.admin_addr().unwrap())?, String::new());
        write!(stream, "GET /commands/{command} HTTP/1.1\r\n\r\n")?;
        stream.read_to_string(&mut answer)?;
        let answer: serde_json::Value = answer.split_once("\r\n\r\n").unwrap().1.parse()?;
        let lists = ["connections", "secure_connections"].map(|it| answer[it].as_array().unwrap());
        assert_eq!(lists.map(Vec::len), [1, 1]);
        assert_eq!(lists[1][0]["remote_socket_address"], secure.0.sock.local_addr()?.to_string());
    }
    Ok(())
}
