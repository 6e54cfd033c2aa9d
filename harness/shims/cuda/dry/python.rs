//! The exports that our Python code calls once it has attached to a framework. See `shims/python`.

use std::slice;
use std::sync::atomic::Ordering::Relaxed;

use tightfit_client::run;
use tightfit_cuda_abi::{
    Address, INVALID_VALUE, NO_DEVICE, NOT_FOUND, Ordinal, Ptr, Text, note, require,
};
use tightfit_model::{Bytes, Note};

use crate::kernel_name::{self, KernelName};
use crate::pytorch::{CALL, COUNT, IS_ATTACHED_OR_NOTED};
use crate::{initialised, nothing, transfer, watch};

exports! {
    after nothing;

    // `settings` gets the filler, and 1 if counts take their bounds.
    tightfit_attach(settings: Ptr<[u32; 2]>) {
        IS_ATTACHED_OR_NOTED.store(true, Relaxed);
        let setup = &run().ok_or(NO_DEVICE)?.setup;
        settings.set([setup.filler, setup.takes_bounds.into()])
    }

    tightfit_note_unattached(why: Text) {
        IS_ATTACHED_OR_NOTED.store(true, Relaxed);
        note(CALL, Note::Unattached { why: why.string()? });
        Ok(())
    }
}

exports! {
    after initialised;

    tightfit_watch(start: Address, size: usize) {
        watch::start(start..start + size);
        Ok(())
    }

    tightfit_check_watch(start: Address, size: usize) {
        require(watch::holds(start..start + size), NOT_FOUND)
    }

    // `change` is 1 as an operator whose writes Python tracks starts, and -1 as it ends.
    tightfit_account(change: i32) {
        watch::ACCOUNTED.set(watch::ACCOUNTED.get() + change);
        Ok(())
    }

    tightfit_upload(to: Address, from: Address, size: usize) {
        // SAFETY: the caller gives a tensor of the host's with this many bytes.
        let bytes = unsafe { slice::from_raw_parts(from as *const u8, size) };
        transfer::initialise(to, size, Some(bytes))
    }

    // A negative count clears it.
    tightfit_set_count(count: i64) {
        COUNT.set(count.try_into().ok());
        Ok(())
    }

    tightfit_note_made_up(operator: Text) {
        kernel_name::note_reading(CALL, Some(KernelName::of(&operator.string()?)?));
        Ok(())
    }

    tightfit_note_bounded(operator: Text) {
        note(CALL, Note::Bounded { operator: operator.string()? });
        Ok(())
    }

    tightfit_note_choice(is_in_a_loop: u32) {
        note(CALL, Note::ReadChoice { is_in_a_loop: is_in_a_loop != 0 });
        Ok(())
    }

    tightfit_note_ran_out(framework: Text) {
        note(CALL, Note::FrameworkRanOut { framework: framework.string()? });
        Ok(())
    }

    // Each line of `parts` is a size in bytes, a space and a name.
    tightfit_note_use(framework: Text, ordinal: Ordinal, parts: Text, most_used: usize, is_reservation: u32) {
        let device = *initialised()?.get(ordinal as usize).ok_or(INVALID_VALUE)?;
        let part = |line: &str| {
            let (size, name) = line.split_once(' ')?;
            Some((name.to_owned(), Bytes(size.parse().ok()?)))
        };
        let parts = parts.string()?.lines().filter_map(part).collect();
        let (framework, is_reservation) = (framework.string()?, is_reservation != 0);
        let most_used = Bytes(most_used as u64);
        note(CALL, Note::FrameworkUse { framework, device, parts, most_used, is_reservation });
        Ok(())
    }
}
