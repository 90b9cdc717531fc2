//! One HTTP request and its response.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};

use ureq_proto::http::{Request, Response, header};
use ureq_proto::server::state::ProvideResponse;
use ureq_proto::server::{RecvRequestResult, Reply, SendResponseResult};

use super::routes::{Answer, Site};

const HEAD_BYTES: usize = 64 << 10;
const UNREADABLE: &[u8] = b"HTTP/1.1 400 Bad Request\r\n\
    content-type: text/plain\r\nconnection: close\r\n\r\n\
    Send an HTTP/1 request of at most 64 KiB, with no body.\n";
/// Only the page's own files run, so markup that did get into it could do nothing.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    connect-src 'self'; img-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'";

pub(super) fn serve(mut stream: &TcpStream, site: &Site) {
    let sent = receive(stream).and_then(|received| match received {
        Some((request, reply)) => send(stream, reply, &site.answer(&request)),
        None => stream.write_all(UNREADABLE),
    });
    // Closing with input unread would reset the connection, and could lose the response.
    let closed = sent
        .and_then(|()| stream.shutdown(Shutdown::Write))
        .and_then(|()| io::copy(&mut stream.take(1 << 20), &mut io::sink()));
    if let Err(error) = closed {
        tracing::debug!(%error, "an admin connection was lost");
    }
}

/// `None` if it is not a request that this endpoint can read.
fn receive(mut stream: &TcpStream) -> io::Result<Option<(Request<()>, Reply<ProvideResponse>)>> {
    let mut reply = Reply::new().map_err(io::Error::other)?;
    let (mut head, mut filled) = (vec![0; HEAD_BYTES], 0);
    while filled < head.len() {
        match stream.read(&mut head[filled..])? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => filled += count,
        }
        let Ok((_, request)) = reply.try_request(&head[..filled]) else { break };
        let Some(request) = request else { continue };
        let Some(RecvRequestResult::ProvideResponse(reply)) = reply.proceed() else { break };
        return Ok(Some((request, reply)));
    }
    Ok(None)
}

fn send(mut stream: &TcpStream, reply: Reply<ProvideResponse>, answer: &Answer) -> io::Result<()> {
    let response = Response::builder()
        .status(answer.status)
        .header(header::CONTENT_TYPE, answer.content_type)
        .header(header::CONTENT_LENGTH, answer.body.len())
        .header(header::ALLOW, "GET, HEAD")
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::CONNECTION, "close")
        .header(header::CONTENT_SECURITY_POLICY, CONTENT_POLICY)
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .body(())
        .map_err(io::Error::other)?;
    let (mut reply, mut head) = (reply.provide(response).map_err(io::Error::other)?, [0; 1024]);
    while !reply.is_finished() {
        let length = reply.write(&mut head).map_err(io::Error::other)?;
        stream.write_all(&head[..length])?;
    }
    match reply.proceed() {
        SendResponseResult::SendBody(_) => stream.write_all(answer.body.as_bytes()),
        SendResponseResult::Cleanup(_) => Ok(()),
    }
}
