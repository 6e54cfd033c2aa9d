//! Reading and writing users' text.

pub mod files;
pub mod quote;
pub mod size;
pub mod suggest;
pub mod yaml;
