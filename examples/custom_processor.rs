//! A front hook that refuses bad values, and a commit hook that reports every change.

use zoolet::processor::{Change, Operation, Request, RequestProcessor, Stage};
use zoolet::{CreateMode, Error, Fault, Server};

/// Lets only numbers be stored below `/ports`.
struct PortsAreNumbers;

fn bad_port(operation: &Operation) -> Option<Error> {
    let (Operation::Create { path, data, .. } | Operation::SetData { path, data, .. }) = operation
    else {
        return None;
    };
    let is_port = str::from_utf8(data).is_ok_and(|text| text.parse::<u16>().is_ok());
    (path.starts_with("/ports/") && !is_port)
        .then(|| Error::BadArguments { path: path.to_string(), reason: "not a port".into() })
}

impl RequestProcessor for PortsAreNumbers {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        for request in batch {
            // `parts` looks inside a multi.
            if let Some(error) = request.operation().parts().iter().find_map(bad_port) {
                request.answer(Err(error));
            }
        }
        Ok(())
    }
}

struct PrintChanges;

impl RequestProcessor for PrintChanges {
    fn process(&mut self, batch: &mut Vec<Request>) -> Result<(), Fault> {
        for txn in batch.iter().filter_map(Request::txn) {
            for change in txn.change.parts() {
                if let Change::Create { path, data, .. } | Change::SetData { path, data } = change {
                    println!("zxid {}: {path} = {data:?}", txn.zxid);
                }
            }
        }
        Ok(())
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = Server::builder()
        .in_memory()
        .front_hook(PortsAreNumbers)
        // Printing can block, so it gets a thread of its own.
        .commit_hook(Stage::threaded(PrintChanges))
        .start()?;
    let zk = server.connect()?;
    zk.mkdir("/ports", CreateMode::Persistent)?;
    zk.create("/ports/web", "8080", CreateMode::Persistent)?;
    if let Err(error) = zk.set_data("/ports/web", "eighty", None) {
        println!("refused: {error}");
    }
    Ok(())
}
