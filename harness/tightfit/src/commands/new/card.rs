//! What a listing says about one GPU. Every figure is optional, since no tool prints them all.

use tightfit_model::{Bytes, CudaVersion};

use super::text::{self, pattern};
use crate::target::catalogue;
use crate::target::spec::{Architecture, NvmlAnswerName, VendorName};
use crate::text::suggest;

const LONGEST_NAME: usize = 64;

#[derive(Clone, Debug, Default)]
pub struct ListedCard {
    /// The tool that printed the listing.
    pub tool: &'static str,
    /// The card's number in that tool's output.
    pub index: Option<u32>,
    /// The number that `--gpu` takes: `index`, unless another card has the same one.
    pub number: u32,
    /// How many such cards the machine has, if the text gives a count instead of listing them.
    pub count: Option<u32>,
    /// A `+` joins it to the previous card, as in "a 3090 + a 3060", so both are in one machine.
    pub follows_a_plus: bool,
    /// The driver's name for it, perhaps cut short with `...`.
    pub name: Option<String>,
    /// AMD's product name. AMD's driver gives the chip's name as `name`.
    pub board: Option<String>,
    pub vendor: Option<VendorName>,
    /// The total as `nvidia-smi` counts it.
    pub total: Option<Bytes>,
    pub reserved: Option<Bytes>,
    /// The total that CUDA or OpenCL reports.
    pub memory: Option<Bytes>,
    /// The size on the box.
    pub nominal: Option<Bytes>,
    /// A number that may be the card's size, in a unit or a phrase that we cannot read.
    pub unread_size: Option<String>,
    /// The size that a container is shown in place of the card's.
    pub cap: Option<Bytes>,
    pub process_limit: Option<Bytes>,
    pub used: Option<Bytes>,
    /// The part of `used` that the failing program is known to hold.
    pub own: Option<Bytes>,
    /// `own` is only what the program's allocator held, without the program's context.
    pub own_lacks_context: bool,
    /// What the program found free as it started.
    pub free: Option<Bytes>,
    /// The part of `used` that computing processes hold, one of which may be the failing program.
    pub computing: Bytes,
    pub largest_buffer: Option<Bytes>,
    pub sm_count: Option<u32>,
    pub threads_per_sm: Option<u32>,
    pub compute_capability: Option<Architecture>,
    /// The major compute capability, until a later figure gives the minor one.
    pub major: Option<u32>,
    pub managed: Option<bool>,
    pub exclusive: Option<bool>,
    pub no_peers: bool,
    pub nvml_memory: Option<NvmlAnswerName>,
    /// The driver's major version.
    pub driver: Option<u32>,
    pub cuda_version: Option<CudaVersion>,
    pub windows: bool,
    /// The listing itself shows that it is not from Windows.
    pub linux: bool,
    pub vgpu: bool,
    pub mig: bool,
    pub slices: Vec<MigSlice>,
    pub assumed: Vec<String>,
}

/// A MIG device.
#[derive(Clone, Debug, Default)]
pub struct MigSlice {
    pub index: u32,
    /// Such as `1g.10gb`.
    pub profile: Option<String>,
    pub size: Option<Bytes>,
    pub used: Option<Bytes>,
    pub sm_count: Option<u32>,
}

/// Fills each listed field that `$own` lacks from `$other`.
macro_rules! fill {
    ($own:ident from $other:ident: $($field:ident)*) => {
        $($own.$field = $own.$field.take().or($other.$field);)*
    };
}

impl ListedCard {
    pub fn new(tool: &'static str, index: Option<u32>) -> Self {
        Self { tool, index, ..Self::default() }
    }

    pub fn named(tool: &'static str, index: Option<u32>, name: &str) -> Self {
        Self { name: tidy_name(name), ..Self::new(tool, index) }
    }

    /// The product's name, unless that is missing or cut.
    pub fn whole_name(&self) -> Option<&str> {
        self.board.as_deref().or(self.name.as_deref()).filter(|name| !name.ends_with("..."))
    }

    pub fn size(&self) -> Option<Bytes> {
        self.total.or(self.memory).or(self.nominal).or(self.cap)
    }

    /// How many figures the listing gave, used to pick the best of several ways to read it.
    pub fn figure_count(&self) -> usize {
        let sizes =
            [self.total, self.reserved, self.memory, self.used, self.free, self.largest_buffer];
        let numbers = [self.sm_count, self.threads_per_sm, self.driver];
        let others = [
            self.whole_name().is_some(),
            self.compute_capability.is_some(),
            self.managed.is_some(),
            self.exclusive.is_some(),
            self.nvml_memory.is_some(),
            self.mig,
            self.vgpu,
            self.windows || self.linux,
        ];
        let slices = self.slices.len() + usize::from(self.computing > Bytes::ZERO);
        sizes.iter().flatten().count()
            + numbers.iter().flatten().count()
            + others.iter().filter(|&&it| it).count()
            + slices
    }

    pub fn is_vgpu(&self) -> bool {
        let profile = pattern!(r"^GRID [^K]|\w-\d{1,3}[ABCQ]\d?$");
        self.vgpu || self.name.as_deref().is_some_and(|name| profile.is_match(name))
    }

    /// CUDA names a slice after its card, as in `NVIDIA A100-SXM4-40GB MIG 1g.5gb`.
    pub fn with_slice_from_name(mut self) -> Self {
        let name = self.name.clone().unwrap_or_default();
        let Some((card, profile)) = split_profile(&name) else { return self };
        self.name = tidy_name(card);
        let mut slice = MigSlice {
            profile: Some(profile),
            sm_count: self.sm_count.take(),
            ..MigSlice::default()
        };
        // A vGPU's totals count memory that its slice does not have.
        if !self.is_vgpu() {
            (slice.size, slice.used) = (self.memory.take().or(self.total.take()), self.used.take());
        }
        if self.slices.is_empty() {
            self.slices.push(slice);
        }
        self
    }

    /// The size beside a name in a program's log is CUDA's total, unless it equals the catalogue's
    /// `nvidia-smi` total. This moves it to `memory`.
    pub fn with_size_from_a_program(mut self) -> Self {
        let editions = catalogue::matching(self.name.as_deref().unwrap_or_default());
        if editions.iter().all(|card| Some(card.total()) != self.total) {
            self.memory = self.total.take();
        }
        self
    }

    /// Whether the two could be the same card.
    pub fn may_be(&self, other: &Self) -> bool {
        let names = match (&self.name, &other.name) {
            (Some(one), Some(another)) => {
                same_name(one, another)
                    || is_more_exact(one, another)
                    || is_more_exact(another, one)
            }
            _ => true,
        };
        let sizes = match (self.total.zip(other.total), self.size().zip(other.size())) {
            (Some((one, another)), _) => one == another,
            (None, Some((one, another))) => close(one, another) || self.slice_of(another).is_some(),
            (None, None) => true,
        };
        names && sizes && self.vendor.zip(other.vendor).is_none_or(|(one, another)| one == another)
    }

    fn slice_of(&self, size: Bytes) -> Option<&MigSlice> {
        self.slices.iter().find(|slice| slice.size.is_some_and(|own| close(own, size)))
    }

    /// Merges another description of the same card. The higher reading of used memory wins.
    pub fn absorb(&mut self, mut other: Self) {
        if !self.slices.is_empty() && other.total.is_none() && !self.is_vgpu() {
            // A program on a partitioned card sees a slice, so its figures are not the card's.
            (other.memory, other.used, other.own, other.sm_count) = (None, None, None, None);
        }
        if self.whole_name().is_none()
            && other.name.as_ref().map(String::len)
                > self.name.as_ref().map(|cut| cut.trim_end_matches('.').len())
        {
            self.name = other.name.take();
        } else if let (Some(own), Some(name)) = (&self.name, &other.name)
            && self.index.is_none()
            && is_more_exact(name, own)
        {
            self.name = other.name.take();
        }
        if other.used > self.used {
            (self.used, self.own, self.computing) = (other.used, other.own, other.computing);
            self.own_lacks_context = other.own_lacks_context;
        }
        fill!(self from other: name board vendor total reserved memory nominal largest_buffer sm_count);
        fill!(self from other: threads_per_sm compute_capability managed nvml_memory driver free);
        fill!(self from other: unread_size exclusive count);
        other.assumed.retain(|it| !self.assumed.contains(it));
        self.assumed.append(&mut other.assumed);
        self.windows |= other.windows;
        self.linux |= other.linux;
        self.vgpu |= other.vgpu;
        self.mig |= other.mig;
        for slice in other.slices {
            self.add_slice(slice);
        }
    }

    pub fn add_slice(&mut self, mut other: MigSlice) {
        let agrees = |known: &MigSlice| {
            known.size.zip(other.size).is_none_or(|(one, another)| close(one, another))
                && known
                    .profile
                    .as_ref()
                    .zip(other.profile.as_ref())
                    .is_none_or(|(one, another)| one == another)
        };
        let taken = self.slices.iter().any(|known| known.index == other.index);
        let same = self.slices.iter().position(|known| known.index == other.index && agrees(known));
        match same.or_else(|| self.slices.iter().position(|known| taken && agrees(known))) {
            Some(position) => {
                let known = &mut self.slices[position];
                known.used = known.used.max(other.used);
                fill!(known from other: profile size sm_count);
            }
            None if self.slices.len() < super::MOST_CARDS => {
                let free = |index: &u32| self.slices.iter().all(|known| known.index != *index);
                other.index = (other.index..=u32::MAX).find(free).unwrap_or_default();
                self.slices.push(other);
            }
            None => {}
        }
    }
}

pub fn tidy_name(name: &str) -> Option<String> {
    let name: String = text::printable(name).split_whitespace().collect::<Vec<_>>().join(" ");
    let absent =
        ["", "n/a", "[n/a]", "err!", "unknown error", "graphics device", "nvidia graphics device"];
    (!absent.contains(&name.to_lowercase().as_str()))
        .then(|| name.chars().take(LONGEST_NAME).collect())
}

/// The card's name and the MIG profile, from a slice's name.
pub fn split_profile(name: &str) -> Option<(&str, String)> {
    let start = name.to_ascii_lowercase().find("mig ")?;
    Some((name[..start].trim_end(), name[start + 4..].to_lowercase()))
}

/// A name without its brand words, spaces and capitals, for comparing.
pub fn model(name: &str) -> String {
    let makers = ["nvidia", "geforce", "tesla", "amd", "radeon", "intel", "r", "tm", "graphics"];
    let words = name.split(|letter: char| !letter.is_alphanumeric()).map(str::to_lowercase);
    words.filter(|word| !makers.contains(&word.as_str())).collect()
}

/// Whether the names are equal, or one is the other cut short.
pub fn same_name(one: &str, another: &str) -> bool {
    let bare = |name: &str| suggest::fold(name).replace("nvidia", "");
    let begins = |cut: &str, whole: &str| {
        cut.ends_with("...")
            && (bare(whole).starts_with(&bare(cut))
                || !model(cut).is_empty() && model(whole).starts_with(&model(cut)))
    };
    begins(one, another) || begins(another, one) || model(one) == model(another)
}

/// Whether `name` is a more specific form of `other`, as "RTX 4060 Laptop" is of "RTX 4060".
fn is_more_exact(name: &str, other: &str) -> bool {
    let (own, others) = (model(name), model(other));
    if own == others || name.ends_with("...") || other.ends_with("...") {
        return false;
    }
    // "Ti" and "Super" are not among these: a report that names both is comparing two cards.
    let kinds = pattern!(r"^(?:(?:\d+gb)?(?:laptop|mobile|nvl|mig)|(?:blackwell)?(?:server|maxq))");
    if own.strip_prefix(&others).is_some_and(|rest| kinds.is_match(rest)) {
        return true;
    }
    let (cards, wider) = (catalogue::matching(name), catalogue::matching(other));
    let is_among = |card: &&catalogue::Card| wider.iter().any(|it| it.name == card.name);
    !cards.is_empty()
        && cards.iter().all(is_among)
        && (cards.len(), others.len()) < (wider.len(), own.len())
}

/// Whether two sizes differ by no more than a driver's reserve or ECC could explain.
pub fn close(one: Bytes, another: Bytes) -> bool {
    one.0.abs_diff(another.0) <= one.0.max(another.0) / 12
}
