//! The figures of a part of a card: a MIG slice or a vGPU.

use anyhow::{Context, Result, bail};
use tightfit_model::Bytes;

use super::{DeviceDraft, GIVE_SIZE};
use crate::commands::new::card::{self, ListedCard, MigSlice};
use crate::commands::new::identify::CatalogueMatch;
use crate::target::catalogue::{mig, vgpu};
use crate::target::spec::PartitionName;
use crate::target::{DeviceSpec, Switch};
use crate::text::pattern;
use crate::text::size::Size;

impl DeviceDraft {
    /// CUDA's total on a slice is the slice's size.
    pub(super) fn slice(
        &mut self,
        card: &ListedCard,
        slice: &MigSlice,
        stated: Option<Bytes>,
        found: &CatalogueMatch,
    ) -> Result<()> {
        let size = stated.or(slice.size);
        // A compute instance, such as `2c.3g.71gb`, has all of its slice's memory.
        let profile = slice
            .profile
            .as_deref()
            .and_then(|it| pattern!(r"\dg\.\d+gb").find(it))
            .map(|it| it.as_str());
        let is_it = |spec: &DeviceSpec| match profile {
            Some(profile) => mig::is_named(spec, profile),
            None => {
                spec.sm_count == slice.sm_count
                    && size.zip(spec.memory).is_some_and(|(a, b)| card::close(a, b.0))
            }
        };
        let parents = found.cards.iter().filter(|_| found.is_named);
        match parents.flat_map(|parent| mig::slices(parent)).find(is_it) {
            Some(known) => {
                if size.is_none() {
                    (self.device.memory, self.device.total) = (known.memory, known.total);
                    self.device.memory_margin = known.memory_margin;
                    self.guess(
                        "memory",
                        "the slice has the size that its profile usually has".into(),
                    );
                }
                self.start_from(known);
            }
            None if size.is_none() => bail!("the text gives no size for the slice; {GIVE_SIZE}"),
            None => {
                self.name(&ListedCard { sm_count: slice.sm_count, ..card.clone() }, found);
                let name = self.device.name.as_deref().unwrap_or(found.cards[0].name);
                self.device.name = Some(format!("{name}-mig-{}", profile.unwrap_or("slice")));
                self.device.partition = Some(PartitionName::Mig);
            }
        }
        if let Some(size) = size {
            self.set_sizes(Some(size), size);
        }
        Ok(())
    }

    /// A vGPU reports its whole profile as its total, and counts its reserve as used.
    pub(super) fn vgpu(
        &mut self,
        card: &ListedCard,
        slice: Option<&MigSlice>,
        stated: Option<Bytes>,
        found: &CatalogueMatch,
    ) -> Result<()> {
        let known =
            card.whole_name().and_then(vgpu::profile).transpose().map_err(anyhow::Error::msg)?;
        let usual = |figure: fn(&DeviceSpec) -> Option<Size>| {
            known.as_ref().and_then(figure).map(|size| size.0)
        };
        let total = card.total.or(usual(|it| it.total));
        let memory = stated
            .or(card.memory)
            .or(usual(|it| it.memory).filter(|_| total == usual(|it| it.total)))
            .or(total);
        let memory =
            memory.with_context(|| format!("the text gives no size for the vGPU; {GIVE_SIZE}"))?;
        let usable = slice
            .and_then(|slice| slice.size)
            .or(total.zip(card.reserved).map(|(total, reserved)| total - reserved));
        let reserve = usable.map_or(
            usual(|it| it.driver_use).unwrap_or(vgpu::reserve(found.cards[0], memory)[0]),
            |usable| memory - usable,
        );
        if usable.is_none() {
            self.device.memory_margin = known.as_ref().and_then(|it| it.memory_margin);
        }
        match known {
            Some(known) => self.start_from(known),
            None => {
                self.name(card, found);
                self.device.partition = Some(PartitionName::Vgpu);
            }
        }
        self.set_sizes(total, memory);
        self.device.driver_use = Some(Size(reserve));
        if usable.is_none() {
            self.guess(
                "driver_use",
                format!("the vGPU reserves {reserve} for itself, as similar profiles do"),
            );
        }
        self.device.without = [Switch::Pools, Switch::Managed, Switch::Vmm].into();
        self.device.without.retain(|&switch| switch != Switch::Managed || card.managed.is_none());
        self.assume(
            "the vGPU has no unified memory, so it lacks the features that `without` lists".into(),
        );
        Ok(())
    }
}
