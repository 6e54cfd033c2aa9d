//! From a listing's figures to a device, with a note of everything that had to be guessed.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use tightfit_model::identity::SEVERAL_SLICES;
use tightfit_model::layout::DEFAULT_FRAME;
use tightfit_model::{Bytes, Device};

use super::card::{self, ListedCard, MigSlice};
use super::choose::ChosenGpu;
use super::identify::{self, CatalogueMatch};
use super::text::{pattern, whole_mib};
use crate::target::catalogue::driver::{self, Firmware};
use crate::target::catalogue::{self, Card, mig, vgpu};
use crate::target::spec::{Architecture, ComputeMode, PartitionName, Release, System, VendorName};
use crate::target::{DeviceName, DeviceSpec, SettledDevice, Switch};
use crate::text::size::Size;

/// From this driver on, `nvidia-smi`'s total includes the driver's reserve.
const COUNTS_RESERVE_FROM: u32 = 510;
/// Totals this close are the same figure on two machines.
const SAME: Bytes = Bytes::mib(48);

const GIVE_SIZE: &str = "give the total that CUDA or OpenCL reports with `--memory SIZE`, or paste \
    the output of `clinfo` or `deviceQuery` too";
const GIVE_NAME: &str = "add the card's whole name to the text (`nvidia-smi -L` prints it), or paste \
    the output of `deviceQuery` or `clinfo` too";

#[derive(Default)]
pub struct DeviceDraft {
    pub device: DeviceSpec,
    /// The keys of the figures that are guesses.
    pub guessed: Vec<&'static str>,
    pub assumed: Vec<String>,
    pub held: Option<HeldMemory>,
    /// The branch that `cuda_version` is of.
    pub driver: Option<u32>,
    /// What to ask the reporter for.
    pub question: Option<String>,
}

/// What others held of a card.
pub struct HeldMemory {
    pub size: Bytes,
    /// Otherwise some of it may be the failing program's own.
    pub is_sure: bool,
    pub advice: String,
}

/// `stated` overrules the listing's size.
pub fn describe(choice: &ChosenGpu, stated: Option<Bytes>) -> Result<DeviceDraft> {
    let card = choice.card;
    let mut it = DeviceDraft { assumed: card.assumed.clone(), ..DeviceDraft::default() };
    let board = card.whole_name().and_then(catalogue::shared_memory_board);
    if let Some(message) = &board {
        ensure!(stated.is_some() || card.memory.and(card.free).is_some(), message.clone());
        it.device.driver_use = Some(Size(Bytes::ZERO));
        it.assumed.push(
            "the board shares the host's memory, and the program's use of that is not counted"
                .into(),
        );
    }
    if let Some(number) = card.unread_size.as_ref().filter(|_| stated.or(choice.size()).is_none()) {
        bail!(
            "`{number}` may be the size of {choice}, in words that tightfit does not read; write the size \
            right after the name, like `8 GB`, or {GIVE_SIZE}"
        );
    }
    ensure!(
        stated.is_some() || choice.slice.is_some() || !card.mig,
        "{choice} is split by MIG, and the text does not show its slices; paste the whole output of `nvidia-smi`"
    );
    let nominal = card.nominal;
    let whole_size = stated.filter(|_| choice.slice.is_none()).or(card.size());
    let found = identify::card(card, whole_size);
    let is_overruled = stated.is_some() && board.is_none();
    let stated = stated.or(card.cap);
    match choice.slice {
        _ if card.is_vgpu() => it.vgpu(card, choice.slice, stated, &found)?,
        Some(slice) => it.slice(card, slice, stated, &found)?,
        None => {
            let sizes_differ =
                |cards: &[&'static Card]| cards.iter().any(|it| it.gb != cards[0].gb);
            let usual = found.cards[0].name.ends_with("gb") && sizes_differ(&found.cards);
            ensure!(
                whole_size.is_some() || found.is_named,
                "the text gives no size for {choice}; {GIVE_SIZE}"
            );
            let names = || found.cards.iter().map(|it| it.name).collect::<Vec<_>>().join(", ");
            ensure!(
                whole_size.is_some() || !usual,
                "{choice} comes in several sizes ({}); put the size after its name, or {GIVE_SIZE}",
                names()
            );
            if whole_size.is_none() && sizes_differ(&found.cards) {
                let base = found.cards[0];
                it.assumed.push(format!("the card is the one of {} GB, of {}", base.gb, names()));
            }
            it.name(card, &found);
            it.whole(card, stated, nominal, &found);
        }
    }
    it.copy_figures(choice);
    if found.cards[0].vendor() == VendorName::Nvidia {
        it.copy_driver_settings(choice);
    }
    let impossible =
        || format!("the figures of {choice} cannot be right; {}", super::WHAT_TO_PASTE);
    let settle = |spec: &DeviceSpec| {
        SettledDevice::resolve(spec.clone(), Path::new("")).with_context(impossible)
    };
    let device = settle(&it.device)?.device;
    match card.free.filter(|_| choice.slice.is_none() && card.cap.is_none() && !is_overruled) {
        Some(free) => it.match_free_memory(card, &device, free),
        None => it.held = in_use(choice, &device),
    }
    settle(&it.device)?;
    Ok(it)
}

/// Never what the failing program is known to have held itself.
fn in_use(choice: &ChosenGpu, device: &Device) -> Option<HeldMemory> {
    let (card, used) = (choice.card, choice.used().filter(|&used| used > Bytes::ZERO)?);
    let context = device.driver_use + device.context + device.stacks(DEFAULT_FRAME);
    let (own, advice) = match (card.own, card.computing) {
        (Some(own), _) if choice.slice.is_none() => (
            if card.own_lacks_context { own + context } else { own },
            "What was in use besides the program's own share and its context. Keep it if others held that.".into(),
        ),
        (_, computing) if computing > Bytes::ZERO && choice.slice.is_none() => (
            computing,
            format!(
                "What was in use besides {computing} of computing processes. Add any of those that is not the job."
            ),
        ),
        _ => (
            Bytes::ZERO,
            "What was in use, which may be the job itself. Keep it if others held that.".into(),
        ),
    };
    Some(HeldMemory { size: whole_mib(used - own), is_sure: false, advice })
}

impl DeviceDraft {
    fn guess(&mut self, figure: &'static str, how: String) {
        self.guessed.push(figure);
        self.assumed.push(how);
    }

    fn start_from(&mut self, base: DeviceSpec) {
        self.device.like = Some(DeviceName::Catalogue(base.into()));
    }

    fn set_sizes(&mut self, total: Option<Bytes>, memory: Bytes) {
        self.device.total = total.map(|total| Size(total.max(memory)));
        self.device.memory = Some(Size(memory));
    }

    /// Says which card it is, and writes out each figure in which the possible cards differ.
    fn name(&mut self, card: &ListedCard, found: &CatalogueMatch) {
        let (base, printed) = (found.cards[0], card.name.as_deref().unwrap_or_default());
        let differs = |same: fn(&Card, &Card) -> bool| {
            !found.is_named || found.cards.iter().any(|it| !same(it, base))
        };
        let others: Vec<_> = found
            .cards
            .iter()
            .skip(1)
            .take(6)
            .map(|it| format!("{} ({} SMs)", it.name, it.sm_count))
            .collect();
        let why = match found.is_named {
            true => format!("the card is {}, though it could be {}", base.name, others.join(", ")),
            false => format!(
                "the card is not in the catalogue, or the text does not say which it is; the guess is from {}",
                base.name
            ),
        };
        if card.sm_count.is_none() && differs(|a, b| a.sm_count == b.sm_count) {
            self.device.sm_count = Some(base.sm_count);
            self.guess("sm_count", format!("{} SMs: {why}", base.sm_count));
        }
        let is_nvidia = base.vendor() == VendorName::Nvidia;
        if is_nvidia
            && card.compute_capability.is_none()
            && differs(|a, b| a.capability() == b.capability())
        {
            self.device.compute_capability = Some(Architecture(base.capability()));
            self.guess(
                "compute_capability",
                format!("compute capability {}: {why}", base.capability()),
            );
        }
        if !self.guessed.is_empty() && (!found.is_named || card.whole_name().is_none()) {
            self.question = Some(format!(
                "the text does not settle `{}`; {GIVE_NAME}",
                self.guessed.join("` and `")
            ));
        }
        if !found.is_named {
            let product = card.board.as_deref().unwrap_or(printed);
            let words = product.split(|letter: char| !letter.is_alphanumeric());
            let name =
                words.filter(|word| !card::model(word).is_empty()).collect::<Vec<_>>().join("-");
            self.device.name =
                Some(if name.is_empty() { "unnamed-gpu".into() } else { name.to_lowercase() });
            self.device.api_name =
                (!printed.is_empty()).then(|| printed.trim_end_matches(['.', ' ']).into());
            self.device.vendor = Some(base.vendor()).filter(|_| !is_nvidia);
            return;
        }
        self.start_from(base.spec());
        // Drivers put `NVIDIA` in front from about 465, and programs look cards up by name.
        let (lower, bare) = (printed.to_lowercase(), base.api_name().trim_start_matches("NVIDIA "));
        let as_printed = match (lower.starts_with("geforce"), lower.starts_with("nvidia geforce")) {
            (true, _) => bare.to_owned(),
            (_, true) => format!("NVIDIA {bare}"),
            _ => base.api_name().to_owned(),
        };
        self.device.api_name = (as_printed != base.api_name()).then_some(as_printed);
    }

    fn whole(
        &mut self,
        card: &ListedCard,
        stated: Option<Bytes>,
        nominal: Option<Bytes>,
        found: &CatalogueMatch,
    ) {
        let base = found.cards[0];
        let is_nvidia = base.vendor() == VendorName::Nvidia;
        let has_no_reserve = found.is_named
            && base.family != "datacenter"
            && card
                .memory
                .is_some_and(|memory| memory.0.abs_diff(base.total().0) <= Bytes::mib(32).0);
        let on_windows = is_nvidia && (card.windows || has_no_reserve && card.cap.is_none());
        if on_windows {
            self.device.os = Some(System::Windows);
            self.assumed.push(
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

    /// Makes a new context find as much free as the program's did.
    fn match_free_memory(&mut self, card: &ListedCard, device: &Device, free: Bytes) {
        let usual = device.free(device.context + device.stacks(DEFAULT_FRAME));
        if free <= usual {
            let advice =
                "What was not free as the program started, besides its own context.".into();
            let held = HeldMemory { size: whole_mib(usual - free), is_sure: true, advice };
            self.held = Some(held).filter(|held| held.size > Bytes::ZERO);
        } else if card.memory.is_some() {
            self.device.driver_use = Some(Size(device.driver_use - (free - usual)));
            self.device.context = Some(Size(device.context - (free - usual - device.driver_use)));
        } else {
            let memory = whole_mib(device.memory + (free - usual));
            self.set_sizes(None, memory);
            self.device.memory_margin = Some([Bytes::mib(32), Bytes::gib(1)].map(Size));
            self.assumed.retain(|it| !it.starts_with("the driver reserves"));
            self.guessed.retain(|&it| it != "memory");
            let usual = device.memory;
            self.guess(
                "memory",
                format!(
                    "{free} was free, so the card has at least {memory}, and not the usual {usual}"
                ),
            );
        }
    }

    /// CUDA's total on a slice is the slice's size.
    fn slice(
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
        size.into_iter().for_each(|size| self.set_sizes(Some(size), size));
        Ok(())
    }

    /// A vGPU reports its whole profile as its total, and counts its reserve as used.
    fn vgpu(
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
                format!("the vGPU keeps {reserve} for itself, as other profiles do"),
            );
        }
        self.device.without = [Switch::Pools, Switch::Managed, Switch::Vmm].into();
        self.device.without.retain(|&switch| switch != Switch::Managed || card.managed.is_none());
        self.assumed
            .push("the vGPU lacks what `without` lists, as those without unified memory do".into());
        Ok(())
    }

    /// What only NVIDIA's driver has.
    fn copy_driver_settings(&mut self, choice: &ChosenGpu) {
        let (card, device) = (choice.card, &mut self.device);
        (device.cuda_version, self.driver) = (card.cuda_version.map(Release), card.driver);
        device.compute_mode = (card.exclusive == Some(true)).then_some(ComputeMode::Exclusive);
        device.process_limit = card.process_limit.map(Size);
        device.peer_access = card.no_peers.then_some(false);
        if choice.slice.is_some() && card.count > Some(1) && card.cuda_version.is_none() {
            self.assumed.push(format!(
                "the driver is recent; with a `cuda_version` before {SEVERAL_SLICES}, a process sees only one slice"
            ));
        }
    }

    fn copy_figures(&mut self, choice: &ChosenGpu) {
        let (card, device) = (choice.card, &mut self.device);
        device.sm_count =
            choice.slice.map_or(card.sm_count, |slice| slice.sm_count).or(device.sm_count);
        device.compute_capability = card.compute_capability.or(device.compute_capability);
        device.threads_per_sm = card.threads_per_sm;
        device.largest_buffer = card.largest_buffer.map(Size);
        device.managed = card.managed;
        device.nvml_memory = card.nvml_memory;
    }
}
