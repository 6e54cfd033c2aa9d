use crate::support::with_cl;
use crate::{BASELINE, Gated, baselined, with_copes};

#[test]
fn junit_and_markdown_give_each_case_its_standing() {
    let project = baselined(&[("grows", "take=100"), ("same", "take=1"), ("gpu", "take=1")]);
    project.edit_baseline("waivers: []", "waivers: [{case: gpu, allow: skipped, reason: no GPU}]");
    project.scenario("grows", "take=300").skipped_scenario("gpu");
    project.gate("--junit junit.xml --markdown summary.md").exits(1);
    let (junit, markdown) = (project.read("junit.xml"), project.read("summary.md"));
    for part in ["tests=\"3\"", "failures=\"1\"", "type=\"growth\"", "<skipped ", "fits (dry)"] {
        assert!(junit.contains(part), "no {part} in {junit}");
    }
    for part in [
        "gate failed: 2 compared",
        "| FAILED | `grows` | fits (dry) |",
        "| +200 MiB |",
        "| ok | `same`",
    ] {
        assert!(markdown.contains(part), "no {part} in {markdown}");
    }
    assert_eq!(project.gate("--markdown -").stdout, markdown);
}

#[test]
fn a_name_stays_text_in_the_baseline_and_in_every_report() {
    let project = with_cl();
    let name = shell_words::quote("- <b>&\"|`x`]]>: #\n# @team\x1b[31m");
    let run = |size| format!("runner --device t4 --on dry --name={name} cl take={size}");
    project.recording("old", &run(100)).exits(0);
    project.recording("new", &run(200)).exits(0);
    project.gate("--update old").exits(0);
    let ran = project.gate("--junit junit.xml --markdown summary.md --html page.html new");
    let page = project.read("page.html");
    assert!(page.contains("- &lt;b&gt;&amp;&quot;|") && !page.contains("- <b>"), "{page}");
    ran.exits(1).says("1 compared").says("FAILED - <b>&\"|`x`]]>: # # @team [31m@device=t4: fits");
    let (junit, markdown) = (project.read("junit.xml"), project.read("summary.md"));
    assert!(
        junit.contains("name=\"- &lt;b&gt;&amp;&quot;|`x`]]&gt;: # # @team [31m@device=t4\""),
        "{junit}"
    );
    assert!(
        markdown.contains("| `` - <b>&\"\\|`x`]]>: # # @team [31m@device=t4 `` |"),
        "{markdown}"
    );
}

fn place_of(comment: &str) -> String {
    let line = include_str!("../programs/copes.c").lines().position(|it| it.contains(comment));
    format!("commit at copes.c:{}", line.unwrap() + 1)
}

#[test]
fn a_growth_names_the_line_that_grew_and_how_to_accept_it() {
    let project = with_copes();
    project.copes("a", "commit=500,100").gate("--update").exits(0);
    let ran = project.copes("a", "commit=500,200").gate("");
    ran.exits(1).says(&format!("200 MiB in {}", place_of("the second")));
    assert!(!ran.stdout.contains(&place_of("the first")), "{}", ran.stdout);
    ran.says("to accept it: run --update");
    ran.says("tightfit gate --baseline baseline.yaml --update scenarios");
    assert!(
        !project.read(BASELINE).contains("copes.c"),
        "a line number would move with every edit"
    );
    project.copes("a", "commit=100,100").gate("").exits(0).says("it reserves 400 MiB less");
}

#[test]
fn a_refusal_shows_the_whole_change_and_the_shortfall() {
    let project = with_copes();
    crate::support::build_c("cu", &["-ldl"]);
    let scenario = |size| format!("device: t4\non: dry\nrun: cu take=8000 pooled={size}\n");
    project.write("scenarios/a.yaml", scenario(32));
    project.gate("--update").exits(0);
    project.write("scenarios/a.yaml", scenario(8224));
    let short = project.run("scenarios/a.yaml").number("/refusal/shortfall_bytes") as f64;
    let short = format!("{:.0} MiB short", short / f64::from(1 << 20));
    let ran = project.gate("--markdown summary.md");
    ran.exits(1).says(&short).says("(+8192 MiB)").says("in perform at cu.c:");
    assert!(!ran.stdout.contains("to spare") && !ran.stdout.contains("pools: "), "{}", ran.stdout);
    let markdown = project.read("summary.md");
    assert!(markdown.contains(&format!("| +8192 MiB or more | {short} |")), "{markdown}");
}

#[test]
fn a_runs_notes_reach_every_report() {
    let project = with_copes();
    project.copes("a", "managed=99000");
    project.gate("--update --junit junit.xml --markdown summary.md").says("is not charged");
    for report in ["junit.xml", "summary.md"] {
        assert!(project.read(report).contains("is not charged"), "{report}");
    }
}

#[test]
fn growth_inside_a_pools_chunk_is_named_by_its_line() {
    crate::support::build_c("requests", &["-ldl"]);
    let project = crate::support::Project::new();
    let gate = |kib: u32, flags: &str| {
        let run = format!("run: [requests, pooled=100, pooled={kib}, free=1, stack=4096]");
        project.write("small.yaml", format!("device: t4\non: dry\n{run}\n"));
        project.tightfit(&format!("gate --baseline small-baseline.yaml small.yaml {flags}"))
    };
    gate(200, "--update").exits(0);
    gate(300, "").exits(1).says("pools: cuMemAllocAsync in ").says(" at requests.c:");
}
