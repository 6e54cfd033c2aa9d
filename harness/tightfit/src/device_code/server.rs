//! Answers the shims' questions about images, at a socket in the run's folder.

use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use tightfit_model::ComputeCapability;
use tightfit_model::module_code::ModuleCode;
use tightfit_model::wire::Wire;
use tightfit_protocol::device_code::{OPENCL_MAGIC, PTX_MAGIC, at_socket, receive, send};

use super::cache::OnceCache;
use crate::text::log::log;

/// Serves until it is dropped. Its thread sleeps in `accept`, and nothing waits for it to end.
pub struct Server {
    /// The listening socket again, as the type that has `shutdown`.
    socket: UnixStream,
    running: Option<Arc<()>>,
}

impl Server {
    /// `cards` are the architectures for which PTX is to be compiled.
    pub fn start(folder: &Path, cards: Vec<ComputeCapability>) -> io::Result<Self> {
        let listener = at_socket(folder, UnixListener::bind_addr)?;
        let socket = OwnedFd::from(listener.try_clone()?).into();
        let running = Arc::new(());
        let watched = Arc::downgrade(&running);
        thread::Builder::new().spawn(move || accept(&listener, &watched, &cards))?;
        Ok(Self { socket, running: Some(running) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.running = None;
        // This makes the sleeping `accept` fail.
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

fn accept(listener: &UnixListener, running: &Weak<()>, cards: &[ComputeCapability]) {
    loop {
        match listener.accept() {
            // One thread for each connection, because a process may be frozen in mid-question. If
            // the thread cannot start, the stream closes, and the shim treats the image as
            // unreadable.
            Ok((stream, _)) => {
                let cards = cards.to_vec();
                drop(thread::Builder::new().spawn(move || answer(stream, cards)));
            }
            Err(_) if running.strong_count() == 0 => return,
            // Probably out of file descriptors. Wait for some connections to close.
            Err(_) => thread::sleep(Duration::from_millis(10)),
        }
    }
}

fn answer(mut stream: UnixStream, cards: Vec<ComputeCapability>) -> io::Result<()> {
    let question = receive(&mut stream)?;
    if let Some(mut image) = question.strip_prefix(&PTX_MAGIC) {
        let ptx = Wire::take(&mut image).and_then(|device| super::text::best(image, device));
        return send(&mut stream, &ptx.to_bytes());
    }
    let answer = match question.strip_prefix(&OPENCL_MAGIC) {
        Some(build) => super::opencl::compile(build).to_bytes(),
        None => read_once(&cards, &question),
    };
    send(&mut stream, &answer)
}

/// An image's size, and a checksum of each part of it.
type Digest = (usize, Vec<u32>);

/// Caches the answers, because a run's processes, its controls and the runs of a search all load
/// the same images. NCCL's images take seconds to read, and all its ranks ask at once.
fn read_once(cards: &[ComputeCapability], image: &[u8]) -> Vec<u8> {
    static READ: OnceCache<Digest, Option<ModuleCode>> = OnceCache::new();
    static ANSWERS: OnceCache<(Vec<ComputeCapability>, Digest), Vec<u8>> = OnceCache::new();
    let digest: Digest = (image.len(), image.chunks(4096).map(crc32fast::hash).collect());
    ANSWERS.get((cards.to_vec(), digest.clone()), || {
        let mut code = READ.get(digest, || read(image));
        if let Some(code) = &mut code {
            for &card in cards {
                super::compiled::complete(code, image, card);
            }
        }
        code.to_bytes()
    })
}

fn read(image: &[u8]) -> Option<ModuleCode> {
    let code = super::read(image);
    match &code {
        Some(code) => {
            let kernels = code.entries.iter().map(|entry| entry.kernels.len()).max().unwrap_or(0);
            log!("read an image of {} bytes, with {kernels} kernels", image.len());
        }
        None => log!("could not read an image of {} bytes", image.len()),
    }
    code
}
