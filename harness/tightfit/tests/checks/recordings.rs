//! The surveys in `recordings/`, run dry as an H200, against what the real card answered.
//!
//! Every result code must be equal, 95% of the steps that move memory must be exact, every other
//! difference must have a known cause, and `docs/fidelity.md` must show the figures.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Value, json};

use crate::support::Project;
use crate::{read, repository};

/// A label and a reading, or a label, a result code and the change in free memory.
type Step = Vec<Value>;

/// The experiment and the step at which we knowingly differ from the card.
type KnownDifference = (&'static str, &'static str);

pub fn cuda_answers_as_the_h200_did() {
    compare(
        "CUDA",
        &[
            // Managed memory is reported and not charged, since the driver can evict it.
            ("managed_and_pinned", "cuMemsetD8 over it"),
            ("managed_and_pinned", "cuMemFree"),
            // An executable graph's own memory, 2 MiB here, is not modelled.
            ("stacks_by_other_launches", "cuGraphInstantiate"),
            // A spoofed device has a PCI address of its own.
            ("device", "attributes 33"),
            ("device", "attributes 34"),
        ],
    );
}

pub fn opencl_answers_as_the_h200_did() {
    compare(
        "OpenCL",
        &[
            // A spoofed device has a PCI address of its own.
            ("device", "PCI_BUS_ID_NV"),
            ("device", "PCI_SLOT_ID_NV"),
            // The list is that of the driver beneath the shim.
            ("device", "EXTENSIONS"),
        ],
    );
}

#[derive(Default)]
struct Agreement {
    equal: usize,
    compared: usize,
}

impl Agreement {
    fn count(&mut self, is_equal: bool) {
        self.equal += usize::from(is_equal);
        self.compared += 1;
    }
}

impl fmt::Display for Agreement {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} of {}", self.equal, self.compared)
    }
}

/// Each experiment's steps. Each entry in a table of readings becomes a step of its own.
fn experiments(recording: &str) -> BTreeMap<String, Vec<Step>> {
    let mut experiments: BTreeMap<String, Vec<Step>> = serde_json::from_str(recording).unwrap();
    for steps in experiments.values_mut() {
        for step in std::mem::take(steps) {
            let Some(table) = step[1].as_object() else {
                steps.push(step);
                continue;
            };
            for (key, value) in table {
                steps.push(vec![json!(format!("{} {key}", label(&step))), value.clone()]);
            }
        }
    }
    experiments
}

fn label(step: &Step) -> &str {
    step[0].as_str().unwrap()
}

fn run_survey(api: &str) -> String {
    let project = Project::new();
    let mut command = project.command(["run", "--on", "dry", "--json", "outcome.json", "--device"]);
    command.arg(repository("recordings/h200-580.device.yaml")).args(["--", "python3"]);
    command.arg(repository(&format!("recordings/survey_{api}.py")));
    let ran = project.finish(command.output().unwrap());
    // A survey asks for what must be refused, so only its own exit code counts, and not the verdict.
    assert_eq!(ran.json["command"]["exited"], 0, "{}", ran.stderr);
    ran.stdout
}

fn compare(api: &str, known: &[KnownDifference]) {
    let real = experiments(&read(&format!("recordings/h200-580-{}.json", api.to_lowercase())));
    let ours = experiments(&run_survey(&api.to_lowercase()));
    let [mut codes, mut moves, mut readings] = <[Agreement; 3]>::default();
    let mut differing = BTreeSet::new();
    for (experiment, real_steps) in &real {
        let our_steps = &ours[experiment];
        let path = |steps: &[Step]| -> Vec<_> {
            steps.iter().map(|step| (label(step).to_owned(), step.len())).collect()
        };
        assert_eq!(path(our_steps), path(real_steps), "{experiment} took another path");
        for (real, ours) in real_steps.iter().zip(our_steps) {
            if real.len() == 2 {
                readings.count(real == ours);
            } else {
                codes.count(real[1] == ours[1]);
                if [&real[2], &ours[2]].iter().any(|it| it.as_f64().is_some_and(|it| it != 0.0)) {
                    moves.count(real[2] == ours[2]);
                }
            }
            if real != ours {
                let place = (experiment.as_str(), label(real));
                assert!(
                    known.contains(&place),
                    "{experiment}: the card gave {real:?}, and we {ours:?}"
                );
                differing.insert(place);
            }
        }
    }
    assert_eq!(differing, known.iter().copied().collect(), "a known difference has gone");
    assert_eq!(codes.equal, codes.compared, "a result code differs");
    assert!(moves.equal * 100 >= moves.compared * 95, "only {moves} changes in memory are exact");
    let row = format!("| {api} | {codes} | {moves} | {readings} |");
    assert!(read("docs/fidelity.md").contains(&row), "docs/fidelity.md lacks the row {row}");
}
