//! How much of a card other programs held, from a listing's used or free memory.

use tightfit_model::layout::DEFAULT_FRAME;
use tightfit_model::{Bytes, Device};

use super::DeviceDraft;
use crate::commands::new::card::ListedCard;
use crate::commands::new::choose::ChosenGpu;
use crate::commands::new::text::whole_mib;
use crate::text::size::Size;

/// Memory that other programs held on a card.
pub struct HeldMemory {
    pub size: Bytes,
    /// If false, some of the memory may have been the failing program's own.
    pub is_sure: bool,
    pub advice: String,
}

/// The used memory, less whatever the failing program is known to have held itself.
pub(super) fn in_use(choice: &ChosenGpu, device: &Device) -> Option<HeldMemory> {
    let (card, used) = (choice.card, choice.used().filter(|&used| used > Bytes::ZERO)?);
    let context = device.driver_use + device.context + device.stacks(DEFAULT_FRAME);
    let (own, advice) = match (card.own, card.computing) {
        (Some(own), _) if choice.slice.is_none() => (
            if card.own_lacks_context { own + context } else { own },
            "Memory in use besides the program's own and its context. Uncomment this if other programs held it.".into(),
        ),
        (_, computing) if computing > Bytes::ZERO && choice.slice.is_none() => (
            computing,
            format!(
                "Memory in use besides {computing} held by compute processes. Add the share of any that is not your job."
            ),
        ),
        _ => (
            Bytes::ZERO,
            "Memory in use, perhaps by your job itself. Uncomment this if other programs held it.".into(),
        ),
    };
    Some(HeldMemory { size: whole_mib(used - own), is_sure: false, advice })
}

impl DeviceDraft {
    /// Adjusts the scenario so that a new context finds as much memory free as the program's did.
    pub(super) fn match_free_memory(&mut self, card: &ListedCard, device: &Device, free: Bytes) {
        let usual = device.free(device.context + device.stacks(DEFAULT_FRAME));
        if free <= usual {
            let advice =
                "Memory that was already in use when the program started, besides its own context."
                    .into();
            let held = HeldMemory { size: whole_mib(usual - free), is_sure: true, advice };
            self.held = Some(held).filter(|held| held.size > Bytes::ZERO);
        } else if card.memory.is_some() {
            self.device.driver_use = Some(Size(device.driver_use - (free - usual)));
            self.device.context = Some(Size(device.context - (free - usual - device.driver_use)));
        } else {
            let memory = whole_mib(device.memory + (free - usual));
            self.set_sizes(None, memory);
            self.device.memory_margin = Some([Bytes::mib(32), Bytes::gib(1)].map(Size));
            self.assumed.retain(|it| it.figure != Some("memory"));
            let usual = device.memory;
            self.guess(
                "memory",
                format!(
                    "{free} was free, so the card has at least {memory}, and not the usual {usual}"
                ),
            );
        }
    }
}
