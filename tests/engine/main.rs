//! The engine through its in-process API.
#![cfg(feature = "testing")]

mod chain;
mod invariants;
mod model;
mod nodes;
mod security;
mod watches;

use zoolet::Fault;
use zoolet::processor::{Request, RequestProcessor};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// A processor made of a closure.
struct Hook<F>(F);

impl<F: FnMut(&mut Vec<Request>) -> Result<(), Fault> + Send + 'static> RequestProcessor
    for Hook<F>
{
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        self.0(batch)
    }
}

fn hook(mut process: impl FnMut(&mut Vec<Request>) + Send + 'static) -> impl RequestProcessor {
    Hook(move |batch: &mut Vec<Request>| {
        process(batch);
        Ok(())
    })
}

mod gate {
    use std::sync::{Arc, Mutex};
    use std::task::Waker;

    use zoolet::Fault;
    use zoolet::processor::{Context, Request, RequestProcessor};

    /// Keeps batches from a built-in processor, and lets requests through as a test says.
    #[derive(Clone, Default)]
    pub(crate) struct Gate(Arc<Mutex<(Option<usize>, Option<Waker>)>>);

    impl Gate {
        pub(crate) fn close(&self) {
            self.0.lock().unwrap().0 = Some(0);
        }

        /// `None` opens it.
        pub(crate) fn admit(&self, requests: Option<usize>) {
            let mut state = self.0.lock().unwrap();
            state.0 = requests;
            let waker = state.1.clone().unwrap();
            drop(state);
            waker.wake();
        }

        pub(crate) fn before<P: RequestProcessor>(
            &self,
            inner: P,
        ) -> impl RequestProcessor + use<P> {
            Gated { gate: self.clone(), inner, held: Vec::new() }
        }
    }

    struct Gated<P> {
        gate: Gate,
        inner: P,
        held: Vec<Request>,
    }

    impl<P: RequestProcessor> RequestProcessor for Gated<P> {
        fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
            self.held.append(batch);
            let allowed = &mut self.gate.0.lock().unwrap().0;
            batch.extend(self.held.drain(..allowed.unwrap_or(usize::MAX).min(self.held.len())));
            *allowed = allowed.map(|allowed| allowed - batch.len());
            self.inner.process(batch)
        }

        fn start(&mut self, context: &Context) {
            self.gate.0.lock().unwrap().1 = Some(context.waker().clone());
            self.inner.start(context);
        }

        fn shutdown(&mut self) {
            self.inner.shutdown();
        }
    }

    /// A server whose writes are prepared at once, and logged and applied when the gate says.
    pub(crate) fn gated_server() -> (zoolet::testing::TestServer, Gate) {
        let gate = Gate::default();
        let shared = gate.clone();
        let configure = move |builder: zoolet::ServerBuilder| {
            let gate = shared.clone();
            builder.wrap_sync(move |sync| gate.before(sync))
        };
        (zoolet::testing::TestServer::builder().configure(configure).start().unwrap(), gate)
    }
}
