//! What `--html` writes.

use serde_json::Value;

use crate::support::MIB;
use crate::with_cu;

fn timeline(page: &str) -> Value {
    let (_, rest) = page.split_once("data-timeline=\"").unwrap();
    serde_json::from_str(&rest.split('"').next().unwrap().replace("&quot;", "\"")).unwrap()
}

fn buffers(sample: &Value) -> u64 {
    sample["own"][0].as_u64().unwrap()
}

#[test]
fn a_long_run_is_thinned_and_keeps_every_spike_and_its_refusal() {
    let project = with_cu();
    let steps = "churn=7001,2 churn=1,9000 churn=9000,2 try take=99999 churn=1,5000 churn=8000,2";
    project.run(&format!("--on dry --device t4 --html p.html -- cu {steps}")).verdict("recovered");
    let timeline = timeline(&project.read("p.html"));
    let samples = timeline["samples"].as_array().unwrap();
    // The start, the context and the refusal are the other three.
    assert_eq!(timeline["changes"], 2 * 24003 + 3);
    assert!(samples.len() < 800, "{}", samples.len());
    let spikes: Vec<_> = samples.iter().map(buffers).filter(|&bytes| bytes > 2 * MIB).collect();
    assert_eq!(spikes, [9000 * MIB, 5000 * MIB]);
    assert_eq!(samples.iter().filter(|sample| sample["refused"].is_object()).count(), 1);
}

#[test]
fn endless_refusals_are_counted_and_the_last_is_marked() {
    let project = with_cu();
    let steps = "try take=20000 ".repeat(300);
    project.run(&format!("--on dry --device t4 --html p.html -- cu {steps} take=30000"));
    let timeline = timeline(&project.read("p.html"));
    let samples = timeline["samples"].as_array().unwrap();
    let asked: Vec<_> = samples.iter().filter_map(|it| it["refused"]["asked"].as_u64()).collect();
    assert_eq!((asked.len(), asked.last()), (51, Some(&(30000 * MIB))));
    assert_eq!(timeline["unmarked_refusals"], 250);
}

#[test]
fn names_stay_text_and_nothing_is_fetched() {
    let project = with_cu();
    let rest = r#"neighbours: [{name: '</script><b a="">', holds: 9 GiB}]"#;
    project
        .write("it.yaml", format!("version: 1\ndevice: t4\non: [dry]\nrun: cu take=9000\n{rest}"));
    project.run("--html p.html --trace t it.yaml");
    let page = project.read("p.html");
    assert!(page.contains("&lt;/script&gt;&lt;b a=&quot;&quot;&gt;"));
    assert_eq!(page.matches("</script>").count(), 1);
    for outside in ["http:", "https:", "src=", "href=", "url(", "@import"] {
        assert!(!page.contains(outside), "{outside}");
    }
    assert_eq!(project.tightfit("explain t --html -").stdout, page);
}

#[test]
fn a_run_with_no_device_call_has_a_page() {
    let project = with_cu();
    project.run("--on dry --device t4 --html p.html -- true").verdict("inconclusive");
    assert_eq!(timeline(&project.read("p.html"))["changes"], 1);
}
