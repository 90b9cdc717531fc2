//! The cases with mutual TLS.

use std::fs;
use std::io::{self, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tempfile::TempDir;

use super::sessions::close;
use super::site::{Site, VALUE};
use crate::clients::{close_all, start_session, steps_per_second, success};
use crate::support::process::unused_address;
use crate::support::wire::{Connection, Request};

const READERS: usize = 4;
const BATCH: usize = 64;

type Secure = Connection<StreamOwned<ClientConnection, Buffered>>;

/// rustls reads 4 KiB at a time, which would make this client slower than either server.
struct Buffered(BufReader<TcpStream>);

impl Read for Buffered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Buffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn write_vectored(&mut self, slices: &[io::IoSlice<'_>]) -> io::Result<usize> {
        self.0.get_mut().write_vectored(slices)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.get_mut().flush()
    }
}

#[expect(deprecated, reason = "it is the provider that the server uses")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// A port for TLS, with one P-256 certificate that serves as server, client and authority.
pub(super) struct SecurePort {
    address: SocketAddr,
    settings: [(&'static str, String); 5],
    client: Arc<ClientConfig>,
    _stores: TempDir,
}

impl SecurePort {
    pub(super) fn new() -> Result<Self> {
        let identity = rcgen::generate_simple_self_signed(["localhost".into()])?;
        let (certificate, key) = (identity.cert, identity.signing_key);
        let (address, stores) = (unused_address(), TempDir::new()?);
        let store = |name, content: String| {
            let path = stores.path().join(name);
            fs::write(&path, content).map(|()| path.display().to_string())
        };
        let settings = [
            ("secureClientPort", address.port().to_string()),
            ("secureClientPortAddress", address.ip().to_string()),
            ("serverCnxnFactory", "org.apache.zookeeper.server.NettyServerCnxnFactory".into()),
            ("ssl.keyStore.location", store("keys.pem", key.serialize_pem() + &certificate.pem())?),
            ("ssl.trustStore.location", store("trusted.pem", certificate.pem())?),
        ];

        let mut roots = RootCertStore::empty();
        roots.add(certificate.der().clone())?;
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let mut client = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_client_auth_cert(vec![certificate.der().clone()], key)?;
        client.resumption = Resumption::disabled();
        Ok(Self { address, settings, client: Arc::new(client), _stores: stores })
    }

    pub(super) fn settings(&self) -> impl Iterator<Item = (&str, &str)> {
        self.settings.iter().map(|(key, value)| (*key, value.as_str()))
    }
}

fn connect(site: &Site<'_>) -> Result<Secure> {
    let port = site.secure_port.as_ref().context("the server has no port for TLS")?;
    let tls = ClientConnection::new(port.client.clone(), "localhost".try_into()?)?;
    let socket = Connection::open(port.address)?.into_socket();
    let socket = Buffered(BufReader::with_capacity(128 << 10, socket));
    start_session(Connection::over(StreamOwned::new(tls, socket)))
}

fn read_round(site: &Site<'_>, path: &str, value: &[u8], length: Duration) -> Result<f64> {
    let mut readers = (0..READERS).map(|_| connect(site)).collect::<Result<Vec<_>>>()?;
    let batches = steps_per_second(&mut readers, length, |reader| {
        reader.send(&[Request::get(path); BATCH])?;
        for _ in 0..BATCH {
            ensure!(success(reader)?.data() == value, "a read gave other data");
        }
        Ok(())
    })?;
    readers.into_iter().try_for_each(close)?;
    Ok(batches * BATCH as f64)
}

fn session_round(site: &Site<'_>, clients: usize, length: Duration) -> Result<f64> {
    steps_per_second(&mut vec![(); clients], length, |()| close(connect(site)?))
}

pub(super) fn warm_up(site: &mut Site<'_>, length: Duration) -> Result<()> {
    let (path, creator) = site.new_node(VALUE)?;
    session_round(site, READERS, length / 2)?;
    read_round(site, &path, VALUE, length / 2)?;
    close_all([creator])
}

/// Pipelined reads of one value.
pub(super) fn reads(site: &mut Site<'_>, bytes: usize) -> Result<f64> {
    let value = vec![b'v'; bytes];
    let (path, creator) = site.new_node(&value)?;
    close_all([creator])?;
    site.median(|length| read_round(site, &path, &value, length))
}

/// Each session comes with a full handshake.
pub(super) fn open_and_close(site: &mut Site<'_>, clients: usize) -> Result<f64> {
    site.median(|length| session_round(site, clients, length))
}
