//! A listing as people save and quote it gives the same scenario as a clean one.

use crate::{listing, new};

const FORMS: [(&str, &str); 8] = [
    ("table.txt", ""),
    ("table-mig.txt", "--gpu 0:1"),
    ("query.txt", ""),
    ("columns.txt", "--gpu 1"),
    ("list.txt", "--gpu 0:1"),
    ("device-query.txt", ""),
    ("clinfo-amd.txt", ""),
    ("pytorch.txt", ""),
];

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

#[test]
fn saving_and_quoting_change_nothing() {
    for (name, flags) in FORMS {
        let text = listing(name);
        let clean = new(&text, flags).exits(0).stdout.clone();
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let variants: [Vec<u8>; 6] = [
            windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            windows.into(),
            each_line(&text, |line| format!("  {} \t\n", line.replace("  ", "\u{a0}"))).into(),
            each_line(&format!("It fails:\n```text\n{text}```"), |line| format!("> > {line}"))
                .into(),
            each_line(&text, |line| format!("2026-01-02T03:04:05.678Z \u{1b}[1m{line}\u{1b}[0m"))
                .into(),
            format!("### Listing\n\n<details>\n\n```\n{text}```\n</details>\n\nThanks!").into(),
        ];
        for (position, variant) in variants.into_iter().enumerate() {
            assert_eq!(new(variant, flags).exits(0).stdout, clean, "{name}, variant {position}");
        }
        for prefix in [
            "prover-1  | ",
            "Dec 26 07:00:00 rig prover[812]: ",
            "build\tRun it\t2026-01-02T03:04:05.678Z ",
            " 0: ",
        ] {
            let logged = each_line(&text, |line| format!("{prefix}{line}"));
            assert_eq!(new(logged, flags).exits(0).stdout, clean, "{name} after {prefix}");
        }
        for other_case in [text.to_uppercase(), text.to_lowercase()] {
            assert_eq!(
                new(other_case, flags).exits(0).stdout.to_lowercase(),
                clean.to_lowercase(),
                "{name}"
            );
        }
    }
}

#[test]
fn a_table_that_markdown_joined_into_one_line_is_read() {
    let table = listing("table.txt");
    assert_eq!(new(table.replace('\n', " "), "").exits(0).stdout, new(table, "").stdout);
}

#[test]
fn columns_that_a_spreadsheet_saved_are_read() {
    let header = "name,memory.total [MiB],memory.used [MiB],compute_cap";
    let clean = new(format!("{header}\nTesla T4,15360,9000,7.5"), "").exits(0).stdout.clone();
    crate::assert_has(&clean, &["total: 15360 MiB", "# held: 9000 MiB"]);
    for saved in [
        format!("{header}\nTesla T4,\"15,360\",\"9,000\",7.5"),
        format!("{}\nTesla T4;15360;9000;7,5", header.replace(',', ";")),
        format!("{}\nTesla T4\t15,360 MiB\t9,000 MiB\t7.5", header.replace(',', "\t")),
        format!("nvidia-smi --query-gpu=\"{header}\" --format=csv\nTesla T4, 15360, 9000, 7.5"),
    ] {
        assert_eq!(new(&saved, "").exits(0).stdout, clean, "{saved}");
    }
}
