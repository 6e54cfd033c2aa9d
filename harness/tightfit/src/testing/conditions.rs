//! What a case is run under, beyond its devices' names and sizes. A baseline records it, so that a
//! scenario cannot be made easier unseen.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::run::Plan;
use crate::target::{DeviceName, SettledDevice};

/// Each one's value, by its name.
pub type Conditions = BTreeMap<String, String>;

/// Starts the name of a device's figure, which may follow from tightfit's model.
pub const FIGURE: &str = "device ";

/// These decide nothing, or the gate compares them as the device's size.
const LEFT_OUT: [&str; 4] = ["api_name", "total", "memory", "memory_margin"];

pub fn of(plan: &Plan) -> Conditions {
    let mut all = Conditions::new();
    for (position, settled) in plan.target.devices.iter().enumerate() {
        let listed = settled.device.name.parse::<DeviceName>().ok();
        let listed = listed.filter(|name| matches!(name, DeviceName::Catalogue(_)));
        let listed = listed.and_then(|name| SettledDevice::named(&name).ok());
        let usual = listed.map(|listed| listed.spec.figures()).unwrap_or_default();
        let own = settled.spec.figures().into_iter().filter(|figure| !usual.contains(figure));
        for (key, value) in own.filter(|(key, _)| !LEFT_OUT.contains(key)) {
            all.insert(format!("{FIGURE}{position} {key}"), plain(&value));
        }
    }
    for neighbour in &plan.target.neighbours {
        let mut text = neighbour.holds.to_string();
        for (word, trigger) in [("from", &neighbour.arrives), ("until", &neighbour.leaves)] {
            if let Some(trigger) = trigger {
                text += &format!(" {word} {}", plain(&json!(trigger)));
            }
        }
        (all.entry(format!("held on device {}", neighbour.device)))
            .and_modify(|others| *others += &format!(" + {text}"))
            .or_insert(text);
    }
    let frames = plan.target.frames.iter();
    all.extend(frames.map(|(kernel, frame)| (format!("frame of {kernel}"), frame.to_string())));
    if let Some(fault) = &plan.fault {
        all.insert("fault".into(), plain(&json!(fault)));
    }
    if plan.strict_shared_memory {
        all.insert("shared memory".into(), "strict".into());
    }
    if !plan.services.is_empty() {
        all.insert("services".into(), plan.services.len().to_string());
    }
    all
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Object(keys) => {
            let given =
                keys.iter().filter(|(_, it)| !matches!(it, Value::Null | Value::Bool(false)));
            given.map(|(key, it)| format!("{key}={}", plain(it))).collect::<Vec<_>>().join(",")
        }
        other => other.to_string(),
    }
}
