//! `fixtures/make` builds the images from `fixtures/sample.cu`.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixStream;

use tightfit_model::module_code::{Entry, Format, ModuleCode, Reach};
use tightfit_model::{Bytes, DeviceRuntime, FrameSource};
use tightfit_protocol::device_code::{FATBIN_MAGIC, LINKED_MAGIC, ask, at_socket};

use super::{Server, architecture, read};

const LZ4: &[u8] = include_bytes!("fixtures/cuda-12-lz4.fatbin");
const ZSTD: &[u8] = include_bytes!("fixtures/cuda-13-zstd.fatbin");
const CUBIN: &[u8] = include_bytes!("fixtures/relocatable.cubin");
const PTX: &[u8] = include_bytes!("fixtures/sample.ptx");

const PTX_HEAD: &str = ".version 7.0\n.target sm_75\n.address_size 64\n";

fn only_entry(image: &[u8]) -> Entry {
    read(image).expect("the image is readable").entries.remove(0)
}

fn ptx(text: &str) -> Entry {
    only_entry(format!("{PTX_HEAD}{text}").as_bytes())
}

fn frame(entry: &Entry, kernel: &str) -> u64 {
    entry.kernel(kernel).expect("the kernel is listed").frame.0
}

fn parameters(entry: &Entry, kernel: &str) -> Vec<(u32, u32)> {
    let parameters = &entry.kernel(kernel).expect("the kernel is listed").parameters;
    parameters.iter().map(|parameter| (parameter.offset, parameter.size)).collect()
}

/// A fatbin of one entry, with the flags and the unpacked size given.
fn fatbin(kind: u16, flags: u64, unpacked: u64, payload: &[u8]) -> Vec<u8> {
    let length = payload.len() as u64;
    let first = u64::from(kind) | 0x101 << 16 | 64 << 32;
    let words =
        [0x0010_0001_ba55_ed50, 64 + length, first, length, length, 0, 0, flags, 0, unpacked];
    [&words.map(u64::to_le_bytes).concat(), payload].concat()
}

#[test]
fn frames_and_shared_memory_equal_cuobjdumps() {
    let listings = [
        (LZ4, include_str!("fixtures/cuda-12-lz4.usage"), 16),
        (ZSTD, include_str!("fixtures/cuda-13-zstd.usage"), 24),
    ];
    for (image, listing, kernels) in listings {
        let code = read(image).unwrap();
        assert_eq!((listing.lines().count(), code.incomplete), (kernels, false));
        for line in listing.lines() {
            let [name, kernel, stack, shared] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}");
            };
            let built = architecture(name[3..].trim_end_matches('a').parse().unwrap());
            let found = code.entry_for(built).unwrap().kernel(kernel).unwrap();
            // CUDA 12 gives no total for recursion, which leaves the kernel's own 700 words.
            assert_eq!(found.frame, Bytes(stack.parse().unwrap_or(2800)), "{line}");
            let reserved = Bytes::kib((built.major >= 9).into());
            assert_eq!(found.static_shared_memory, Bytes(shared.parse().unwrap()) - reserved);
        }
    }
}

#[test]
fn every_format_tells_the_same_story() {
    let entries: Vec<_> = [LZ4, ZSTD, CUBIN, PTX]
        .into_iter()
        .flat_map(|image| read(image).unwrap().entries)
        .collect();
    assert_eq!(entries.len(), 10);
    for entry in &entries {
        let sizes =
            ["table", "seeds", "counts", "weights"].map(|name| entry.global(name).unwrap().size.0);
        assert_eq!(sizes, [100_000, 6, 28, 64]);
        assert!((100_118..100_200).contains(&entry.globals_size.0));
        assert_eq!(entry.runtime, DeviceRuntime::Malloc);
        let heap_users =
            entry.kernels.iter().filter(|kernel| kernel.runtime == DeviceRuntime::Malloc);
        assert_eq!(heap_users.map(|kernel| &kernel.name).collect::<Vec<_>>(), ["allocates"]);
        assert_eq!(parameters(entry, "plain"), [(0, 1), (8, 8), (16, 16), (32, 2)]);
        assert_eq!(parameters(entry, "big_parameter"), [(0, 8), (8, 8000)]);
        assert_eq!(entry.kernel("plain").unwrap().static_shared_memory, Bytes(400));
        assert_eq!(entry.kernels.len(), 8);
        assert!(entry.kernels.iter().all(|kernel| kernel.code > Bytes::ZERO));
        assert!(entry.code >= entry.kernels.iter().map(|kernel| kernel.code).sum());
    }
}

#[test]
fn unlinked_code_is_totalled_over_its_call_tree() {
    let frames =
        |image| ["call_tree", "indirect", "recurses"].map(|name| frame(&only_entry(image), name));
    assert_eq!(frames(PTX), [6000, 4800, 2800]);
    // The same arrays, and the registers that the calls save.
    assert_eq!(frames(CUBIN), [6032, 4808, 2800]);
}

#[test]
fn a_target_runs_the_entry_that_its_driver_would_choose() {
    let chosen = |image, target| {
        let code = read(image).unwrap();
        let entry = code.entry_for(architecture(target))?;
        Some((entry.format, entry.architecture.to_string(), entry.reach))
    };
    let entry = |format, built: &str, reach| Some((format, built.to_owned(), reach));
    assert_eq!(chosen(ZSTD, 75), None);
    assert_eq!(chosen(ZSTD, 80), entry(Format::Ptx, "8.0", Reach::Portable));
    assert_eq!(chosen(ZSTD, 89), entry(Format::Cubin, "8.6", Reach::Portable));
    assert_eq!(chosen(ZSTD, 100), entry(Format::Cubin, "10.0", Reach::Exact));
    assert_eq!(chosen(ZSTD, 103), entry(Format::Ptx, "10.0", Reach::Family));
    assert_eq!(chosen(ZSTD, 110), entry(Format::Ptx, "8.0", Reach::Portable));
    assert_eq!(chosen(LZ4, 90), entry(Format::Cubin, "9.0", Reach::Exact));
    assert_eq!(chosen(CUBIN, 90), entry(Format::Cubin, "9.0", Reach::Exact));
    assert_eq!(chosen(CUBIN, 120), None);
}

#[test]
fn a_kernel_carries_the_frames_of_other_architectures() {
    let code = read(ZSTD).unwrap();
    let kernel = code.kernel("by_architecture", architecture(120)).unwrap();
    let frames = [(86, 3440), (100, 4000), (120, 4800)];
    assert_eq!(kernel.cubin_frames, frames.map(|(built, size)| (architecture(built), Bytes(size))));
    assert_eq!((kernel.frame, kernel.frame_source), (Bytes(3200), FrameSource::Ptx));

    let beyond_exact = code.kernel("by_architecture", architecture(103)).unwrap();
    assert!(beyond_exact.cubin_frames.iter().all(|(built, _)| built.major != 10));
    assert_eq!(beyond_exact.frame, Bytes(4000));

    let no_ptx = read(CUBIN).unwrap().kernel("plain", architecture(120)).unwrap();
    assert_eq!(no_ptx.frame_source, FrameSource::Unknown);
    assert_eq!(code.kernel("leaf", architecture(120)), None);
}

#[test]
fn ptx_as_people_write_it() {
    let entry = ptx(r#"
        .file 1 "a;{.cu" /* .global .b8 commented[9]; */
        .extern .global .b8 elsewhere[1000];
        .extern .shared .align 16 .b8 dynamic[];
        .global.v4.f32 vectors[0x10], one; // .global .b8 commented[9];
        .const .s16 rows[][2] = {{1, 2}, {3, 4}, {5, 6}};
        .shared .u32 used[8];
        .shared .u32 unused[8];
        .extern .func (.param .b32 r) vprintf (.param .b64 a, .param .b64 b);
        .func (.param .b64 r) malloc (.param .b64 size) { .local .b8 own[4]; ret; }
        .entry bare { ret; }
        .entry k(.param .u8 a, .param .u64 .ptr .global .align 64 b) .maxntid 1, 1, 1
        .pragma "nounroll"; {
            .local .u8 first; .local .align 8 .b8 second[010];
            .loc 1 2 3
            again: @!p ld.global.v2.u32 {%r1, %r2}, [%rd1];
            ld.shared.u32 %r1, [used+4]; st.shared.u32 [used], %r1;
            { .param .b64 r; call (r), malloc, (r); @p call.uni (r), vprintf, (r, r); }
        }
        .section .debug_info { .b8 1 .b64 k }"#);
    let globals: Vec<_> = entry.globals.iter().map(|found| (&*found.name, found.size.0)).collect();
    assert_eq!(globals, [("vectors", 256), ("one", 16), ("rows", 12)]);
    assert_eq!((frame(&entry, "k"), frame(&entry, "bare")), (20, 0));
    assert_eq!(parameters(&entry, "k"), [(0, 1), (8, 8)]);
    assert_eq!(entry.kernel("k").unwrap().static_shared_memory, Bytes(32));
    // The module has a `malloc` of its own.
    assert_eq!(entry.runtime, DeviceRuntime::Printf);
}

#[test]
fn ptx_reads_the_same_with_windows_line_ends_and_a_closing_nul() {
    let text = String::from_utf8_lossy(PTX).replace('\n', "\r\n") + "\0\0";
    assert_eq!(read(text.as_bytes()), read(PTX));
}

#[test]
fn malloc_is_found_from_anywhere_on_a_cycle() {
    let entry = ptx("
        .extern .func malloc; .func b;
        .func a { call b; call malloc; }
        .func b { call a; }
        .entry from_a { call a; }
        .entry from_b { call b; }");
    assert_eq!(
        ["from_a", "from_b"].map(|name| entry.kernel(name).unwrap().runtime),
        [DeviceRuntime::Malloc; 2]
    );
}

#[test]
fn a_long_chain_of_double_calls_overflows_nothing() {
    let link = |n: u32| format!(".func f{} {{ .local .b32 x; call f{n}; call f{n}; }}\n", n + 1);
    let chain: String = (0..20_000).map(link).collect();
    let entry = ptx(&format!(".func f0 {{}} {chain} .entry k {{ call f20000; }}"));
    assert_eq!(frame(&entry, "k"), 80_000);
}

#[test]
fn a_variable_whose_size_cannot_be_known_makes_the_module_unreadable() {
    for declaration in [".b64 x[0xffffffffffffffff][9]", ".unheard x[100]"] {
        let text = format!("{PTX_HEAD}.entry k {{ .local {declaration}; }}");
        assert_eq!(read(text.as_bytes()), None, "{declaration}");
    }
}

#[test]
fn ptx_that_the_engine_cannot_run_is_still_read() {
    let text = b"# 1 \"caf\xe9.ptx\"
        .version 9.9 .target texmode_independent, sm_75 .address_size 32
        .unheard 1, 2;
        .global .samplerref sampler = {addr_mode_0 = clamp_to_edge, filter_mode = nearest};
        .entry k(.param .texref image) .unheard .maxntid 32, 2 {
            .global .u32 inner;
            .local .b32 words<4>, table[2 * 8];
            .reg .unheard %x<2>;
            unheard.shared::cta.b4 [%x0, {%x1}];
        }";
    let entry = only_entry(text);
    let globals: Vec<_> = entry.globals.iter().map(|found| (&*found.name, found.size.0)).collect();
    assert_eq!(globals, [("sampler", 8), ("inner", 4)]);
    assert_eq!(frame(&entry, "k"), 80);
    assert_eq!(entry.kernel("k").unwrap().block.launch_bound, Some(64));
}

#[test]
fn what_cannot_be_read_is_said_so() {
    let host_program = fs::read("/bin/sh").unwrap();
    for image in [b"".as_slice(), b"hello", &PTX[..PTX.len() / 2], &ZSTD[..999], &host_program] {
        assert_eq!(read(image), None);
    }
    let unread = Some(ModuleCode { needs_doubles: false, entries: Vec::new(), incomplete: true });
    assert_eq!(read(&fatbin(1, 0, 0, PTX)), read(PTX));
    assert_eq!(read(&fatbin(2, 0, 0, PTX)), unread);
    for compression in [0x2000, 0x8000] {
        assert_eq!(read(&fatbin(2, compression, u64::MAX, b"tiny")), unread);
        assert_eq!(read(&fatbin(2, compression, 1 << 30, b"tiny")), unread);
    }
    let lto_ir = 8;
    assert_eq!(read(&fatbin(lto_ir, 0, 0, b"anything")), Some(ModuleCode::default()));
}

#[test]
fn damaged_images_never_panic() {
    let mut random = fastrand::Rng::with_seed(3);
    for (image, rounds) in [(LZ4, 200), (ZSTD, 40), (CUBIN, 1500), (PTX, 400)] {
        let whole = read(image);
        let mut changed = 0;
        for _ in 0..rounds {
            let mut damaged = image.to_vec();
            for _ in 0..random.usize(1..24) {
                let (at, from) = (random.usize(..image.len() - 8), random.usize(..image.len() - 8));
                match random.u8(..4) {
                    0 => damaged[at..at + 8].fill(0xff),
                    1 => damaged.copy_within(from..from + 8, at),
                    _ => damaged[at] = random.u8(..),
                }
            }
            if random.u8(..8) == 0 {
                damaged.truncate(random.usize(..image.len()));
            }
            changed += usize::from(read(&damaged) != whole);
        }
        assert!(changed > rounds / 8, "only {changed} rounds damaged anything that is read");
    }
}

#[test]
fn the_server_answers_in_a_deep_folder_while_another_question_stalls() {
    let top = tempfile::tempdir().unwrap();
    let folder = top.path().join("deep/".repeat(40));
    fs::create_dir_all(&folder).unwrap();
    let _server = Server::start(&folder, Vec::new()).unwrap();
    let mut stalled = at_socket(&folder, UnixStream::connect_addr).unwrap();
    stalled.write_all(&1000_u64.to_le_bytes()).unwrap();

    let far_past_a_socket_buffer = [CUBIN, &vec![0; 20 << 20]].concat();
    assert_eq!(
        ask::<ModuleCode>(&folder, &far_past_a_socket_buffer).unwrap(),
        read(CUBIN).unwrap()
    );
    assert_eq!(ask::<ModuleCode>(&folder, b"not an image"), None);
}

#[test]
fn a_dropped_server_answers_no_more() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::start(folder.path(), Vec::new()).unwrap();
    assert!(ask::<ModuleCode>(folder.path(), PTX).is_some());
    drop(server);
    assert_eq!(ask::<ModuleCode>(folder.path(), PTX), None);
}

#[test]
fn variables_have_their_storage_and_first_bytes_in_every_entry() {
    use tightfit_model::module_code::Storage::{Constant, Global, Managed};
    for entry in [LZ4, ZSTD, CUBIN].into_iter().flat_map(|image| read(image).unwrap().entries) {
        let [seeds, counts, weights] =
            ["seeds", "counts", "weights"].map(|name| entry.global(name).unwrap());
        assert_eq!([seeds.storage, counts.storage, weights.storage], [Global, Managed, Constant]);
        assert_eq!(seeds.initial.as_ref().unwrap()[..5], [1, 0, 2, 0, 3]);
        assert_eq!(counts.initial, Some(Vec::new()));
    }
    // These hold the addresses of functions, which only linking settles.
    for image in [PTX, CUBIN] {
        assert_eq!(only_entry(image).global("choices").unwrap().initial, None);
    }
}

#[test]
fn initializers_of_ptx_become_bytes() {
    let initial = |declaration: &str| {
        let text = format!(".version 8.0 .target sm_80 .global {declaration};");
        read(text.as_bytes()).unwrap().entries[0].globals[0].initial.clone()
    };
    assert_eq!(initial(".s16 a[2][1] = {{-2}, {0x10}}"), Some(vec![0xfe, 0xff, 16, 0]));
    assert_eq!(initial(".f32 a[] = {0f3F800000, -2.0}"), Some(vec![0, 0, 128, 63, 0, 0, 0, 192]));
    assert_eq!(initial(".u8 a[2][2] = {{1}, {2}}"), Some(vec![1, 0, 2]));
    assert_eq!(initial(".u8 a[2][100000] = {{1}, {2}}"), None);
    assert_eq!(initial(".u8 a = 1 ? 2 : 3"), None);
    assert_eq!(initial(".u64 a = generic(b)"), None);
}

#[test]
fn relocatable_code_has_the_ptx_of_its_objects() {
    let empty = [&FATBIN_MAGIC[..], &[1, 0, 16, 0], &[0; 8]].concat();
    let image = [&LINKED_MAGIC[..], &empty, LZ4, LZ4].concat();
    let (device, built) = (architecture(120), architecture(70));
    let code = read(&image).unwrap();
    assert!(code.entry_for(device).is_some_and(|entry| entry.kernel("plain").is_some()));
    let (found, texts) = super::text::best(&image, device).unwrap();
    assert_eq!((found, texts.len()), (built, 2));
    assert!(texts.iter().all(|text| text.matches(".entry plain").count() == 1));
    assert_eq!(super::text::best(&image[..image.len() - 1], device), None);
}
