//! The commands that use the machine's own card, over `programs/mock-card.c`.

mod ballast;
mod calibrate;
mod doctor;
mod record;
#[path = "../support/mod.rs"]
mod support;
