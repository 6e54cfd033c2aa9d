//! The linker. PTX is joined as text, which is all that reading it needs.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tightfit_cuda_abi::{Code, Ptr, Raw, Status, Text};

use crate::{FILE_NOT_FOUND, INVALID_HANDLE, initialised, lacking, lock, new_handle};

#[derive(Default)]
struct Link {
    inputs: Vec<Vec<u8>>,
    output: Vec<u8>,
}

static LINKS: Mutex<BTreeMap<Raw, Link>> = Mutex::new(BTreeMap::new());

fn add_to_link(link: Raw, input: Vec<u8>) -> Status {
    lock(&LINKS).get_mut(&link).map(|link| link.inputs.push(input)).ok_or(INVALID_HANDLE)
}

fn link(inputs: &[Vec<u8>]) -> Result<Vec<u8>, Code> {
    if let [only] = inputs {
        return Ok([only, &b"\0"[..]].concat());
    }
    let texts = inputs.iter().map(|input| Some(str::from_utf8(input).ok()?.trim_end_matches('\0')));
    match texts.map(|text| text.filter(|text| !text.contains('\0'))).collect::<Option<Vec<_>>>() {
        Some(texts) => Ok((texts.join("\n") + "\0").into_bytes()),
        None => Err(lacking("cuLinkComplete", "cuLinkComplete on more than PTX")),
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
