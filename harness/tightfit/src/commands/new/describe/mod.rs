//! Turns a listing's figures into a device, and records everything that had to be assumed.

mod held;
mod partition;
mod whole_card;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
pub use held::HeldMemory;
use tightfit_model::Bytes;
use tightfit_model::identity::SEVERAL_SLICES;

use super::card::{self, ListedCard};
use super::choose::ChosenGpu;
use super::identify::{self, CatalogueMatch};
use crate::target::catalogue::{self, Card};
use crate::target::spec::{Architecture, ComputeMode, Release, VendorName};
use crate::target::{DeviceName, DeviceSpec, SettledDevice};
use crate::text::size::Size;

const GIVE_SIZE: &str = "give the total that CUDA or OpenCL reports with `--memory SIZE`, or paste \
    the output of `clinfo` or `deviceQuery` too";
const GIVE_NAME: &str = "add the card's whole name to the text (`nvidia-smi -L` prints it), or paste \
    the output of `deviceQuery` or `clinfo` too";

#[derive(Default)]
pub struct DeviceDraft {
    pub device: DeviceSpec,
    pub assumed: Vec<Assumption>,
    pub held: Option<HeldMemory>,
    /// The driver branch that `cuda_version` comes from.
    pub driver: Option<u32>,
    /// A request for more information, if the device rests on a guess of the card.
    pub question: Option<String>,
}

/// A line of the scenario's `assumed` list.
pub struct Assumption {
    /// The key of the figure that was guessed, if the assumption is about one.
    pub figure: Option<&'static str>,
    pub text: String,
}

/// `stated` is the size from `--memory`, which overrules the listing's.
pub fn describe(choice: &ChosenGpu, stated: Option<Bytes>) -> Result<DeviceDraft> {
    let card = choice.card;
    let mut it = DeviceDraft::default();
    for text in &card.assumed {
        it.assume(text.clone());
    }
    let board = card.whole_name().and_then(catalogue::shared_memory_board);
    if let Some(message) = &board {
        ensure!(stated.is_some() || card.memory.and(card.free).is_some(), message.clone());
        it.device.driver_use = Some(Size(Bytes::ZERO));
        it.assume(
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
                it.assume(format!("the card is the one of {} GB, of {}", base.gb, names()));
            }
            it.name(card, &found);
            it.whole_card(card, stated, &found);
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
        None => it.held = held::in_use(choice, &device),
    }
    settle(&it.device)?;
    Ok(it)
}

impl DeviceDraft {
    /// The keys of the figures that are guesses.
    pub fn guessed(&self) -> Vec<&'static str> {
        self.assumed.iter().filter_map(|it| it.figure).collect()
    }

    fn assume(&mut self, text: String) {
        self.assumed.push(Assumption { figure: None, text });
    }

    fn guess(&mut self, figure: &'static str, text: String) {
        self.assumed.push(Assumption { figure: Some(figure), text });
    }

    fn start_from(&mut self, base: DeviceSpec) {
        self.device.like = Some(DeviceName::Catalogue(base.into()));
    }

    fn set_sizes(&mut self, total: Option<Bytes>, memory: Bytes) {
        self.device.total = total.map(|total| Size(total.max(memory)));
        self.device.memory = Some(Size(memory));
    }

    /// Sets the catalogue card to start from. If several could be meant, each figure in which they
    /// differ is written out as a guess.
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
        let guessed = self.guessed();
        if !guessed.is_empty() && (!found.is_named || card.whole_name().is_none()) {
            self.question = Some(format!(
                "the text does not settle `{}`; {GIVE_NAME}",
                guessed.join("` and `")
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
        // Drivers since about 465 put `NVIDIA` in front. Keep what was printed, because programs
        // look cards up by name.
        let (lower, bare) = (printed.to_lowercase(), base.api_name().trim_start_matches("NVIDIA "));
        let as_printed = match (lower.starts_with("geforce"), lower.starts_with("nvidia geforce")) {
            (true, _) => bare.to_owned(),
            (_, true) => format!("NVIDIA {bare}"),
            _ => base.api_name().to_owned(),
        };
        self.device.api_name = (as_printed != base.api_name()).then_some(as_printed);
    }

    /// Copies the settings that only NVIDIA's driver has.
    fn copy_driver_settings(&mut self, choice: &ChosenGpu) {
        let (card, device) = (choice.card, &mut self.device);
        (device.cuda_version, self.driver) = (card.cuda_version.map(Release), card.driver);
        device.compute_mode = (card.exclusive == Some(true)).then_some(ComputeMode::Exclusive);
        device.process_limit = card.process_limit.map(Size);
        device.peer_access = card.no_peers.then_some(false);
        if choice.slice.is_some() && card.count > Some(1) && card.cuda_version.is_none() {
            self.assume(format!(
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
