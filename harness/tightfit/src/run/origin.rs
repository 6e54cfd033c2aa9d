//! What ties a trace to the command and the build that it was recorded from.

use super::Plan;
use crate::trace::Origin;

pub fn of(_: &Plan) -> Option<Origin> {
    None
}
