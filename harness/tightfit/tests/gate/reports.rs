use crate::support::with_cl;
use crate::{Gated, baselined};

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
    let ran = project.gate("--junit junit.xml --markdown summary.md new");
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
