//! What a text says about the whole machine, which applies to each of its cards.

use tightfit_model::{Bytes, CudaVersion};

use super::card::ListedCard;
use crate::target::spec::VendorName;

/// Rusticl keeps a buffer's size in 32 bits: <https://github.com/xmrig/xmrig/issues/3335>.
const MESA_LARGEST_BUFFER: Bytes = Bytes(i32::MAX as u64);

#[derive(Debug, Default)]
pub struct MachineFacts {
    /// The branch, such as 535, of each driver that the text names, in order.
    pub drivers: Vec<u32>,
    pub cuda_version: Option<CudaVersion>,
    pub process_limit: Option<Bytes>,
    /// The size that HAMi, a GPU-sharing layer, shows a container in place of the card's.
    pub cap: Option<Bytes>,
    /// How many pods Kubernetes lets share a card.
    pub replicas: Option<u64>,
    pub exclusive: bool,
    pub mps: bool,
    pub hami: bool,
    pub no_peers: bool,
    pub mesa: bool,
    pub windows: bool,
}

impl MachineFacts {
    /// Fills in what the card's own listing did not say.
    pub fn apply_to(&self, card: &mut ListedCard) {
        let first = self.drivers.first().copied();
        if let (None, Some(first)) = (card.driver, first)
            && self.drivers.iter().any(|&other| other != first)
        {
            card.assumed
                .push(format!("the driver is {first}, the first of those that the text names"));
        }
        card.driver = card.driver.or(first);
        let stated = self.cuda_version.filter(|_| card.driver == first);
        card.cuda_version = stated.or(card.driver.and_then(CudaVersion::of_driver));
        card.windows |= self.windows && !card.linux;
        card.no_peers = self.no_peers;
        card.cap = self.cap.or(card.total.filter(|_| self.hami));

        // Kubernetes gives each client of MPS an equal share.
        let share = card.total.zip(self.replicas.filter(|&count| self.mps && count > 1));
        let share = share.map(|(total, count)| Bytes(total.0 / count).round_down(Bytes::mib(1)));
        card.process_limit = self.process_limit.or(share);
        // MPS usually runs in exclusive mode, but its clients still share the card.
        let is_shared = self.mps || card.process_limit.is_some();
        card.exclusive = Some(card.exclusive.unwrap_or(self.exclusive) && !is_shared);

        let may_use_mesa = matches!(card.vendor, Some(VendorName::Amd | VendorName::Intel));
        if self.mesa && may_use_mesa && card.largest_buffer.is_none() {
            card.largest_buffer = Some(MESA_LARGEST_BUFFER);
            card.assumed.push("OpenCL is Mesa's, which allows no buffer of 2 GiB".into());
        }
    }
}
