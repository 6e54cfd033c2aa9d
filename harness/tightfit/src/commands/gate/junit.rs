//! A comparison as JUnit XML, with a test case for each case.

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::compare::{CaseRow, Comparison, Standing};
use super::report::NOTHING_COMPARED;
use crate::text::quote::one_line;

const SUITE: &str = "tightfit gate";

impl Comparison {
    pub fn junit(&self) -> Result<String> {
        let mut cases: Vec<TestCase> = self.rows.iter().map(test_case).collect();
        if self.compared() == 0 {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message(NOTHING_COMPARED);
            cases.push(TestCase::new("something was compared", status));
        }
        let mut suite = TestSuite::new(SUITE);
        for mut case in cases {
            case.set_classname(SUITE);
            suite.add_test_case(case);
        }
        let mut report = Report::new(SUITE);
        report.add_test_suite(suite);
        Ok(report.to_string()?)
    }
}

fn test_case(row: &CaseRow) -> TestCase {
    let mut status = match row.standing() {
        Standing::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Standing::Waived => TestCaseStatus::skipped(),
        Standing::New | Standing::Passed => TestCaseStatus::success(),
    };
    // The first that is not waived, else the first.
    if let Some(finding) = row.findings.iter().min_by_key(|finding| finding.waived.is_some()) {
        status.set_type(finding.rule.to_string()).set_message(finding.to_string());
        status.set_description(row.lines().join("\n"));
    }
    let mut case = TestCase::new(one_line(&row.name), status);
    if let Some(summary) = row.summary() {
        let notes = row.notes.iter().map(|note| one_line(note));
        case.set_system_out([summary].into_iter().chain(notes).collect::<Vec<_>>().join("\n"));
    }
    case
}
