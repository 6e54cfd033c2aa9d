//! An outcome in words, for the terminal.

use std::fmt::{self, Display, Formatter};

use tightfit_model::{Bytes, Reason};

use super::{Holder, Outcome, RanOn, Refusal};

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
            Some(owner) if self.kind == "neighbour" => write!(f, "neighbour ({owner})"),
            Some(owner) => write!(f, "{} of another process ({owner})", self.kind),
            None => f.write_str(&self.kind),
        }
    }
}

impl Refusal {
    /// The call as the program made it: `clEnqueueNDRangeKernel("radix_fft")`.
    pub fn signature(&self) -> String {
        match &self.kernel {
            Some(kernel) => format!("{}({kernel:?})", self.call),
            None => self.call.clone(),
        }
    }

    /// Whether the device's free memory had anything to do with it.
    pub fn is_about_room(&self) -> bool {
        matches!(self.reason, None | Some(Reason::Memory(_)))
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (asked, shortfall) = (Bytes(self.requested_bytes), Bytes(self.shortfall_bytes));
        writeln!(f, "  refused   {} with {} ({})", self.signature(), self.code, self.code_name)?;
        match asked {
            Bytes::ZERO => writeln!(f, "  asked     for {}", self.wanted)?,
            _ => writeln!(f, "  asked     {asked} for {}", self.wanted)?,
        }
        if self.is_about_room() {
            writeln!(
                f,
                "  free      {}; {shortfall} more would have let it through",
                Bytes(self.free_bytes)
            )?;
        } else {
            if shortfall > Bytes::ZERO {
                writeln!(f, "  limit     passed by {shortfall}")?;
            }
            writeln!(f, "  free      {}, which is not the cause", Bytes(self.free_bytes))?;
        }
        for (position, holder) in self.holders.iter().enumerate() {
            let label = if position == 0 { "held by" } else { "" };
            writeln!(f, "  {label:<8}{:>11}  {holder}", Bytes(holder.bytes))?;
        }
        Ok(())
    }
}

impl Outcome {
    pub fn device_names(&self) -> String {
        self.devices.iter().map(|device| device.name.as_str()).collect::<Vec<_>>().join(" + ")
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "tightfit: {} on {} ({}", self.verdict, self.device_names(), self.ran_on)?;
        match self.recorded_on {
            Some(on) => writeln!(f, "; recorded {})", RanOn::from(on))?,
            None => writeln!(f, ")")?,
        }
        if let Some(refusal) = &self.refusal {
            refusal.fmt(f)?;
        }
        if self.refusals > 1 {
            writeln!(f, "  refusals  {} in all; that was the first", self.refusals)?;
        }
        for device in &self.devices {
            let [peak, memory, headroom] =
                [device.peak_bytes, device.memory_bytes, device.headroom_bytes].map(Bytes);
            let name =
                if self.devices.len() > 1 { format!(" on {}", device.name) } else { String::new() };
            writeln!(f, "  peak      {peak} of {memory}{name}, with {headroom} to spare")?;
        }
        if let Some(bytes) = self.unmodelled_bytes {
            let side = if bytes < 0 { "less" } else { "more" };
            writeln!(
                f,
                "  real use  {} {side} than the model's, on the host's card",
                Bytes(bytes.unsigned_abs())
            )?;
        }
        if let Some(status) =
            self.command.filter(|status| status.is_failure() || self.refusal.is_some())
        {
            writeln!(f, "  program   {status}")?;
        }
        self.caveats.iter().try_for_each(|caveat| writeln!(f, "  caveat    {caveat}"))
    }
}
