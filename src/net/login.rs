//! How far a connection has come in proving who it is.

use super::sasl::Challenge;
use crate::model::{AuthId, Error, Fault, Result};
use crate::processor::Engine;
use crate::session::Attachment;

#[derive(Default)]
pub(super) struct Login {
    /// That of the client's certificate, until there is an attachment to give it to.
    pub(super) subject: Option<String>,
    challenge: Option<Box<Challenge>>,
    /// Identities are never lost, so once is enough.
    is_admitted: bool,
}

fn grant(engine: &Engine, caller: &Attachment, who: AuthId) -> Result<()> {
    let settings = &engine.settings;
    settings.authenticator.grant(&mut caller.identities.write(), who, &settings.limits)
}

impl Login {
    pub(super) fn show_certificate(&mut self, engine: &Engine, caller: &Attachment) -> Result<()> {
        self.subject.take().map_or(Ok(()), |it| grant(engine, caller, AuthId::new("x509", it)))
    }

    /// Whether the caller has an identity that the server requires.
    #[inline]
    pub(super) fn is_admitted(&mut self, engine: &Engine, caller: &Attachment) -> bool {
        self.is_admitted =
            self.is_admitted || engine.settings.authenticator.admits(&caller.identities.read());
        self.is_admitted
    }

    /// The answer to a SASL token. A server without SASL users has none.
    pub(super) fn sasl(
        &mut self,
        engine: &Engine,
        caller: &Attachment,
        token: &[u8],
    ) -> Result<Option<Vec<u8>>> {
        let passwords = &engine.settings.authenticator.sasl_passwords;
        if passwords.is_empty() {
            return Ok(None);
        }
        let Some(challenge) = self.challenge.take() else {
            let mut random = [0; 30];
            engine
                .random
                .fill(&mut random)
                .map_err(|error| Error::ServerFailed(Fault::new(error)))?;
            return Ok(Some(self.challenge.insert(Challenge::new(random).into()).token().into()));
        };
        let (user, proof) = challenge
            .judge(token, passwords)
            .ok_or_else(|| Error::AuthFailed { scheme: "sasl".into() })?;
        grant(engine, caller, AuthId::new("sasl", user)).map(|()| Some(proof.into()))
    }
}
