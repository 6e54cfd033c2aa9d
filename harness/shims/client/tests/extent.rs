//! The driver's calls take an image with no length, so the shim must find where it ends.

use tightfit_client::device_code::extent;

fn length<T>(image: &[T]) -> Option<usize> {
    // SAFETY: each test passes a whole image, which outlives the result.
    unsafe { extent(image.as_ptr().cast()) }.map(<[u8]>::len)
}

/// An ELF header, then tables and data wherever `words` put them.
fn elf(words: &[(usize, u64)]) -> Vec<u64> {
    let mut image = vec![0; 128];
    image[0] = u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\x33");
    words.iter().for_each(|&(offset, word)| image[offset / 8] = word);
    image
}

#[test]
fn text_ends_at_its_nul() {
    assert_eq!(length(b".version 7.0\0more"), Some(12));
    assert_eq!(length(b"\0"), Some(0));
    // SAFETY: null is allowed.
    assert_eq!(unsafe { extent(std::ptr::null()) }, None);
}

#[test]
fn a_fatbin_and_its_wrapper_give_the_fatbin() {
    let fatbin = [0x0010_0001_ba55_ed50_u64, 8, 0, 0];
    assert_eq!(length(&fatbin), Some(24));
    assert_eq!(length(&[0x1_4662_43b1, fatbin.as_ptr().expose_provenance(), 0]), Some(24));
    assert_eq!(length(&[0x1_4662_43b1_u64, 0, 0]), None);
    assert_eq!(length(&[fatbin[0], u64::MAX]), None);
}

#[test]
fn a_cubin_ends_with_its_last_table_or_section() {
    let two_sections_at_64 = [(40, 64), (56, 2 << 32)];
    let with = |more: &[(usize, u64)]| length(&elf(&[&two_sections_at_64, more].concat()));
    assert_eq!(with(&[]), Some(192));
    let one_segment_at_192 = [(32, 192), (48, 56 << 48), (56, 2 << 32 | 1)];
    assert_eq!(with(&one_segment_at_192), Some(248));
    let section_of_type = |kind: u64| [(128, kind << 32), (152, 200), (160, 700)];
    assert_eq!(with(&section_of_type(1)), Some(900));
    let without_bytes = 8;
    assert_eq!(with(&section_of_type(without_bytes)), Some(192));
    let counted_in_the_first_section = [(56, 0), (96, 3)];
    assert_eq!(with(&counted_in_the_first_section), Some(256));
    assert_eq!(with(&[(40, u64::MAX)]), None);
}
