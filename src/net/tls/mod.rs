//! TLS settings, and the rustls configurations that follow their files.

mod channel;
mod store;
mod subject;
mod verifier;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::crypto::{CryptoProvider, ring};
use rustls::server::NoServerSessionStorage;
use rustls::{ClientConfig, ServerConfig};

pub(super) use channel::Channel;
pub use store::TlsStore;
use verifier::Verifier;

/// Why TLS settings cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message explains its fields")]
pub enum TlsError {
    /// A key store or trust store cannot be read, or lacks what it should hold.
    #[error("cannot use {path:?} for TLS: {cause}")]
    Store { path: PathBuf, cause: String },
    /// The settings do not fit together.
    #[error("cannot set up TLS: {0}")]
    Settings(String),
}

/// Whether whoever connects must show a certificate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClientAuth {
    /// None is asked for.
    None,
    /// One that is shown must be trusted, but none need be.
    Want,
    /// A trusted one must be shown.
    #[default]
    Need,
}

/// A server's certificate, and whom it trusts.
///
/// The files are looked at for each new connection, so a certificate is renewed by replacing its
/// file. While they cannot be used, the last that could stay in force.
///
/// ```
/// use zoolet::{ClientAuth, Tls, TlsStore};
///
/// let tls = Tls::new(TlsStore::new("server.p12").with_password("secret"))
///     .with_trust_store("authority.pem")
///     .with_client_auth(ClientAuth::Want);
/// assert!(!format!("{tls:?}").contains("secret"));
/// ```
#[derive(Clone)]
#[must_use]
pub struct Tls {
    settings: Settings,
    loaded: Arc<Mutex<Option<Loaded>>>,
}

#[derive(Clone, Debug)]
struct Settings {
    key_store: TlsStore,
    trust_store: Option<TlsStore>,
    client_auth: ClientAuth,
    checks_host_names: bool,
    protocols: Option<Vec<String>>,
    cipher_suites: Option<Vec<String>>,
}

/// The bytes of the key store and the trust store.
type Contents = (Vec<u8>, Option<Vec<u8>>);

struct Loaded {
    /// What was last tried, so that one change is parsed, and complained of, once.
    seen: Option<Contents>,
    configs: Configs,
}

#[derive(Clone)]
struct Configs {
    server: Arc<ServerConfig>,
    #[cfg_attr(not(feature = "cluster"), expect(dead_code, reason = "only members dial"))]
    client: Option<Arc<ClientConfig>>,
}

impl Tls {
    /// `key_store` holds the private key and its certificate chain.
    pub fn new(key_store: impl Into<TlsStore>) -> Self {
        let settings = Settings {
            key_store: key_store.into(),
            trust_store: None,
            client_auth: ClientAuth::default(),
            checks_host_names: true,
            protocols: None,
            cipher_suites: None,
        };
        Self { settings, loaded: Arc::default() }
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        Self { loaded: Arc::default(), ..self }
    }

    /// Trusts the certificates in this store, and those that they have signed.
    pub fn with_trust_store(self, store: impl Into<TlsStore>) -> Self {
        self.with(|it| it.trust_store = Some(store.into()))
    }

    /// Default [`ClientAuth::Need`]. All but `None` need a trust store.
    pub fn with_client_auth(self, client_auth: ClientAuth) -> Self {
        self.with(|it| it.client_auth = client_auth)
    }

    /// Whether a member that is dialled must have a certificate for its host name. Default true.
    pub fn with_host_name_check(self, check: bool) -> Self {
        self.with(|it| it.checks_host_names = check)
    }

    /// Allows only these of `TLSv1.2` and `TLSv1.3`. Other names have no effect.
    pub fn with_protocols(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|it| it.protocols = Some(names.into_iter().map(Into::into).collect()))
    }

    /// Allows only these cipher suites, by their IANA names. Those that rustls lacks are ignored.
    pub fn with_cipher_suites(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with(|it| it.cipher_suites = Some(names.into_iter().map(Into::into).collect()))
    }

    /// Reads the files, and says what is wrong with them, if they have never been usable.
    pub fn check(&self) -> Result<(), TlsError> {
        self.configs().map(drop)
    }

    pub(crate) fn asks_for_certificates(&self) -> bool {
        self.settings.client_auth != ClientAuth::None
    }

    /// For one accepted connection. Once it has succeeded it never fails.
    pub(crate) fn server_config(&self) -> Result<Arc<ServerConfig>, TlsError> {
        Ok(self.configs()?.server)
    }

    /// For one outgoing connection. Once it has succeeded it never fails.
    #[cfg(feature = "cluster")]
    pub(crate) fn client_config(&self) -> Result<Arc<ClientConfig>, TlsError> {
        let lacking = || TlsError::Settings("a trust store is needed to check members".into());
        self.configs()?.client.ok_or_else(lacking)
    }

    fn configs(&self) -> Result<Configs, TlsError> {
        let mut loaded = self.loaded.lock();
        let contents = self.settings.read();
        let seen = contents.as_ref().ok().cloned();
        let build = || self.settings.build(&contents?);
        let Some(loaded) = &mut *loaded else {
            return Ok(loaded.insert(Loaded { configs: build()?, seen }).configs.clone());
        };
        if loaded.seen != seen {
            loaded.seen = seen;
            match build() {
                Ok(configs) => {
                    tracing::info!("reloaded the TLS certificates");
                    loaded.configs = configs;
                }
                Err(error) => tracing::warn!(%error, "keeping the earlier TLS certificates"),
            }
        }
        Ok(loaded.configs.clone())
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Tls").field(&self.settings).finish()
    }
}

fn allows(names: &Option<Vec<String>>, name: &str) -> bool {
    names.as_ref().is_none_or(|names| names.iter().any(|it| it == name))
}

impl Settings {
    fn read(&self) -> Result<Contents, TlsError> {
        Ok((self.key_store.read()?, self.trust_store.as_ref().map(TlsStore::read).transpose()?))
    }

    fn provider(&self) -> Arc<CryptoProvider> {
        #[expect(deprecated, reason = "it lacks post-quantum key exchange, but needs no cmake")]
        let mut provider = ring::default_provider();
        provider.cipher_suites.retain(|suite| {
            let name = suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_");
            allows(&self.cipher_suites, &name)
        });
        Arc::new(provider)
    }

    fn build(&self, (keys, trusted): &Contents) -> Result<Configs, TlsError> {
        let provider = self.provider();
        let versions = [("TLSv1.3", &rustls::version::TLS13), ("TLSv1.2", &rustls::version::TLS12)];
        let versions = versions.into_iter().filter(|(name, _)| allows(&self.protocols, name));
        let versions = Vec::from_iter(versions.map(|(_, version)| version));
        let unusable = |error| {
            TlsError::Settings(format!(
                "{error}; allow TLSv1.2 or TLSv1.3, and a cipher suite with AES-GCM or ChaCha20"
            ))
        };
        let (chain, key) = self.key_store.identity(keys)?;
        let verifier = self
            .trust_store
            .as_ref()
            .zip(trusted.as_ref())
            .map(|(store, bytes)| {
                Verifier::new(store.certificates(bytes)?, self, &provider)
                    .map(Arc::new)
                    .map_err(|error| store.error(error))
            })
            .transpose()?;

        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&versions)
            .map_err(unusable)?;
        let server = match (self.client_auth, &verifier) {
            (ClientAuth::None, _) => server.with_no_client_auth(),
            (_, Some(verifier)) => server.with_client_cert_verifier(verifier.clone()),
            (_, None) => {
                let problem = "give a trust store for clients' certificates, or set client \
                               authentication to `none`";
                return Err(TlsError::Settings(problem.into()));
            }
        };
        let mut server = server
            .with_single_cert(chain.clone(), key.clone_key())
            .map_err(|error| self.key_store.error(error))?;
        // Connections are long-lived, and a resumed one would skip the check of its certificate.
        server.session_storage = Arc::new(NoServerSessionStorage {});
        server.send_tls13_tickets = 0;

        let client = verifier.map(|verifier| {
            ClientConfig::builder_with_provider(provider)
                .with_protocol_versions(&versions)
                .map_err(unusable)?
                .dangerous()
                .with_custom_certificate_verifier(verifier)
                .with_client_auth_cert(chain, key)
                .map_err(|error| self.key_store.error(error))
        });
        Ok(Configs { server: Arc::new(server), client: client.transpose()?.map(Arc::new) })
    }
}
