//! The sizes of a whole card: its total, and how much of that the driver reserves.

use tightfit_model::Bytes;

use super::DeviceDraft;
use crate::commands::new::card::ListedCard;
use crate::commands::new::identify::CatalogueMatch;
use crate::target::catalogue::driver::{self, Firmware};
use crate::target::spec::{System, VendorName};
use crate::text::size::Size;

/// From this driver on, `nvidia-smi`'s total includes the driver's reserve.
const COUNTS_RESERVE_FROM: u32 = 510;
/// Sizes this close are taken for the same figure, read on two machines.
const SAME: Bytes = Bytes::mib(48);

impl DeviceDraft {
    pub(super) fn whole_card(
        &mut self,
        card: &ListedCard,
        stated: Option<Bytes>,
        found: &CatalogueMatch,
    ) {
        let (base, nominal) = (found.cards[0], card.nominal);
        let is_nvidia = base.vendor() == VendorName::Nvidia;
        let has_no_reserve = found.is_named
            && base.family != "datacenter"
            && card
                .memory
                .is_some_and(|memory| memory.0.abs_diff(base.total().0) <= Bytes::mib(32).0);
        let on_windows = is_nvidia && (card.windows || has_no_reserve && card.cap.is_none());
        if on_windows {
            self.device.os = Some(System::Windows);
            self.assume(
                "the system is Windows or WSL2, which may page instead of refusing; WSL2 also limits \
                pinned memory, to a size that `pinned_limit` can give"
                    .into(),
            );
        }
        if let Some(memory) = stated.or(card.memory) {
            return self.set_sizes(card.total.filter(|_| stated.is_none()), memory);
        }
        let is_usual = found.is_named && nominal.is_none_or(|size| base.has_size(size, false));
        let total = card.total.or(nominal.filter(|_| !is_usual)).unwrap_or(base.total());
        let is_whole = card
            .driver
            .map_or(total.0.is_multiple_of(1 << 30) || total + SAME >= base.total(), |it| {
                it >= COUNTS_RESERVE_FROM
            });
        match card.reserved {
            _ if on_windows => {
                self.device.total =
                    Some(Size(if is_whole { total } else { base.total().max(total) }))
            }
            Some(reserved) => self.set_sizes(Some(total), total - reserved),
            None if card.total.is_some() && (!is_nvidia || !is_whole) => {
                self.set_sizes(Some(total), total)
            }
            None => self.guess_reserve(card, total, found),
        }
        if card.total.is_none() && !is_usual {
            self.guess("total", format!("the card has all of its nominal {total}"));
            self.device.memory_margin = Some([Bytes::gib(1), Bytes::mib(256)].map(Size));
        }
    }

    fn guess_reserve(&mut self, card: &ListedCard, total: Bytes, found: &CatalogueMatch) {
        let base = found.cards[0];
        let capability = card.compute_capability.map_or(base.capability(), |it| it.0);
        let firmwares = Firmware::possible(capability, base.family, card.driver);
        let by_rule = driver::reserve(capability, total, firmwares[firmwares.len() - 1]);
        let own = base.total() - base.memory();
        let takes_own = base.vendor() != VendorName::Nvidia
            || found.is_named
                && base.has_size(total, true)
                && (card.driver.is_none()
                    || base.has_grace_cpu()
                    || own.0.abs_diff(by_rule.0) <= SAME.0);
        let reserve = if takes_own { own } else { by_rule };
        self.set_sizes(Some(total), total - reserve);
        self.device.memory_margin = match card.driver {
            _ if !found.is_named => Some([Size(Bytes::mib(256)); 2]),
            Some(_) if base.vendor() == VendorName::Nvidia && !base.has_grace_cpu() => {
                let error = driver::reserve_error(capability);
                Some(
                    driver::margin(capability, [total, total - reserve], &firmwares, error)
                        .map(Size),
                )
            }
            _ => base.spec().memory_margin,
        };
        self.guess(
            "memory",
            format!("the driver reserves {reserve} of the total, as it does on such cards"),
        );
    }
}
