//! Asks the real driver about the first visible card, or fills that card.
//!
//!     gauge list            the UUID of each visible card
//!     gauge describe        what can be asked without a context
//!     gauge measure         also what a context and its stacks take
//!     gauge measure-full    also how much of the card cannot be had, by filling it
//!     gauge leave BYTES     takes all but that much, until standard input closes
//!
//! It prints `Figure`s. A failure is a line on standard error, and exit status 1.

mod cuda;
mod library;
mod nvml;

use std::process::ExitCode;
use std::{env, io};

use tightfit_protocol::gauge::Figure;

use cuda::Card;

type Result<T> = std::result::Result<T, String>;

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let done = Card::open().and_then(|card| match arguments.as_slice() {
        [command] if command == "list" => card.list(),
        [command] if command == "describe" => describe(&card),
        [command] if command == "measure" => card.measure(false),
        [command] if command == "measure-full" => card.measure(true),
        [command, bytes] if command == "leave" => leave(&card, bytes),
        _ => Err("unknown command".into()),
    });
    done.map_or_else(
        |failure| {
            eprintln!("{failure}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn report(figure: Figure, value: impl std::fmt::Display) {
    println!("{}", figure.line(value));
}

fn describe(card: &Card) -> Result<()> {
    card.describe()?;
    // A container may have CUDA without NVML.
    let _ = nvml::describe(card);
    Ok(())
}

fn leave(card: &Card, bytes: &str) -> Result<()> {
    card.create_context()?;
    report(Figure::Free, card.fill(bytes.parse().or(Err("the size is not a number"))?)?);
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop).map_err(|error| error.to_string())
}
