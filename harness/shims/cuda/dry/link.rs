//! The linker. PTX is joined as text, and is linked by name when its module is loaded.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tightfit_client::device_code;
use tightfit_cuda_abi::{Code, Ptr, Raw, Status, Text};

use crate::context::current;
use crate::device::device;
use crate::{FILE_NOT_FOUND, INVALID_HANDLE, initialised, lacking, lock, new_handle};

#[derive(Default)]
struct Link {
    inputs: Vec<Vec<u8>>,
    output: Vec<u8>,
}

static LINKS: Mutex<BTreeMap<Raw, Link>> = Mutex::new(BTreeMap::new());

fn add_to_link(link: Raw, input: Vec<u8>) -> Status {
    lock(&LINKS).get_mut(&link).ok_or(INVALID_HANDLE)?.inputs.push(input);
    Ok(())
}

/// An input's PTX, which may be inside a fatbin.
fn text(input: &[u8]) -> Option<String> {
    let version = device(current().ok()?.ordinal).ok()?.compute_capability;
    Some(device_code::ptx(input, version)?.1.join("\n"))
}

fn link(inputs: &[Vec<u8>]) -> Result<Vec<u8>, Code> {
    if let [only] = inputs {
        return Ok([only, &b"\0"[..]].concat());
    }
    // Programs link CUDA's device runtime for the grid's barrier. The PTX has that inline, so skip
    // it.
    let is_the_runtime = |input: &&Vec<u8>| {
        input.starts_with(b"!<arch>") && input.windows(20).any(|it| it == b"cuda_device_runtime.")
    };
    let texts = inputs.iter().filter(|input| !is_the_runtime(input)).map(|input| text(input));
    match texts.collect::<Option<Vec<_>>>() {
        Some(texts) => Ok((texts.join("\n") + "\0").into_bytes()),
        None => Err(lacking("cuLinkComplete", "cuLinkComplete on code that has no PTX")),
    }
}

exports! {
    after initialised;

    cuLinkCreate | cuLinkCreate_v2(_: u32, _: Raw, _: Raw, out: Ptr<Raw>) {
        let link = new_handle();
        lock(&LINKS).insert(link, Default::default());
        out.set(link)
    }

    cuLinkAddData | cuLinkAddData_v2(link: Raw, _: u32, data: Ptr<u8>, size: usize) {
        // SAFETY: the program gave that many bytes.
        add_to_link(link, unsafe { data.each(size) }.flat_map(Ptr::get).collect())
    }

    cuLinkAddFile | cuLinkAddFile_v2(link: Raw, _: u32, path: Text) {
        add_to_link(link, path.read_file().ok_or(FILE_NOT_FOUND)?)
    }

    cuLinkComplete(handle: Raw, image: Ptr<*const u8>, size: Ptr<usize>) {
        let mut links = lock(&LINKS);
        let Link { inputs, output } = links.get_mut(&handle).ok_or(INVALID_HANDLE)?;
        *output = link(inputs)?;
        size.offer(output.len());
        image.set(output.as_ptr())
    }

    cuLinkDestroy(link: Raw) {
        lock(&LINKS).remove(&link).map(drop).ok_or(INVALID_HANDLE)
    }
}
