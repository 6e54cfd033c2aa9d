//! The gauge: a small program that makes driver calls for `doctor`, `calibrate` and a run's
//! ballast.
//!
//!     gauge list            the UUID of each visible card
//!     gauge describe        what can be asked about the first card without a context
//!     gauge measure         also what a context and its stacks take
//!     gauge measure-full    also how much of the card cannot be allocated, by filling it
//!     gauge leave BYTES     takes all but that much, until standard input closes
//!
//! Those print `Figure`s. `doctor` runs the rest, both under the shims and on the bare host:
//!
//!     gauge try-cuda        prints each GPU's bytes and name, and makes a context on the first
//!     gauge try-opencl      the same through OpenCL
//!     gauge try-runtime FILE   allocates and frees memory through that CUDA runtime
//!
//! A failure is a line on standard error, and an exit status other than 0.

mod cuda;
mod library;
mod nvml;
mod opencl;

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;
use std::{env, io};

use tightfit_protocol::gauge::{Figure, NOT_INSTALLED};

use cuda::CudaCard;
use library::DriverLibrary;

type Result<T> = std::result::Result<T, String>;

fn main() -> ExitCode {
    let mut arguments = env::args_os().skip(1);
    let (command, argument) =
        (arguments.next().unwrap_or_default(), arguments.next().unwrap_or_default());
    let done = match command.to_str().unwrap_or_default() {
        "list" => CudaCard::open().and_then(|card| card.list()),
        "describe" => CudaCard::open().and_then(|card| describe(&card)),
        "measure" => CudaCard::open().and_then(|card| card.measure(false)),
        "measure-full" => CudaCard::open().and_then(|card| card.measure(true)),
        "leave" => CudaCard::open().and_then(|card| leave(&card, &argument.to_string_lossy())),
        "try-cuda" => CudaCard::open().and_then(|card| card.try_out()).map_err(with_hint),
        "try-opencl" => opencl::try_out(),
        "try-runtime" => {
            match DriverLibrary::open(&CString::new(argument.as_bytes()).unwrap_or_default()) {
                Ok(runtime) => cuda::try_runtime(&runtime),
                Err(_) => return NOT_INSTALLED.into(),
            }
        }
        _ => Err("unknown command".into()),
    };
    if let Err(failure) = done {
        eprintln!("{failure}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn report(figure: Figure, value: impl std::fmt::Display) {
    println!("{}", figure.line(value));
}

fn with_hint(failure: impl Into<String>) -> String {
    format!("{}: check that the driver works without tightfit", failure.into())
}

fn describe(card: &CudaCard) -> Result<()> {
    card.describe()?;
    // A container may have CUDA without NVML.
    let _ = nvml::describe(card);
    Ok(())
}

fn leave(card: &CudaCard, bytes: &str) -> Result<()> {
    card.create_context()?;
    report(Figure::Free, card.fill(bytes.parse().or(Err("the size is not a number"))?)?);
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop).map_err(|error| error.to_string())
}
