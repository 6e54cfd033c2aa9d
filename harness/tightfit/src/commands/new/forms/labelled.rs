//! Finds labelled figures in any text: a sentence, a log, a Kubernetes label or a listing.
//!
//! Each rule has a word that the line must contain, the kind of figure, and a pattern. The figure
//! is the first group that matches. Before matching, the line is put in lower case, and its
//! underscores, quotes and rows of dots become spaces.

use std::sync::OnceLock;

use regex_lite::Regex;
use tightfit_model::Bytes;

use super::names;
use crate::commands::new::card::ListedCard;
use crate::commands::new::machine::MachineFacts;
use crate::commands::new::text::{amount, number, pattern, ungrouped};

#[derive(Clone, Copy, PartialEq)]
enum FigureKind {
    /// The total that CUDA or OpenCL reports.
    Memory,
    /// A total whose label could also describe the host's memory.
    AmbiguousMemory,
    /// What is free, then the total. They may share a unit.
    FreeOfMemory,
    /// The total as `nvidia-smi` or the box has it.
    Total,
    Used,
    Free,
    /// Free memory, which counts as the card's only if the card's total came first.
    AmbiguousFree,
    /// The part of the free memory that a framework such as TensorFlow took for itself.
    TakenByFramework,
    LargestBuffer,
    UnreadSize,
    SmCount,
    ThreadsPerSm,
    Capability,
    Major,
    Minor,
    Managed,
    Count,
    Driver,
    CudaVersion,
    ProcessLimit,
    /// The size that a container is shown in place of the card's.
    Cap,
    Replicas,
    // The rest are yes-or-no facts, with no figure.
    Exclusive,
    Mps,
    Hami,
    NoPeers,
    Mesa,
    Windows,
}

use FigureKind::*;

/// In a pattern, `SIZE` is a number and its unit, and `IS` is what joins a label to its figure.
#[rustfmt::skip]
const RULES: [(&str, FigureKind, &str); 44] = [
    ("global", Memory, r"amount of global memoryIS(?:SIZE \((\d+ bytes)\)|(SIZE|\d+ bytes))"),
    ("(b)", Memory, r"total memory \(b\)IS(\d+)"),
    ("(b)", Used, r"used memory \(b\)IS(\d+)"),
    ("mem", Memory, r"(?:total ?memory=|totalmemory: |devicememorysize: |memory\.totalIS|mem:\d+/)(SIZE)"),
    ("vram", Memory, r", vramIS(SIZE)"),
    ("mb", FreeOfMemory, r"(\d+)/(\d+ mb)(?: \(\d+ mb allocatable\))?, \d+mcu"),
    ("allocatable", Memory, r"/(\d+ mb) allocatable"),
    ("free mem", FreeOfMemory, r"free memory\b.{0,40}?\b(NUMBER)(?:-NUMBER)? ?UNIT?(?: ?/ ?| of )(NUMBER(?: ?UNIT)?)"),
    ("free", Memory, r"\((\d+ mib), \d+ mib free\)"),
    ("", Memory, r"(SIZE) (?:\w+ )?(?:to|in|by|under) (?:cuda|opencl|pytorch)\b|(?:cuda|opencl|pytorch) (?:reports|sees|shows) (?:only )?(SIZE)"),
    ("total", AmbiguousMemory, r"\btotal(?: (?:gpu )?memory| vram)?IS(SIZE)"),
    ("memory", AmbiguousMemory, r"\bmemory(?: size)? ?[:=] ?(SIZE)(?:$|,| \()"),
    ("gpu.memory", Total, r"gpu\.memoryIS(\d+)"),
    ("", Total, r"(?:\bvram|(?:video|gpu|graphics) (?:memory|ram))(?: size)?(?:IS| is )(SIZE)|(?:card|gpu) has (?:only )?(SIZE)(?:$|[.,;]| of v| vram| and)|(SIZE) (?:of )?vram\b(?:$|[.,;)])"),
    ("free", AmbiguousFree, r"^free ?: (SIZE)"),
    ("free", Free, r"(?:free ?memory: |memory\.freeIS)(SIZE)|(?:\) -|mib,) (\d+ mib) free"),
    ("available", Free, r"available ?= ?(SIZE)"),
    ("device", TakenByFramework, r"device.* with (\d+ mb) memory"),
    ("allocatable", LargestBuffer, r"\((\d+ mb) allocatable\)|(\d+)/\d+ mb allocatable"),
    ("cu:", LargestBuffer, r"\bcu:\d+ mem:(\d+)/"),
    ("", UnreadSize, r"\b(NUMBER) ?[gm]i?o\b|^\^[\^ ]*: ?(NUMBER) ?\^+$"),
    ("", UnreadSize, r"\b(?:vram|(?:video|gpu|graphics) memory)IS(NUMBER|\d+,\d\d?)(?:$| ?(?:ti?b\b|[gm]bit|gig|meg|\^))|vramIS(\d+,\d\d? ?[gm]i?b)"),
    ("", SmCount, r"\b(\d{1,3})\)? ?(?:mcu|sms|multiprocessors)\b|(?:sm count|multi ?processor ?count|multiprocessors|corecount| smx| cu|^processor\(s\))IS(\d+)"),
    ("threads", ThreadsPerSm, r"threads per (?:sm|multiprocessor)IS(\d+)"),
    ("", Capability, r"(?:compute(?: ?capability)?|cuda cap\.|capability major/minor version number)(?:IS| )(\d\d?\.\d)\b"),
    ("major", Major, r"(?:compute\.|, )majorIS(\d+)"),
    ("minor", Minor, r"(?:compute\.|, )minorIS(\d+)"),
    ("managed", Managed, r"supports managed memoryIS(yes|no)"),
    ("gpu.count", Count, r"gpu\.countIS(\d+)"),
    ("", Driver, r"(?:\bdrivers?(?:[ .-](?:version|major|full))*|kmd version|kernel module(?: for \S+ \S+)?)(?:IS| is |[ -])[vr]?([3-9]\d\d)\b"),
    (".", Driver, r"\bv([3-7]\d\d)\.\d\d|\b([3-7]\d\d)\.\d\d\d?\.\d\d(?:$|[^.\d]|\.$)|\b([3-7]\d\d)\.\d\d\d? drivers?\b"),
    ("version", CudaVersion, r"(?:driver|kmd) version: [\d.]+ cuda (?:umd )?version: (\d+\.\d)|cuda driver version(?: / runtime version)?(?:IS| )(\d\d?\.\d)\b"),
    ("", CudaVersion, r"cuda api \(cuda (\d+\.\d)|\bdriver=(\d\d\.\d)\b|nvidia-smi (?:says|shows|reports) cuda(?: version)?:? (\d+\.\d)"),
    ("mem limit", ProcessLimit, r"pinned mem limit (?:\d+ )?(?:\d+|gpu-\S+) (SIZE)|pinned device mem limitIS(?:\d+|gpu-[\w-]+)=(SIZE)"),
    ("oom", Cap, r"device \d+ oom \d+ / (\d+)"),
    ("mem", Cap, r"cuda device memory limit(?: \d+)?IS(SIZE)|/gpumemIS(\d+)(?:$|[, ])"),
    ("replicas", Replicas, r"gpu\.replicasIS(\d+)"),
    ("exclusive", Exclusive, r"exclusive[ -](?:process|(?:compute )?mode)|modeISexclusive"),
    ("mps", Mps, r"cuda[ -]mps|strategyISmps|\b(?:under|with|using|through) mps\b|\bmps (?:is|server|daemon)\b"),
    ("hami", Hami, r"\bhami-core\b"),
    ("peer", NoPeers, r"peer access is not supported|peer access from .*: no$|peer ?access ?unsupported"),
    ("rusticl", Mesa, r"rusticl"),
    ("llvm", Mesa, r"\(.*llvm [\d.]+, drm [\d.]+"),
    ("", Windows, r"\bwsl ?2?\b|\bwindows (?:1[01]|server)|\b(?:on|under|os:?) windows\b|\b[cd]:\\|\): wddm"),
];

fn compiled(position: usize) -> &'static Regex {
    static COMPILED: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    COMPILED[position].get_or_init(|| {
        let parts = [
            ("SIZE", r"NUMBER ?UNIT"),
            ("NUMBER", r"\d+(?:\.\d+)?"),
            ("UNIT", r"(?:[kmg](?:i?b(?:ytes?)?)?\b)"),
            ("IS", r" ?[:=] ?"),
        ];
        let whole = parts
            .iter()
            .fold(RULES[position].2.to_owned(), |text, (from, to)| text.replace(from, to));
        Regex::new(&whole).expect("a test compiles every rule")
    })
}

/// Fills in whatever the line says that the card or the machine still lacks. The line must be in
/// lower case.
pub fn take(card: &mut ListedCard, machine: &mut MachineFacts, line: &str) {
    let spaced = pattern!(r#"\.{2,}|["'_]"#).replace_all(line, " ");
    let line = ungrouped(&spaced.split_whitespace().collect::<Vec<_>>().join(" "));
    // What is free when a request fails is not what the program started with.
    let is_a_failure = line.contains("out of memory") && line.contains("free");
    for (position, &(word, figure, _)) in RULES.iter().enumerate() {
        if !line.contains(word) {
            continue;
        }
        let Some(found) = compiled(position).captures(&line) else { continue };
        let groups: Vec<_> = found.iter().skip(1).flatten().map(|group| group.as_str()).collect();
        let text = groups.first().copied().unwrap_or_default();
        record_for_machine(machine, figure, text);
        match figure {
            _ if is_a_failure => {}
            FreeOfMemory => free_of_memory(card, &found[0], text, groups[1]),
            UnreadSize if line.contains("ram") && !line.contains("vram") => {}
            _ => record_for_card(card, figure, text),
        }
    }
    // The size beside the name may be this same figure, in which case it is not the total.
    card.total = card.total.filter(|&total| Some(total) != card.memory && Some(total) != card.free);
}

/// Keeps the first value, because later lines of a log describe the program's own use.
fn fill<T>(place: &mut Option<T>, value: Option<T>) {
    if place.is_none() {
        *place = value;
    }
}

fn free_of_memory(card: &mut ListedCard, whole: &str, free: &str, memory: &str) {
    let units = pattern!(r"\d ?([mg])i?b\b").captures_iter(whole);
    let units: Vec<_> = units.map(|unit| unit[1].to_owned()).collect();
    let (Some(first), Some(last)) = (units.first(), units.last()) else { return };
    let memory = memory.trim_end_matches(|letter: char| !letter.is_ascii_digit());
    fill(&mut card.free, amount(&format!("{free} {first}")));
    fill(&mut card.memory, amount(&format!("{memory} {last}")));
}

fn record_for_card(card: &mut ListedCard, figure: FigureKind, text: &str) {
    match figure {
        Memory => fill(&mut card.memory, amount(text)),
        AmbiguousMemory | Total => {
            let Some(size) = amount(text) else { return };
            let is_whole_gb = text.contains('g') && !text.contains('.');
            // A bare number is Kubernetes' label, which is about nothing else.
            let is_sure = !text.contains(char::is_alphabetic);
            match figure {
                _ if !is_sure && !names::may_have(card, size, figure == Total) => {}
                _ if is_whole_gb => fill(&mut card.nominal, Some(size)),
                Total => fill(&mut card.total, Some(size)),
                _ => fill(&mut card.memory, Some(size)),
            }
        }
        Used => fill(&mut card.used, number(text).map(Bytes)),
        Free => fill(&mut card.free, amount(text)),
        AmbiguousFree if card.size().is_some() => fill(&mut card.free, amount(text)),
        TakenByFramework if card.free.is_none() => {
            card.free = amount(text);
            card.assumed.push(format!(
                "only the {} that the framework took was free, though on an idle card it leaves up to 1.5 GiB unused",
                card.free.unwrap_or_default()
            ));
        }
        LargestBuffer => fill(&mut card.largest_buffer, amount(text)),
        UnreadSize => fill(&mut card.unread_size, Some(text.to_owned())),
        SmCount => fill(&mut card.sm_count, number(text).filter(|&count| count > 0)),
        ThreadsPerSm => fill(&mut card.threads_per_sm, number(text)),
        Capability => fill(&mut card.compute_capability, text.parse().ok()),
        Major => fill(&mut card.major, number(text)),
        Minor => {
            let both = card.major.and_then(|major| format!("{major}.{text}").parse().ok());
            fill(&mut card.compute_capability, both);
        }
        Managed => fill(&mut card.managed, Some(text == "yes")),
        Count => fill(&mut card.count, number(text)),
        _ => {}
    }
}

fn record_for_machine(machine: &mut MachineFacts, figure: FigureKind, text: &str) {
    match figure {
        Driver => machine.drivers.extend(number::<u32>(text)),
        CudaVersion => fill(&mut machine.cuda_version, text.parse().ok()),
        ProcessLimit => fill(&mut machine.process_limit, amount(text)),
        Cap => fill(&mut machine.cap, amount(text)),
        Replicas => fill(&mut machine.replicas, number(text)),
        Exclusive => machine.exclusive = true,
        Mps => machine.mps = true,
        Hami => machine.hami = true,
        NoPeers => machine.no_peers = true,
        Mesa => machine.mesa = true,
        Windows => machine.windows = true,
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_compiles_and_has_a_group_for_its_figure() {
        for (position, (_, figure, pattern)) in RULES.iter().enumerate() {
            let is_a_sign = [Exclusive, Mps, Hami, NoPeers, Mesa, Windows].contains(figure);
            assert_eq!(compiled(position).captures_len() == 1, is_a_sign, "{pattern}");
        }
    }
}
