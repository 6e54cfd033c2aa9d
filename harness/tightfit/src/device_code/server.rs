//! Answers the shims' questions about images, at a socket in the run's folder.

use std::collections::BTreeMap;
use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread;
use std::time::Duration;

use tightfit_model::ComputeCapability;
use tightfit_model::wire::Wire;
use tightfit_protocol::device_code::{OPENCL_MAGIC, PTX_MAGIC, at_socket, receive, send};

use crate::text::log::log;

/// How many bytes of images and their answers are remembered.
const MOST_KEPT: usize = 128 << 20;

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
            // A thread each, since a process may be frozen in the middle of its question. If one
            // cannot start, the stream closes, and the shim takes the image as unreadable.
            Ok((stream, _)) => {
                let cards = cards.to_vec();
                drop(thread::Builder::new().spawn(move || answer(stream, cards)));
            }
            Err(_) if running.strong_count() == 0 => return,
            // Out of descriptors, until some answers have gone.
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
        None => read_once((cards, question)),
    };
    send(&mut stream, &answer)
}

/// An image, after the architectures that it is read for.
type Question = (Vec<ComputeCapability>, Vec<u8>);

/// A run's controls and the runs of a search all load the same images.
fn read_once(question: Question) -> Vec<u8> {
    static READ: Mutex<(BTreeMap<Question, Vec<u8>>, usize)> = Mutex::new((BTreeMap::new(), 0));
    let lock = || READ.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(answer) = lock().0.get(&question) {
        return answer.clone();
    }
    let (cards, image) = &question;
    let mut code = super::read(image);
    match &mut code {
        Some(code) => {
            let kernels = code.entries.iter().map(|entry| entry.kernels.len()).max().unwrap_or(0);
            log!("read an image of {} bytes, with {kernels} kernels", image.len());
            for &card in cards {
                super::compiled::complete(code, image, card);
            }
        }
        None => log!("could not read an image of {} bytes", image.len()),
    }
    let (answer, (answers, kept)) = (code.to_bytes(), &mut *lock());
    if *kept + image.len() + answer.len() <= MOST_KEPT {
        *kept += image.len() + answer.len();
        answers.insert(question, answer.clone());
    }
    answer
}
