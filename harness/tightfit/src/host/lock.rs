//! Machine-wide locks: one for each host card in use, and one for each `exclusive` name.
//!
//! A lock is a bound abstract socket. It leaves no file, works between users, and ends with its
//! process.

use std::collections::BTreeSet;
use std::env;
use std::io::ErrorKind;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use anyhow::{Context, Result, ensure};

use super::interrupt::{WaitResult, wait_until};

/// Lists the locks that enclosing runs hold. A nested run must not wait for those.
pub const HELD_VARIABLE: &str = "TIGHTFIT_LOCKS";

pub struct Locks {
    pub names: Vec<String>,
    _sockets: Vec<UnixDatagram>,
}

/// Waits for each lock, in an order that all runs share.
pub fn acquire(names: &[String], card_count: usize) -> Result<Locks> {
    let names = names.iter().map(|name| format!("name {}", name.trim().to_lowercase()));
    take(names.chain(cards(card_count)).collect())
}

/// Locks the first card, for work on it outside a run.
pub fn first_card() -> Result<Locks> {
    take(cards(1))
}

fn cards(count: usize) -> BTreeSet<String> {
    let visible = env::var("CUDA_VISIBLE_DEVICES").unwrap_or_default();
    let mut cards: Vec<_> = visible.split(',').map(str::trim).map(str::to_owned).collect();
    cards.retain(|card| !card.is_empty());
    cards.extend((cards.len()..count).map(|position| position.to_string()));
    cards.iter().take(count).map(|card| format!("card {card}")).collect()
}

fn take(wanted: BTreeSet<String>) -> Result<Locks> {
    let held = env::var(HELD_VARIABLE).unwrap_or_default();
    let mut locks = Locks { names: Vec::new(), _sockets: Vec::new() };
    for name in wanted {
        let key = format!("tightfit-{:08x}", crc32fast::hash(name.as_bytes()));
        if held.contains(&key) {
            continue;
        }
        let address = SocketAddr::from_abstract_name(&key)?;
        let mut bound = Err(ErrorKind::AddrInUse.into());
        let waited = wait_until(None, || {
            bound = UnixDatagram::bind_addr(&address);
            !matches!(&bound, Err(error) if error.kind() == ErrorKind::AddrInUse)
        });
        ensure!(waited == WaitResult::Done, "interrupted while waiting for the lock on {name}");
        locks._sockets.push(bound.with_context(|| format!("cannot lock {name}"))?);
        locks.names.push(key);
    }
    Ok(locks)
}
