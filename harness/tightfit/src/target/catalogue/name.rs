//! Finding a device by its name: the catalogue's, the driver's, one cut short, or as people type it.

use std::sync::LazyLock;

use regex_lite::Regex;
use tightfit_model::Bytes;

use super::{Card, cards, mig, vgpu};
use crate::target::DeviceSpec;
use crate::target::spec::VendorName;
use crate::text::{pattern, quote, suggest};

/// The driver gives each of these cards the same name as another card. Such a name is refused on
/// the command line, but in a stored file it means the card listed here, as it did when the file
/// was written.
const STORED_DEFAULTS: [&str; 5] =
    ["rtx-4060-ti-16gb", "rtx-5060-ti-16gb", "rx-580", "rx-6800-xt", "arc-a770"];

const LONGEST_NAME: usize = 100;
const OTHERWISE: &str = "`tightfit devices` lists the known ones, `tightfit new` describes another \
    from its listing, and --memory changes a card's size";

/// A name, taken apart.
#[derive(Default)]
struct NameParts {
    model: String,
    gb: Option<u64>,
    is_pcie: Option<bool>,
    vendor: Option<VendorName>,
}

impl NameParts {
    fn of(text: &str) -> Self {
        let lower = text.to_lowercase().replace('_', " ");
        // The size in a GH200's name is that of its CPU's memory.
        let plain = pattern!(r"gh200[ -]*(?:120|240|480) ?gb?\b").replace(&lower, "gh200 96gb");
        let mut rest = pattern!(r"dgx[ -]?spark").replace(&plain, "gb10").into_owned();
        let mut take = |pattern: &Regex| {
            let found = pattern.find(&rest)?.as_str().to_owned();
            rest = pattern.replace_all(&rest, " ").into_owned();
            Some(found)
        };
        let gb = take(pattern!(r"\d+[ -]?gi?b\b|\b\d+g\b"));
        let form = take(pattern!(r"pci-?e|sxm\d?|hbm\de?"));
        let vendors = [
            (VendorName::Nvidia, take(pattern!(r"nvidia|geforce|tesla|quadro|[rg]tx"))),
            (VendorName::Amd, take(pattern!(r"\bamd|radeon|instinct|\brx"))),
            (VendorName::Intel, take(pattern!(r"intel|\barc"))),
        ];
        take(pattern!(
            r"\((?:r|tm)\)|\b(?:gpu|graphics|series|generation|edition|blackwell|workstation|lhr|oc|fe)\b"
        ));
        let pro = take(pattern!(r"pro"));
        // An RTX PRO Max-Q is a desktop card. Any other Max-Q is in a laptop.
        let max_q =
            if pro.is_none() { take(pattern!(r"(?:with )?max[ -]?q(?: design)?")) } else { None };
        let laptop = take(pattern!(r"laptop|mobile|notebook")).or(max_q).map(|_| "laptop");
        Self {
            model: [&suggest::fold(&rest), pro.as_deref().unwrap_or(""), laptop.unwrap_or("")]
                .concat(),
            gb: gb
                .and_then(|size| size.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()),
            is_pcie: form.map(|form| form.starts_with('p')),
            vendor: vendors.into_iter().find_map(|(vendor, word)| word.and(Some(vendor))),
        }
    }
}

fn bare(name: &str) -> String {
    suggest::fold(name).replace("nvidia", "").replace("geforce", "")
}

/// The cards of this model, whatever their size.
fn of_model(typed: &str, name: &NameParts) -> Vec<&'static Card> {
    static NAMES: LazyLock<Vec<[NameParts; 2]>> = LazyLock::new(|| {
        cards().iter().map(|card| [card.name, card.product].map(NameParts::of)).collect()
    });
    let with = |ending: &str| {
        let model = format!("{}{ending}", name.model);
        let is_it = |(card, names): &(&Card, &[NameParts; 2])| {
            let agree = |a: Option<bool>, b: Option<bool>| a.zip(b).is_none_or(|(a, b)| a == b);
            (names[0].model == model || names[1].model == model && card.family != "laptop")
                && agree(name.is_pcie, names[1].is_pcie)
                && name.vendor.is_none_or(|vendor| vendor == card.vendor())
        };
        cards().iter().zip(NAMES.iter()).filter(is_it).map(|(card, _)| card).collect::<Vec<_>>()
    };
    let mut found = with("");
    if !typed.to_lowercase().contains("quadro") {
        found.extend(with("ada"));
    }
    if found.is_empty() { with("laptop") } else { found }
}

/// The cards that a name may stand for.
pub fn matching(typed: &str) -> Vec<&'static Card> {
    let typed = typed.trim().replace('…', "...");
    if typed.len() > LONGEST_NAME {
        return Vec::new();
    }
    if let Some(start) = typed.strip_suffix("...") {
        return cut_from(&start.to_lowercase());
    }
    let folded = bare(&typed);
    let exact: Vec<_> = cards().iter().filter(|card| bare(card.api_name()) == folded).collect();
    if !exact.is_empty() {
        return exact;
    }
    let name = NameParts::of(&typed);
    let mut found = of_model(&typed, &name);
    found.retain(|card| {
        name.gb.is_none_or(|gb| {
            gb < 1 << 20 && card.has_size(Bytes::gib(gb), false)
                || NameParts::of(card.product).gb == name.gb
        })
    });
    found
}

/// The cards whose names start with `start`. `nvidia-smi` cuts only a name that is too long for its
/// column, so longer names are preferred.
fn cut_from(start: &str) -> Vec<&'static Card> {
    let as_printed = |card: &Card| {
        let name = card.product.to_lowercase();
        let maker = if start.starts_with("nvidia") { "nvidia " } else { "" };
        format!("{maker}{}", name.trim_start_matches("nvidia "))
    };
    let begins =
        |card: &&Card| card.vendor() == VendorName::Nvidia && as_printed(card).starts_with(start);
    let (long, short): (Vec<_>, Vec<_>) =
        cards().iter().filter(begins).partition(|card| as_printed(card).len() > start.len() + 3);
    if long.is_empty() { short } else { long }
}

/// Among cards of one model, the one that the model's name alone means.
pub fn preferred(found: &[&'static Card]) -> Option<&'static Card> {
    let first = *found.first()?;
    let figures = |card: &Card| (card.gb, card.sm_count, card.capability());
    let model = |card: &Card| NameParts::of(card.product).model;
    let is_plain = |card: &&Card| {
        let own = NameParts::of(card.name);
        own.gb.is_none()
            && own.is_pcie.is_none()
            && found.iter().all(|other| model(other) == own.model)
    };
    let alike = found.iter().all(|other| figures(other) == figures(first));
    found.iter().copied().find(is_plain).or(alike.then_some(first))
}

/// If the text names a board whose GPU shares the host's memory, the message that refuses it.
pub fn shared_memory_board(text: &str) -> Option<String> {
    let boards = pattern!(
        r"\b(?:jetson|tegra|(?:agx|igx)[ _-](?:orin|xavier|thor)|(?:orin|xavier)[ _-](?:nx|nano|agx)|(?:nvidia )(?:orin|xavier|thor)"
        r"|orin \(nvgpu\)|^orin$|gb10|dgx[ _-]spark|strix[ _-]halo|mi300a|radeon (?:[6-8][4-9]0m|80[56]0s))\b"
    );
    Some(format!(
        "{} shares the host's memory, so what a program can have depends on everything else that \
        runs there, and tightfit does not model that; for a rough answer, give the memory that is \
        free there with `--memory SIZE`",
        boards.find(text)?.as_str().trim()
    ))
}

pub fn find(typed: &str) -> Result<DeviceSpec, String> {
    let (folded, brief) = (bare(typed), quote::brief(typed));
    let is_cut = typed.ends_with("...") || typed.ends_with('…');
    if let Some(card) = cards().iter().find(|card| !is_cut && bare(card.name) == folded) {
        return Ok(card.spec());
    }
    let is_named = |it: &DeviceSpec| {
        [&it.name, &it.api_name].into_iter().flatten().any(|own| bare(own) == folded)
    };
    if let Some(share) = mig::listed().chain(vgpu::listed()).find(is_named) {
        return Ok(share);
    }
    if let Some(profile) = vgpu::profile(typed) {
        return profile;
    }
    if typed.contains(',') && !typed.contains('(') {
        return Err(format!(
            "`{brief}` is a list: `matrix` takes one, as does `runner --each-device`, and a repeated --device makes one machine of several cards"
        ));
    }
    if let Some(found) =
        pattern!(r"^(.*?)[ _-]*(?:mig)?[ _-]*(\dg\.\d+gb)(?:\+me)?$").captures(typed)
    {
        return slice(&found[1], &found[2].to_lowercase());
    }
    let found = matching(typed);
    let lacks_its_size =
        |card: &Card| card.name.ends_with("gb") && !is_cut && NameParts::of(typed).gb.is_none();
    match preferred(&found).filter(|card| !lacks_its_size(card) && stored_default(typed).is_none())
    {
        Some(card) => Ok(card.spec()),
        None if found.is_empty() => {
            Err(shared_memory_board(typed).unwrap_or_else(|| unknown(typed)))
        }
        None => {
            Err(format!("`{brief}` is the name of more than one card; say which: {}", list(&found)))
        }
    }
}

fn list(cards: &[&Card]) -> String {
    let describe = |card: &&Card| format!("{} ({} GB, {} SMs)", card.name, card.gb, card.sm_count);
    cards.iter().map(describe).collect::<Vec<_>>().join(", ")
}

fn stored_default(typed: &str) -> Option<&'static Card> {
    let mut listed = cards().iter().filter(|card| STORED_DEFAULTS.contains(&card.name));
    listed.find(|card| bare(card.api_name()) == bare(typed))
}

/// As [`find`], for a name in a scenario or a device file.
pub fn find_stored(typed: &str) -> Result<DeviceSpec, String> {
    find(typed).or_else(|refusal| {
        let card = stored_default(typed).ok_or(refusal)?;
        let assumed = format!("`{typed}` is {}, though other cards have that name too", card.name);
        Ok(DeviceSpec { assumed: Some(assumed), ..card.spec() })
    })
}

fn slice(card: &str, profile: &str) -> Result<DeviceSpec, String> {
    let cards = if card.is_empty() { cards().iter().collect() } else { matching(card) };
    let has_it = |it: &DeviceSpec| mig::is_named(it, profile);
    let split: Vec<_> =
        cards.iter().copied().filter(|card| mig::slices(card).iter().any(has_it)).collect();
    if let Some(slice) =
        preferred(&split).and_then(|card| mig::slices(card).into_iter().find(has_it))
    {
        return Ok(slice);
    }
    let choices = if split.is_empty() { &cards } else { &split };
    let slices = choices
        .iter()
        .flat_map(|card| mig::slices(card))
        .filter(|it| split.is_empty() || has_it(it));
    match slices.filter_map(|slice| slice.name).take(24).collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => {
            Err(format!("`{}` is not a card that supports MIG; {OTHERWISE}", quote::brief(card)))
        }
        names => Err(format!("that name does not identify one MIG slice; choose from: {names}")),
    }
}

/// The error for an unknown name. A similar name is usually a different card, so one is suggested
/// only if two letters were swapped.
fn unknown(typed: &str) -> String {
    let (folded, editions) = (bare(typed), of_model(typed, &NameParts::of(&quote::brief(typed))));
    let is_swapped = |card: &&Card| {
        let own = bare(card.name);
        own.len() == folded.len()
            && strsim::levenshtein(&own, &folded) == 2
            && strsim::damerau_levenshtein(&own, &folded) == 1
    };
    let hint = match cards().iter().find(is_swapped) {
        _ if !editions.is_empty() => format!("that model is known only as {}; ", list(&editions)),
        Some(card) => format!("did you mean `{}`? ", card.name),
        None => String::new(),
    };
    format!("unknown device `{}`; {hint}{OTHERWISE}", quote::brief(typed))
}

#[cfg(test)]
mod tests {
    use super::find;

    #[test]
    fn names_are_found_as_drivers_print_them_and_as_people_type_them() {
        for (name, spellings) in [
            (
                "rtx-5080",
                &["RTX 5080", "rtx5080", "NVIDIA GeForce RTX 5080", "5080", "5080 16GB"][..],
            ),
            ("t4", &["Tesla T4", "nvidia-t4", "T4 16 GB"]),
            ("h100", &["H100 80GB", "H100 SXM5", "NVIDIA H100 80GB HBM3"]),
            ("h100-pcie", &["H100 PCIe 80GB"]),
            ("v100-32gb", &["V100 32G", "Tesla V100-SXM2-32GB"]),
            ("l40s", &["L40S 46 GB", "L40S 48GB"]),
            ("rtx-3060-8gb", &["3060 8gb"]),
            ("rtx-4060-ti-8gb", &["rtx 4060 ti 8gb", "4060Ti-8GB"]),
            ("rtx-4060-laptop", &["NVIDIA GeForce RTX 4060 ...", "RTX 4060 Mobile", "4060 Max-Q"]),
            ("rtx-4050-laptop", &["RTX 4050"]),
            ("rtx-2060-laptop", &["GeForce RTX 2060 with Max-Q Design"]),
            ("rtx-a5000", &["A5000", "NVIDIA RTX A5000 24GB"]),
            ("rtx-pro-6000", &["RTX 6000 Pro", "RTX PRO 6000 Blackwell"]),
            ("rx-7900-xtx", &["7900 XTX", "AMD Radeon RX 7900 XTX"]),
            ("arc-b580", &["Intel Arc B580"]),
            ("a100-mig-3g.20gb", &["NVIDIA A100-SXM4-40GB MIG 3g.20gb", "a100 3g.20gb"]),
            ("h100-pcie-mig-3g.40gb", &["NVIDIA H100 PCIe MIG 3g.40gb"]),
            ("gh200-96gb", &["NVIDIA GH200 120GB", "NVIDIA GH200 480GB", "GH200 96GB"]),
            ("gb10", &["NVIDIA GB10", "DGX Spark"]),
            ("b300-mig-1g.67gb", &["NVIDIA B300 SXM6 AC MIG 1g.67gb", "b300-mig-1g.68gb"]),
            ("b300-mig-7g.269gb", &["b300 7g.269gb"]),
            ("a10-4q", &["NVIDIA A10-4Q"]),
            ("h100l-1-12c", &["NVIDIA H100L-1-12C", "H100L112C"]),
        ] {
            for typed in spellings {
                assert_eq!(find(typed).map(|spec| spec.name), Ok(Some(name.into())), "{typed}");
            }
        }
    }

    #[test]
    fn a_shared_name_is_refused_and_no_other_card_is_offered() {
        for (typed, says) in [
            ("v100", "v100-16gb (16 GB, 80 SMs), v100-32gb"),
            ("RTX 3050", "rtx-3050-6gb (6 GB, 18 SMs), rtx-3050-8gb"),
            ("RTX 4000", "rtx-4000-ada"),
            ("MX550", "more than one card"),
            ("1g.10gb", "h100-mig-1g.10gb"),
            ("rtx 3070 16gb", "known only as rtx-3070 (8 GB"),
            ("rtx-5008", "did you mean `rtx-5080`?"),
            ("v200", "`v200`; `tightfit devices`"),
            ("RTX 6070", "`RTX 6070`; `tightfit devices`"),
            ("a16-2b", "B series run neither CUDA nor OpenCL"),
            ("l4-4a", "A series"),
            ("rtx-4090-8q", "has no vGPU profiles"),
            ("Jetson Orin Nano", "shares the host's memory"),
        ] {
            assert!(find(typed).unwrap_err().contains(says), "{typed}: {:?}", find(typed));
        }
    }
}
