//! From a listing's figures to a device, with a note of everything that had to be assumed.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tightfit_model::{Bytes, Partition, Vendor};

use super::card::{self, ListedCard, Slice};
use super::choose::Choice;
use super::identify::{self, Match};
use super::text::{pattern, size, whole_mib};
use crate::target::spec::PartitionName;
use crate::target::{DeviceName, DeviceSpec, SettledDevice, Switch, USUAL_RESERVE, catalogue};
use crate::text::size::Size;

/// From this driver on, `nvidia-smi`'s total includes the driver's reserve.
const COUNTS_RESERVE_FROM: u32 = 510;

/// Totals this close are the same figure on two machines.
const SAME: Bytes = Bytes::mib(16);

const GIVE_SIZE: &str = "give the total that CUDA or OpenCL reports with `--memory SIZE`, or paste \
    the output of `clinfo` or `deviceQuery` too";

pub struct Description {
    pub device: DeviceSpec,
    /// The keys of the figures that are guesses.
    pub estimated: Vec<&'static str>,
    pub assumed: Vec<String>,
    base: &'static SettledDevice,
}

/// `stated` overrules the listing's size.
pub fn describe(choice: &Choice, stated: Option<Bytes>) -> Result<Description> {
    let card = choice.card;
    let in_name = || size(pattern!(r"\b\d+GB\b").find(card.whole_name()?)?.as_str());
    let nominal = card.nominal.or_else(in_name);
    let whole_size = stated.filter(|_| choice.slice.is_none()).or(card.size()).or(nominal);
    let found = identify::card(card, whole_size);
    let mut it = Description {
        device: DeviceSpec::default(),
        estimated: Vec::new(),
        assumed: card.assumed.clone(),
        base: found.profile(),
    };
    ensure!(
        stated.is_some() || choice.slice.is_some() || !card.mig,
        "{choice} is split by MIG, and the text does not show its slices; paste the whole output of `nvidia-smi`"
    );
    let known = it.name(choice, &found);
    match choice.slice.filter(|_| !card.is_vgpu()) {
        Some(slice) => it.slice(card, slice, stated)?,
        None => {
            let one_size =
                known && card.whole_name().is_some_and(|name| identify::named(name).len() == 1);
            ensure!(
                whole_size.is_some() || one_size || card.is_vgpu(),
                "the text gives no size for {choice}; {GIVE_SIZE}"
            );
            match card.is_vgpu() {
                true => it.vgpu(card, choice.slice, stated)?,
                false => it.whole(card, stated, nominal),
            }
        }
    }
    it.copy_figures(choice);
    if card.windows {
        it.assumed.push(
            "the driver spends memory as on Linux; under Windows it can also page to the host's"
                .into(),
        );
    }
    it.device.like = catalogue::find(&it.base.device.name).ok().map(DeviceName::Catalogue);
    SettledDevice::resolve(it.device.clone(), Path::new("")).with_context(|| {
        format!("the figures of {choice} cannot be right; {}", super::WHAT_TO_PASTE)
    })?;
    Ok(it)
}

impl Description {
    fn estimate(&mut self, figure: &'static str, how: String) {
        self.estimated.push(figure);
        self.assumed.push(how);
    }

    fn set_sizes(&mut self, total: Option<Bytes>, memory: Bytes) {
        self.device.total = total.map(|total| Size(total.max(memory)));
        self.device.memory = Some(Size(memory));
    }

    /// Returns whether the catalogue has the card.
    fn name(&mut self, choice: &Choice, found: &Match) -> bool {
        let (card, base) = (choice.card, &self.base.device);
        let printed = card.name.as_deref().unwrap_or_default();
        if let Match::Nearest(_) = found {
            let product = card.board.as_deref().unwrap_or(printed);
            let words = product.split(|letter: char| !letter.is_alphanumeric());
            let words: Vec<_> = words.filter(|word| !card::model(word).is_empty()).collect();
            self.device.name = Some(if words.is_empty() {
                "unnamed-gpu".into()
            } else {
                words.join("-").to_lowercase()
            });
            let has_name = !card::model(printed).is_empty();
            self.device.api_name =
                has_name.then(|| identify::respelt(printed.trim_end_matches(['.', ' '])));
            let why = if card.whole_name().is_some() {
                "the card is not in the catalogue"
            } else {
                "the text does not say which card it is"
            };
            self.assumed
                .push(format!("{why}, so the figures not given here are those of {}", base.name));
            let missing = [
                ("sm_count", choice.slice.map_or(card.sm_count, |slice| slice.sm_count).is_none()),
                (
                    "compute_capability",
                    card.compute_capability.is_none() && base.vendor == Vendor::Nvidia,
                ),
            ];
            self.estimated
                .extend(missing.into_iter().filter_map(|(key, missing)| missing.then_some(key)));
            return false;
        }
        if let Match::Cut(fitting) = found {
            let others: Vec<_> =
                fitting[1..].iter().map(|other| other.device.name.as_str()).collect();
            let others = if others.is_empty() {
                String::new()
            } else {
                format!(" (so do {})", others.join(", "))
            };
            self.assumed.push(format!(
                "the name is cut short, and {} fits it and the size{others}",
                base.name
            ));
        }
        // Drivers put `NVIDIA` in front from about 465, and programs look cards up by name.
        let lower = printed.to_lowercase();
        let bare = base.api_name.trim_start_matches("NVIDIA ");
        let as_printed = match (lower.starts_with("geforce"), lower.starts_with("nvidia geforce")) {
            (true, _) => bare.to_owned(),
            (_, true) => format!("NVIDIA {bare}"),
            _ if card.board.is_some() && !printed.is_empty() => identify::respelt(printed),
            _ => base.api_name.clone(),
        };
        self.device.api_name = (as_printed != base.api_name).then_some(as_printed);
        true
    }

    fn whole(&mut self, card: &ListedCard, stated: Option<Bytes>, nominal: Option<Bytes>) {
        let base = &self.base.device;
        let usual_size =
            self.device.name.is_none() && nominal.is_none_or(|size| card::close(size, base.total));
        match (stated.or(card.memory), card.total.or(nominal.filter(|_| !usual_size))) {
            (Some(memory), _) => self.set_sizes(card.total.filter(|_| stated.is_none()), memory),
            (None, Some(total)) => {
                if card.total.is_none() {
                    self.estimate("total", format!("the card has all of its nominal {total}"));
                }
                let memory = card
                    .reserved
                    .map_or_else(|| self.less_reserve(card, total), |reserved| total - reserved);
                self.set_sizes(Some(total), memory);
            }
            (None, None) => self.assumed.push(format!(
                "the card has the catalogue's {}, since the text gives no exact size",
                base.total
            )),
        }
    }

    fn less_reserve(&mut self, card: &ListedCard, total: Bytes) -> Bytes {
        let base = &self.base.device;
        let known = self.device.name.is_none();
        let counts_reserve = match card.driver {
            Some(driver) => driver >= COUNTS_RESERVE_FROM,
            None => {
                !(known && total <= base.memory + SAME && base.memory - total <= Bytes::mib(256))
            }
        };
        if base.vendor != Vendor::Nvidia || !counts_reserve {
            return if known && total - base.memory <= SAME {
                total.min(base.memory)
            } else {
                total
            };
        }
        let memory = match base.total - base.memory {
            // The catalogue's total for an old card leaves the reserve out, so its CUDA total counts.
            _ if known && total >= base.total && total.0 - base.total.0 <= total.0 / 32 => {
                base.memory
            }
            reserve if reserve > SAME => total - reserve.min(Bytes(total.0 / 16)),
            _ => total - USUAL_RESERVE.min(Bytes(total.0 / 16)),
        };
        if !known || total != base.total {
            self.estimate(
                "memory",
                format!(
                    "the driver reserves {} of the total, judging by {}",
                    total - memory,
                    base.name
                ),
            );
        }
        if memory == base.memory { memory } else { whole_mib(memory).min(total) }
    }

    /// CUDA's total on a slice is the slice's size.
    fn slice(&mut self, card: &ListedCard, slice: &Slice, stated: Option<Bytes>) -> Result<()> {
        let parent = self.base;
        let (itself, siblings) = identify::slices(card, parent, slice);
        let mut size = stated.or(slice.size);
        if let Some(itself) = itself {
            (self.base, self.device) = (itself, DeviceSpec::default());
        } else {
            let label = slice.profile.as_deref().unwrap_or("slice");
            let name = self.device.name.as_ref().unwrap_or(&parent.device.name);
            self.device.name = Some(format!("{name}-mig-{label}"));
            if let Some(profile) = &slice.profile {
                let name = self.device.api_name.as_ref().unwrap_or(&parent.device.api_name);
                self.device.api_name = Some(format!("{name} MIG {profile}"));
            }
            self.device.partition = Some(PartitionName::Mig);
            let shares = identify::shares(label);
            if size.is_none() {
                let Some((_, nominal)) = shares else {
                    bail!("the text gives no size for the slice; {GIVE_SIZE}")
                };
                let share = |sibling: &&SettledDevice| {
                    Some(
                        sibling.device.memory.0 * 1000
                            / identify::shares(&sibling.device.api_name)?.1.0,
                    )
                };
                // The least that any slice in the catalogue has is 896 thousandths.
                let thousandths = siblings.iter().filter_map(share).min().unwrap_or(896);
                let guess = whole_mib(Bytes(nominal.0 / 1000 * thousandths));
                self.estimate(
                    "memory",
                    format!("the slice has {guess}, judging by its profile and by other slices"),
                );
                size = Some(guess);
            }
            if let (None, Some((sevenths, _))) = (slice.sm_count, shares) {
                self.device.sm_count = Some(parent.device.sm_count * sevenths / 7);
                self.estimate("sm_count", format!("the slice has {sevenths}/7 of the card's SMs"));
            }
        }
        size.into_iter().for_each(|size| self.set_sizes(Some(size), size));
        Ok(())
    }

    /// A vGPU reports its whole profile as its total, and counts its reserve as used.
    fn vgpu(
        &mut self,
        card: &ListedCard,
        slice: Option<&Slice>,
        stated: Option<Bytes>,
    ) -> Result<()> {
        let base = &self.base.device;
        let known = base.partition == Partition::Vgpu;
        let in_name = || {
            Some(Bytes::gib(
                pattern!(r"-(\d{1,3})[ABCQ]\d?$").captures(card.name.as_ref()?)?[1].parse().ok()?,
            ))
        };
        let total = card.total.or_else(in_name);
        let memory = stated
            .or(card.memory)
            .or((known && total == Some(base.total)).then_some(base.memory))
            .or(total);
        let memory =
            memory.with_context(|| format!("the text gives no size for the vGPU; {GIVE_SIZE}"))?;
        self.set_sizes(total, memory);
        let usable = slice
            .and_then(|slice| slice.size)
            .or(total.zip(card.reserved).map(|(total, reserved)| total - reserved));
        self.device.driver_use = usable.map(|usable| Size(memory - usable));
        if !known {
            self.device.partition = Some(PartitionName::Vgpu);
            self.device.without = [Switch::Pools, Switch::Managed, Switch::Vmm].into();
            self.device
                .without
                .retain(|&switch| switch != Switch::Managed || card.managed.is_none());
            self.assumed.push(
                "the vGPU lacks what `without` lists, as those without unified memory do".into(),
            );
            if usable.is_none() {
                // The line through the reserves of the L4-3Q, L4-6Q and L4-12Q on driver 580.
                let reserve = whole_mib(Bytes::mib(210) + Bytes(memory.0 / 1000 * 148));
                self.device.driver_use = Some(Size(reserve));
                self.estimate(
                    "driver_use",
                    format!("the vGPU keeps {reserve} for itself, as profiles of the L4 do"),
                );
            }
        }
        Ok(())
    }

    /// Those that the listing gives and that the device would not have anyway.
    fn copy_figures(&mut self, choice: &Choice) {
        let (card, base, device) = (choice.card, &self.base.spec, &mut self.device);
        let sm_count = choice.slice.map_or(card.sm_count, |slice| slice.sm_count);
        let borrowed = device.name.is_some();
        device.sm_count =
            sm_count.filter(|_| borrowed || sm_count != base.sm_count).or(device.sm_count);
        device.compute_capability =
            card.compute_capability.filter(|&own| borrowed || Some(own) != base.compute_capability);
        device.threads_per_sm = card.threads_per_sm.filter(|&own| Some(own) != base.threads_per_sm);
        device.largest_buffer = card.largest_buffer.map(Size);
        device.managed = card.managed.filter(|&own| Some(own) != base.managed);
        device.nvml_memory = card.nvml_memory;
    }
}
