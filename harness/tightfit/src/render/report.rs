//! An outcome in words, for the terminal.

use std::fmt::{self, Display, Formatter};

use tightfit_model::{Bytes, Kind, Reason};

use crate::outcome::{
    Allocation, Cause, Explanation, Holder, Need, Outcome, RanOn, RefusalReport, Verdict,
};
use crate::trace::call_stack;

// The text is to be taken in at a glance. The JSON and the page have the rest.
const MOST_HOLDERS: usize = 4;
const MOST_ALLOCATIONS: usize = 3;
const MOST_CALLERS: usize = 4;
const MOST_AT_PEAK: usize = 6;

impl Display for RanOn {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "on a GPU",
            Self::Cpu => "on the CPU",
            Self::Dry => "dry",
            Self::Replay => "replayed",
        })
    }
}

impl Display for Holder {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.owner.as_deref() {
            Some(owner) if owner == self.kind => f.write_str(owner),
            Some(owner) if self.is_a_neighbour() => write!(f, "neighbour ({owner})"),
            Some(owner) => write!(f, "{} of another process ({owner})", self.kind),
            None => f.write_str(&self.kind),
        }
    }
}

impl RefusalReport {
    pub fn signature(&self) -> String {
        call_stack::signature(&self.call, self.kernel.as_deref())
    }

    /// Whether the device's free memory had anything to do with it.
    pub fn is_about_room(&self) -> bool {
        matches!(self.reason, None | Some(Reason::Memory(_) | Reason::ProcessLimit))
    }
}

impl Outcome {
    pub fn device_names(&self) -> String {
        self.devices.iter().map(|device| device.name.as_str()).collect::<Vec<_>>().join(" + ")
    }

    /// A need with no idle cache is a lower bound, since some of a cache is lost between its pieces.
    pub fn before_the_need(&self) -> &'static str {
        if self.has_a_cache() { "at least " } else { "" }
    }

    /// The words that follow "needs".
    pub fn describe_need(&self) -> Option<String> {
        let Need { needs_bytes, needs_at_least_bytes, available_bytes, sizes_itself } = self.need;
        if sizes_itself {
            return Some("no fixed amount: the program sizes its requests from the card".into());
        }
        let (needs, available) = (Bytes(needs_at_least_bytes?), available_bytes.map(Bytes));
        let short = available.map(|available| needs - available).filter(|it| *it > Bytes::ZERO);
        let at_least = self.before_the_need();
        Some(match (needs_bytes, short) {
            (Some(_), Some(short)) => {
                format!(
                    "{at_least}{needs} for the whole run, which is {short} more than it can have here"
                )
            }
            (Some(_), None) if !self.verdict.is_success() || available.is_some() => {
                format!("{at_least}{needs} for the whole run")
            }
            (Some(_), None) => format!("{needs} to run with nothing refused"),
            (None, Some(short)) => format!(
                "at least {needs}, which is {short} more than it can have here; the whole need is not known"
            ),
            (None, None) => return None,
        })
    }
}

/// Lines under labels. Names come from the user's program, or from a stranger's trace, so control
/// characters are shown and not sent to the terminal.
#[derive(Default)]
struct Rows(String);

impl Rows {
    fn line(&mut self, text: impl Display) {
        for character in text.to_string().chars() {
            match character.is_control() {
                true => self.0.extend(character.escape_default()),
                false => self.0.push(character),
            }
        }
        self.0.push('\n');
    }

    fn add(&mut self, label: &str, text: impl Display) {
        self.line(format_args!("  {label:<10}{text}"));
    }

    fn add_all(&mut self, mut label: &str, texts: impl IntoIterator<Item: Display>) {
        for text in texts {
            self.add(std::mem::take(&mut label), text);
        }
    }

    fn cause(&mut self, label: &str, cause: &Cause) {
        self.add_all(label, [&cause.text].into_iter().chain(&cause.detail));
    }

    fn refusal(&mut self, refusal: &RefusalReport) {
        let RefusalReport { code, code_name, wanted, .. } = refusal;
        let [asked, free, shortfall] =
            [refusal.requested_bytes, refusal.free_bytes, refusal.shortfall_bytes].map(Bytes);
        self.add("refused", format_args!("{} with {code} ({code_name})", refusal.signature()));
        match asked {
            Bytes::ZERO => self.add("asked", format_args!("for {wanted}")),
            _ => self.add("asked", format_args!("{asked} for {wanted}")),
        }
        match (refusal.is_about_room(), shortfall) {
            (true, Bytes::ZERO) => self.add("free", format_args!("{free}, by the model")),
            // The pages that were to follow this one are not in the trace.
            (true, _) if refusal.reason == Some(Reason::Memory(Kind::Virtual)) => {
                self.add("free", format_args!("{free}; it was at least {shortfall} short"))
            }
            // Otherwise the refusal would read as a mistake.
            (true, _) if asked <= free => self.add(
                "free",
                format_args!(
                    "{free}, too little in whole pages; {shortfall} more would have let it through"
                ),
            ),
            (true, _) => {
                self.add("free", format_args!("{free}; {shortfall} more would have let it through"))
            }
            (false, _) => {
                if shortfall > Bytes::ZERO {
                    self.add("limit", format_args!("passed by {shortfall}"));
                }
                self.add("free", format_args!("{free}, which is not the cause"));
            }
        }
        let (shown, rest) = refusal.holders.split_at(refusal.holders.len().min(MOST_HOLDERS));
        let rest: u64 = rest.iter().map(|holder| holder.bytes).sum();
        let shown = shown.iter().map(|holder| sized(holder.bytes, holder));
        self.add_all("held by", shown.chain((rest > 0).then(|| sized(rest, "the rest"))));
    }

    fn allocations<'a>(&mut self, label: &str, allocations: impl Iterator<Item = &'a Allocation>) {
        let row = |allocation: &Allocation| {
            let call = allocation.call.as_ref().unwrap_or(&allocation.kind);
            let mut text = match allocation.count {
                0 | 1 => call.clone(),
                count => format!("{count} x {call}"),
            };
            for (word, caller) in [" in ", " < "].iter().zip(&allocation.call_stack) {
                text += &format!("{word}{caller}");
            }
            sized(allocation.bytes, text)
        };
        self.add_all(label, allocations.map(row));
    }

    fn explained_refusal(&mut self, refusal: &RefusalReport, explanation: &Explanation) {
        self.refusal(refusal);
        if refusal.is_about_room() {
            let big = explanation.allocations.iter().filter(|it| !it.call_stack.is_empty());
            self.allocations("largest", big.take(MOST_ALLOCATIONS));
        }
        let stack = &explanation.call_stack;
        let rest = stack.len().saturating_sub(MOST_CALLERS);
        let rest = (rest > 0).then(|| format!("and {rest} more"));
        self.add_all("called in", stack.iter().take(MOST_CALLERS).chain(&rest));
    }
}

fn sized(bytes: u64, text: impl Display) -> String {
    format!("{:>9}  {text}", Bytes(bytes))
}

/// The largest of what was live at a device's peak, as rows to follow its outcome.
pub fn describe_peak(allocations: &[Allocation]) -> String {
    let mut rows = Rows::default();
    rows.allocations("at peak", allocations.iter().take(MOST_AT_PEAK));
    rows.0
}

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (mut rows, (refusal, explanation)) = (Rows::default(), self.headline());
        let recorded = self.recorded_on.map(|on| format!("; recorded {}", RanOn::from(on)));
        rows.line(format_args!(
            "tightfit: {} on {} ({}{})",
            self.verdict,
            self.device_names(),
            self.ran_on,
            recorded.unwrap_or_default()
        ));
        rows.add_all("needs", self.describe_need());
        if let Some(cause) = &explanation.cause {
            rows.cause("cause", cause);
        }
        for cause in &explanation.other_causes {
            rows.cause("also", cause);
        }
        if let Some(refusal) = refusal {
            rows.explained_refusal(refusal, explanation);
        }
        match (&self.refusal, &self.explanation.fatal) {
            (Some(first), Some(_)) => rows.add(
                "refusals",
                format_args!(
                    "{} in all; the program did not get past this one. The first was {} for {}",
                    self.refusals,
                    first.signature(),
                    first.wanted
                ),
            ),
            (Some(first), None) if self.refusals > 1 => {
                let but = if first.number > 1 { ", probes aside" } else { "" };
                let text = format_args!("{} in all; that was the first{but}", self.refusals);
                rows.add("refusals", text);
            }
            _ => {}
        }
        for device in &self.devices {
            let [peak, memory, headroom] =
                [device.peak_bytes, device.memory_bytes, device.headroom_bytes].map(Bytes);
            let name =
                if self.devices.len() > 1 { format!(" on {}", device.name) } else { String::new() };
            // A run that stopped early says nothing of what is to spare.
            let fell_short = self.refusal.is_some() || !self.verdict.is_success();
            let spare =
                if fell_short { String::new() } else { format!(", with {headroom} to spare") };
            rows.add("peak", format_args!("{peak} of {memory}{name}{spare}"));
            if let Some(framework) = device.framework.as_ref().filter(|it| !it.reserves) {
                let parts = framework.parts.iter().filter(|part| part.bytes > 0);
                rows.add_all(&framework.name, parts.map(|part| sized(part.bytes, &part.name)));
            }
        }
        let libraries: Bytes = self.devices.iter().map(|it| it.held_at_peak(Kind::Libraries)).sum();
        if libraries > Bytes::ZERO {
            let text =
                format!("{libraries} of that is what NVIDIA's libraries take for themselves");
            rows.add("libraries", text);
        }
        if let Some(range) = self.range.filter(|_| self.verdict == Verdict::Fits) {
            let [least, most] = range.headroom_bytes.map(Bytes);
            rows.add(
                "range",
                format_args!("from {least} to {most} to spare, as {}", self.what_varies()),
            );
        }
        if let Some(bytes) = self.unmodelled_bytes {
            let (size, side) =
                (Bytes(bytes.unsigned_abs()), if bytes < 0 { "less" } else { "more" });
            rows.add(
                "real use",
                format_args!("{size} {side} than the model's, on the host's card"),
            );
        }
        let status = self.command.filter(|status| status.is_failure() || self.refusal.is_some());
        rows.add_all("program", status);
        for note in self.notes.iter() {
            rows.add("note", &note.text);
        }
        f.write_str(&rows.0)
    }
}
