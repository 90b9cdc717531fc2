//! `zoolet status`.

use std::fmt::{self, Write};
use std::time::Duration;

use anyhow::{Context, ensure};
use indicatif::{BinaryBytes, HumanDuration};
use serde_json::Value;

use crate::output::Output;
use crate::serve::ADMIN_ADDRESS;

const PATIENCE: Duration = Duration::from_secs(10);

/// Show how a running server is doing
#[derive(clap::Args)]
pub(crate) struct Status {
    /// Its admin endpoint, not its client port
    #[arg(value_name = "HOST:PORT", default_value = ADMIN_ADDRESS)]
    address: String,
}

impl Status {
    pub(crate) fn run(self, output: &mut Output) -> anyhow::Result<()> {
        let address = self.address.trim().trim_start_matches("http://").trim_end_matches('/');
        let status = fetch(address).with_context(|| {
            format!("no status from {address:?}, which should be a zoolet's admin endpoint")
        })?;
        output.has_trouble = status["health"] != "ok" || status["is_ready"] != true;
        Ok(output.report(&status, describe(&status)?.trim_end())?)
    }
}

fn fetch(address: &str) -> anyhow::Result<Value> {
    let request = ureq::get(format!("http://{address}/api/status")).config();
    let request = request.timeout_global(Some(PATIENCE)).http_status_as_error(false);
    let mut response = request.proxy(None).max_redirects(0).build().call()?;
    let (code, body) = (response.status(), response.body_mut().read_to_string()?);
    let start = String::from_iter(body.trim().chars().take(200));
    let status = serde_json::from_str::<Value>(&body).unwrap_or_default();
    ensure!(status["health"].is_string(), "it answered {code}: {start:?}");
    Ok(status)
}

fn describe(status: &Value) -> Result<String, fmt::Error> {
    let text = |value: &Value| value.as_str().unwrap_or_default().escape_debug().to_string();
    let number = |value: &Value| value.as_f64().unwrap_or_default() as u64;
    let latency = |histogram: &Value, field| match number(&histogram["count"]) {
        0 => "-".into(),
        _ => format!("{:.0?}", Duration::from_micros(number(&histogram[field]))),
    };
    let list = |field| status[field].as_array().into_iter().flatten();
    let mut out = String::new();
    let uptime = HumanDuration(Duration::from_secs(number(&status["uptime_seconds"])));
    let (version, role) = (text(&status["version"]), text(&status["role"]));
    writeln!(out, "zoolet {version}, server {}, {role}, up {uptime}\n", status["id"])?;
    writeln!(out, "health       {}", text(&status["health"]))?;
    if status["fault"].is_string() {
        writeln!(out, "fault        {}", status["fault"])?;
    }
    writeln!(out, "ready        {}", if status["is_ready"] == true { "yes" } else { "no" })?;
    writeln!(out, "zxid         {:#x}", status["zxid"].as_i64().unwrap_or_default())?;
    for field in ["nodes", "ephemerals", "sessions", "connections", "watches"] {
        writeln!(out, "{field:<12} {}", status[field])?;
    }
    writeln!(out, "data         {}", BinaryBytes(number(&status["data_bytes"])))?;
    writeln!(out, "queued       {}", BinaryBytes(number(&status["queued_bytes"])))?;

    writeln!(out, "\nSTAGE                REQUESTS   QUEUED      P50      P99")?;
    let mut row = |name: &str, count: &Value, queued: &Value, times: &Value| {
        let (median, slow) = (latency(times, "p50_micros"), latency(times, "p99_micros"));
        writeln!(
            out,
            "{name:<16} {:>12} {:>8} {median:>8} {slow:>8}",
            number(count),
            number(queued)
        )
    };
    for stage in list("stages") {
        row(
            &text(&stage["name"]),
            &stage["requests"],
            &stage["queued_batches"],
            &stage["latency"],
        )?;
    }
    row("(fsync)", &status["fsync"]["count"], &Value::Null, &status["fsync"])?;

    if role != "standalone" {
        writeln!(out, "\nMEMBER  ROLE           LAG  ADDRESS")?;
        for member in list("members") {
            let role = match (member["is_leader"] == true, member["is_voter"] == true) {
                (true, _) => "leader",
                (false, true) => "voter",
                (false, false) => "observer",
            };
            let lag = member["lag"].as_u64().map_or("-".into(), |lag| lag.to_string());
            let (id, address) = (number(&member["id"]), text(&member["address"]));
            writeln!(out, "{id:<7} {role:<9} {lag:>8}  {address}")?;
        }
    }
    Ok(out)
}
