//! `first-difference GPU.trace DRY.trace`: prints the first call at which two runs differ. The GPU
//! pack uses it.
//!
//! It reads the chunks that `docs/formats.md` describes, and compares the calls that can take
//! memory.

use std::collections::HashMap;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use tightfit_model::wire::Wire;
use tightfit_model::{Answer, Event, Record, Request, Site};

fn chunk<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u64::take(bytes)?;
    bytes.split_off(..length as usize)
}

/// Describes a request without its handles or the call's name. Those differ even between runs that
/// do the same, because NVIDIA's runtime and ours load code by different calls.
fn describe(site: &Site, request: &Request, answer: Answer) -> Option<String> {
    let amount = match request {
        Request::DescribeKernel { .. }
        | Request::Need { .. }
        | Request::CheckLaunch { .. }
        | Request::Count { .. }
        | Request::NeedSharedMemory { .. } => return None,
        Request::SetStackLimit { frame, .. } => format!(" for frames of {} bytes", frame.0),
        Request::AllocateShaped { shape, .. } | Request::CreateImage { shape, .. } => {
            format!(" for {shape:?}")
        }
        Request::LoadCode { versions, .. } => {
            let largest = versions.iter().map(|it| it.code + it.globals).max().unwrap_or_default();
            format!(" loading {} bytes", largest.0)
        }
        _ if request.size().0 > 0 => format!(" for {} bytes", request.size().0),
        _ => String::new(),
    };
    let kernel = site.kernel.as_ref().map(|name| format!(" of {name:.80}")).unwrap_or_default();
    let refused = if answer == Answer::Granted { "" } else { ", refused" };
    let kind: String =
        format!("{request:?}").chars().take_while(char::is_ascii_alphabetic).collect();
    Some(format!("{kind}{kernel}{amount}{refused}"))
}

fn calls(mut bytes: &[u8]) -> Option<Vec<String>> {
    let first_line = bytes.strip_prefix(b"tightfit trace ")?;
    bytes = &first_line[first_line.iter().position(|&byte| byte == b'\n')? + 1..];
    let _header = chunk(&mut bytes)?;
    let (mut sites, mut calls) = (HashMap::<_, Vec<Site>>::new(), Vec::new());
    while let mut record @ [_, ..] = chunk(&mut bytes)? {
        let Record { process, event } = Record::take(&mut record)?;
        let sites = sites.entry(process).or_default();
        match event {
            Event::Site { site } => sites.push(site),
            Event::Request { site, request, answer } => {
                calls.extend(describe(sites.get(site as usize)?, &request, answer));
            }
            _ => {}
        }
    }
    Some(calls)
}

fn read(path: &str) -> Result<Vec<String>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {path}"))?;
    calls(&bytes).with_context(|| format!("{path} is not a whole trace"))
}

fn main() -> Result<()> {
    let [_, gpu, dry] = &env::args().collect::<Vec<_>>()[..] else {
        bail!("usage: first-difference GPU.trace DRY.trace");
    };
    let (gpu, dry) = (read(gpu)?, read(dry)?);
    match (0..gpu.len().max(dry.len())).find(|&at| gpu.get(at) != dry.get(at)) {
        None => println!("the same {} calls", gpu.len()),
        Some(at) => {
            let [gpu, dry] =
                [&gpu, &dry].map(|calls| calls.get(at).map_or("nothing", String::as_str));
            println!("call {} differs: on the GPU {gpu}; dry {dry}", at + 1);
        }
    }
    Ok(())
}
