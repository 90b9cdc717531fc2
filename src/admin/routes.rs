//! Which answer a request gets.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::Arc;

use serde_json::{Value, json};
use ureq_proto::http::uri::Authority;
use ureq_proto::http::{Method, Request, StatusCode, header};

use super::{api, commands, metrics, summary};
use crate::model::{Error, Result};
use crate::server::{Gauges, Health};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/format.js", SCRIPT, include_str!("page/format.js")),
    ("/main.js", SCRIPT, include_str!("page/main.js")),
    ("/overview.js", SCRIPT, include_str!("page/overview.js")),
    ("/plot.js", SCRIPT, include_str!("page/plot.js")),
    ("/sessions.js", SCRIPT, include_str!("page/sessions.js")),
    ("/tree.js", SCRIPT, include_str!("page/tree.js")),
];

pub(super) struct Site {
    pub(super) gauges: Arc<Gauges>,
    pub(super) hosts: Vec<String>,
}

pub(super) struct Answer {
    pub(super) status: StatusCode,
    pub(super) content_type: &'static str,
    pub(super) body: Cow<'static, str>,
}

impl Answer {
    fn ok(content_type: &'static str, body: impl Into<Cow<'static, str>>) -> Self {
        Self { status: StatusCode::OK, content_type, body: body.into() }
    }

    fn text(status: StatusCode, text: impl std::fmt::Display) -> Self {
        Self { status, ..Self::ok("text/plain; charset=utf-8", format!("{text}\n")) }
    }

    pub(super) fn json(status: StatusCode, value: &Value) -> Self {
        Self { status, ..Self::ok("application/json", format!("{value:#}\n")) }
    }

    fn from_api(result: Result<Value>) -> Self {
        let error = match result {
            Ok(value) => return Self::json(StatusCode::OK, &value),
            Err(error) => error,
        };
        let status = match error {
            Error::NoNode { .. } => StatusCode::NOT_FOUND,
            Error::NoAuth { .. } | Error::AuthRequired => StatusCode::FORBIDDEN,
            Error::BadArguments { .. } => StatusCode::BAD_REQUEST,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        let message = match error {
            Error::ConnectionLoss => "this server is not serving reads now".into(),
            other => other.to_string(),
        };
        Self::json(status, &json!({ "error": message }))
    }

    fn from_probe(obstacle: Option<String>) -> Self {
        match obstacle {
            None => Self::text(StatusCode::OK, "ok"),
            Some(obstacle) => Self::text(StatusCode::SERVICE_UNAVAILABLE, obstacle),
        }
    }
}

impl Site {
    pub(super) fn answer(&self, request: &Request<()>) -> Answer {
        if !self.is_addressed_by(request) {
            let remedy = "This Host is not allowed. Use an IP address or localhost, or list the \
                name in `admin.allowedHosts` (`ServerBuilder::admin_hosts`).";
            return Answer::text(StatusCode::FORBIDDEN, remedy);
        }
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return Answer::text(StatusCode::METHOD_NOT_ALLOWED, "This endpoint is read-only.");
        }
        let (gauges, path) = (&*self.gauges, request.uri().path());
        let parameter = |wanted: &str| {
            form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes())
                .find_map(|(name, value)| (name == wanted).then_some(value))
                .unwrap_or_default()
        };
        if let Some(&(_, content_type, body)) = FILES.iter().find(|(name, ..)| *name == path) {
            return Answer::ok(content_type, body);
        }
        match path.trim_end_matches('/') {
            "/live" => Answer::from_probe(match gauges.health() {
                Health::Failed(fault) => Some(format!("failed: {fault}")),
                _ => None,
            }),
            "/ready" => Answer::from_probe(summary::why_unready(
                &gauges.health(),
                gauges.chain.engine.role.load(),
            )),
            "/metrics" => match metrics::encode(self.gauges.clone()) {
                Ok(text) => Answer::ok(metrics::CONTENT_TYPE, text),
                Err(error) => Answer::text(StatusCode::INTERNAL_SERVER_ERROR, error),
            },
            "/api/status" => Answer::from_api(Ok(api::status(gauges))),
            "/api/node" => {
                Answer::from_api(api::node(gauges, &parameter("path"), &parameter("after")))
            }
            "/api/sessions" => Answer::from_api(api::sessions(gauges, &parameter("after"))),
            "/commands" => commands::list(),
            other => match other.strip_prefix("/commands/") {
                Some(name) => commands::run(gauges, name),
                None => Answer::text(StatusCode::NOT_FOUND, "There is nothing here. Try /."),
            },
        }
    }

    fn is_addressed_by(&self, request: &Request<()>) -> bool {
        // A browser always names a host. Some health checkers do not.
        request.headers().get_all(header::HOST).iter().all(|host| {
            Authority::try_from(host.as_bytes()).is_ok_and(|host| self.is_named(host.host()))
        })
    }

    fn is_named(&self, host: &str) -> bool {
        let is_host = |name: &str| {
            name.trim_end_matches('.').eq_ignore_ascii_case(host.trim_end_matches('.'))
        };
        host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || is_host("localhost")
            || self.hosts.iter().any(|name| name == "*" || is_host(name))
    }
}
