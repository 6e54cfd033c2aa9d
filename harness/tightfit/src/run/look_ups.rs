//! Which look-ups of kernels count as refusals.
//!
//! A library such as NCCL asks about kernels for every card, and ignores those that this card has no
//! code for. That is no refusal. Other programs stop there, or go on without their kernels. Only
//! what the process does next tells them apart, so such an event is held back until that is known.
//! It moved no memory, so its place among the others does not matter.

use tightfit_model::{Answer, Bytes, Event, Request};

/// Of one process.
#[derive(Default)]
pub struct LookUps {
    /// The last that failed, unless another refusal has followed it.
    failed: Option<Event>,
    has_worked_since: bool,
    has_launched: bool,
}

impl LookUps {
    /// Gives the event back, unless it is held.
    pub fn follow(&mut self, event: Event) -> Option<Event> {
        match event {
            Event::Request { site, request, answer: Answer::NoCodeToLookUp } => {
                self.failed = Some(Event::Request { site, request, answer: Answer::Refused });
                self.has_worked_since = false;
                return None;
            }
            Event::Request { ref request, answer: Answer::Granted, .. } => {
                let launches = matches!(request, Request::Launch { .. });
                self.has_launched |= launches;
                self.has_worked_since |= launches || request.size() > Bytes::ZERO;
            }
            Event::Request { .. } => self.failed = None,
            _ => {}
        }
        Some(event)
    }

    /// The failed look-up that counts as a refusal: the process ran no kernel at all, or failed
    /// straight after it.
    pub fn refusal(&mut self, has_succeeded: bool) -> Option<Event> {
        let got_past = self.has_launched && (has_succeeded || self.has_worked_since);
        self.failed.take().filter(|_| !got_past)
    }
}
