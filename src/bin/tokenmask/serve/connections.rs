//! Accepts connections until a signal comes, and then lets them end.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio_io_timeout::TimeoutStream;

use crate::report::{INTERRUPTED, note};

/// Each may hold a body, or a response that is not read. Further ones wait in the system's backlog.
const MAX_CONNECTIONS: usize = 1000;

/// Accepting fails while the process is out of file descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Serves in the background of the current runtime. `timeout` is how long a client may take to send a
/// request's head, and may leave a response unread.
pub fn start(listener: std::net::TcpListener, router: Router, timeout: Duration) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let (listener, mut signals) = (TcpListener::from_std(listener)?, Signals::new()?);
    tokio::spawn(async move {
        let (stop, stopping) = watch::channel(false);
        tokio::select! {
            () = accept(listener, router, timeout, stopping) => {}
            () = signals.next() => {}
        }
        note("stopping when the running requests have ended; a second signal stops at once");
        stop.send_replace(true);
        signals.next().await;
        // An ordinary exit would destroy llama.cpp's globals while the main thread decodes.
        signal_hook::low_level::exit(INTERRUPTED.into());
    });
    Ok(())
}

async fn accept(
    listener: TcpListener,
    router: Router,
    timeout: Duration,
    stopping: watch::Receiver<bool>,
) {
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(place) = Arc::clone(&room).acquire_owned().await {
        let Ok((socket, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let served = serve(socket, router.clone(), timeout, stopping.clone());
        tokio::spawn(async move {
            served.await;
            drop(place);
        });
    }
}

/// An error of the connection concerns only its client.
async fn serve(
    socket: TcpStream,
    router: Router,
    timeout: Duration,
    mut stopping: watch::Receiver<bool>,
) {
    // A streamed token must not wait for the next one.
    let _ = socket.set_nodelay(true);
    let mut socket = TimeoutStream::new(socket);
    socket.set_write_timeout(Some(timeout));
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(timeout);
    let (socket, service) = (TokioIo::new(Box::pin(socket)), TowerToHyperService::new(router));
    let mut connection = pin!(builder.serve_connection(socket, service));
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = stopping.wait_for(|&is_stopping| is_stopping) => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}

/// Ctrl-C and SIGTERM.
#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    fn new() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    async fn next(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

/// Ctrl-C.
#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
