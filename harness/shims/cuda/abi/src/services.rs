//! What the dry driver and the runtime ask of the shim, which alone keeps the process's journal.

use std::sync::Arc;

use tightfit_client::fork::Once;
use tightfit_client::sys;
use tightfit_model::Note;
use tightfit_model::module_code::ModuleCode;
use tightfit_protocol::libraries::CUDA;

/// The shim exports this as `tightfit_services`. Rust types are safe to pass here, because one
/// compiler builds both ends from this file.
pub struct Services {
    pub note: fn(call: &'static str, note: Note),
    /// The image that this thread's call is loading, if it could be read.
    pub image_being_loaded: fn() -> Option<Arc<ModuleCode>>,
}

pub fn services() -> Option<&'static Services> {
    static FOUND: Once<Option<&Services>> = Once::new();
    *FOUND.get_or_init(|| {
        let address = sys::loaded_export(CUDA.soname, c"tightfit_services");
        // SAFETY: the export is a `Services`, and the shim is never unloaded.
        unsafe { address.cast::<Services>().as_ref() }
    })
}

#[cold]
pub fn note(call: &'static str, note: Note) {
    if let Some(services) = services() {
        (services.note)(call, note);
    }
}
