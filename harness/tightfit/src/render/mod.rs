//! An outcome as text for a terminal, as a snapshot, and as a page.

#[cfg(feature = "cli")]
mod page;
mod report;
mod snapshot;
#[cfg(feature = "cli")]
mod timeline;

#[cfg(feature = "cli")]
pub use page::{document, page};
pub use report::describe_peak;
pub use snapshot::Pin;
