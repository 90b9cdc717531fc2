//! What the throughput rows leave out, each case at a small and a large size.
//!
//! The sides take turns by row, not by round: their crowds of sockets would not fit in one process.

mod catch_up;
mod in_process;
mod nodes;
mod sessions;
mod site;
mod tls;

use anyhow::{Context, Result};

use crate::Options;
use crate::report::print_header;
use in_process::Local;
use site::{Setup, Site};
pub(crate) use tls::provider as tls_provider;

#[derive(Clone, Copy)]
enum Figure {
    /// So many of these in a second.
    Rate(&'static str),
    Millis,
}

struct Case {
    name: &'static str,
    setup: Setup,
    sizes: [usize; 2],
    /// What a size counts.
    unit: &'static str,
    figure: Figure,
    measure: Measure,
    in_process: Option<in_process::Measure>,
}

impl Case {
    const fn and(self, in_process: in_process::Measure) -> Self {
        Self { in_process: Some(in_process), ..self }
    }
}

type Measure = fn(&mut Site<'_>, usize) -> Result<f64>;

const fn rate(
    name: &'static str,
    setup: Setup,
    (sizes, unit): ([usize; 2], &'static str),
    counted: &'static str,
    measure: Measure,
) -> Case {
    Case { name, setup, sizes, unit, figure: Figure::Rate(counted), measure, in_process: None }
}

const fn catch_up(name: &'static str, measure: Measure) -> Case {
    let (setup, sizes) = (Setup::Ensemble, [10_000, 1_000_000]);
    Case { name, setup, sizes, unit: "nodes", figure: Figure::Millis, measure, in_process: None }
}

/// Cases that share servers stand together, and those that leave much data behind come last.
static CASES: [Case; 16] = {
    use Setup::{Ensemble, Plain, Tls};
    let values = ([10_000, 1_000_000], "bytes");
    [
        rate("fan-out", Plain, ([50, 5000], "sessions"), "events", sessions::fan_out)
            .and(in_process::fan_out),
        rate("recursive-watch", Plain, ([10, 1000], "levels"), "events", sessions::recursive_watch)
            .and(in_process::recursive_watch),
        rate("sessions", Plain, ([1, 64], "at once"), "sessions", sessions::open_and_close)
            .and(in_process::open_and_close),
        rate("idle", Plain, ([100, 10_000], "idle"), "reads", sessions::beside_idle),
        rate("lock", Plain, ([2, 100], "contenders"), "hand-overs", sessions::lock),
        rate("digest-acl", Plain, ([1, 100], "entries"), "ops", nodes::digest_acl)
            .and(in_process::digest_acl),
        rate("quotas", Plain, ([10, 10_000], "quotas"), "writes", nodes::quotas)
            .and(in_process::quotas),
        rate("large-multi", Plain, ([50, 5000], "parts"), "parts", nodes::multis)
            .and(in_process::multis),
        rate("large-get", Plain, values, "reads", nodes::large_reads).and(in_process::large_reads),
        rate("large-set", Plain, values, "writes", nodes::large_writes)
            .and(in_process::large_writes),
        rate("sequential", Plain, ([1000, 1_000_000], "siblings"), "creates", nodes::sequential)
            .and(in_process::sequential),
        rate("tls-get", Tls, ([100, 100_000], "bytes"), "reads", tls::reads),
        rate("tls-sessions", Tls, ([1, 16], "at once"), "sessions", tls::open_and_close),
        rate("observer", Ensemble, ([1, 512], "in flight"), "writes", nodes::through_observer)
            .and(in_process::through_observer),
        catch_up("catch-up-log", catch_up::from_log),
        catch_up("catch-up-wiped", catch_up::from_snapshot),
    ]
};

pub(crate) fn case_names() -> impl Iterator<Item = &'static str> {
    CASES.iter().map(|case| case.name)
}

fn print_row(options: &Options, case: &Case, size: usize, sites: &mut [Site<'_>; 2]) -> Result<()> {
    let Case { name, unit, .. } = case;
    let mut figures = [0.0; 2];
    for (figure, site) in figures.iter_mut().zip(sites) {
        *figure = (case.measure)(site, size)
            .with_context(|| format!("`{name}` failed on {} at size {size}", site.product))?;
    }
    let [theirs, ours] = figures;
    let (figure, ratio) = match case.figure {
        Figure::Rate(counted) => (format!("{counted}/s"), ours / theirs),
        Figure::Millis => ("ms".into(), theirs / ours),
    };
    let local = case.in_process.map(|measure| measure(&Local::start(options)?, size)).transpose();
    let local = local.with_context(|| format!("`{name}` failed in process at size {size}"))?;
    let local = local.map_or(String::new(), |figure| format!("{figure:.0}"));
    println!(
        "| {name} | {size} {unit} | {figure} | {theirs:.0} | {ours:.0} | {ratio:.2}x | {local} |"
    );
    Ok(())
}

pub(crate) fn compare(options: &Options) -> Result<()> {
    raise_file_limit()?;
    let [reference, subject] = options.products();
    let (theirs, ours) = (reference.to_string(), subject.to_string());
    print_header(&["case", "size", "figure", &theirs, &ours, "ratio", "in process"]);
    let chosen = Vec::from_iter(CASES.iter().filter(|case| options.has_chosen(case.name)));
    for cases in chosen.chunk_by(|first, second| first.setup == second.setup) {
        let start = |product| Site::start(options, product, cases[0].setup);
        let mut sites = [start(reference)?, start(subject)?];
        let mut rows = Vec::from_iter(cases.iter().flat_map(|case| [(case, 0), (case, 1)]));
        // A tree only grows, so both ways of catching up go first on the small one.
        rows.sort_by_key(|&(case, step)| matches!(case.figure, Figure::Millis).then_some(step));
        for (case, step) in rows {
            print_row(options, case, case.sizes[step].div_ceil(options.shrink.get()), &mut sites)?;
        }
    }
    Ok(())
}

/// The usual soft limit of 1024 files is too low for the crowds.
fn raise_file_limit() -> Result<()> {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        let current = Some(maximum.unwrap_or(u64::MAX).min(1 << 16));
        setrlimit(Resource::Nofile, Rlimit { current, maximum })?;
    }
    Ok(())
}
