//! Small run records for tests.

use crate::{
    BaselineStatus, CatchKind, DefectClass, Digest, EvaluatedFault, FORMAT_VERSION, Fault, FaultId, FileIndex,
    Function, MissCause, RunRecord, SiteId, SourceFile, Span, Test, TestIndex, TestKind, Verdict,
};

pub fn create_caught_verdict() -> Verdict {
    Verdict::Caught { how: CatchKind::Failure, by: Some(TestIndex(0)), output: "assertion failed".into() }
}

pub fn create_missed_verdict(cause: MissCause) -> Verdict {
    let tests = if cause == MissCause::NeverReached { Vec::new() } else { vec![TestIndex(0)] };
    Verdict::Missed { cause, test_count: tests.len() as u32, tests }
}

/// Creates a finished run of package `demo`, with one passing test and no files.
pub fn create_record() -> RunRecord {
    let test = Test {
        name: "tests::works".into(),
        package: "demo".into(),
        target: "--lib".into(),
        kind: TestKind::Unit,
        baseline_status: BaselineStatus::Passes,
        seconds: 0.001,
        evaluation_seconds: 0.01,
        faults_reached: 1,
        catches: None,
    };
    let mut record = RunRecord { format_version: FORMAT_VERSION, workspace: "demo".into(), ..RunRecord::default() };
    record.tests.push(test);
    record.scope.cargo.packages.push("demo".into());
    record
}

impl RunRecord {
    /// Adds a file with one function, `f`, that spans all of `text`.
    pub fn with_file(mut self, path: &str, text: &str) -> RunRecord {
        let functions = vec![Function { name: "f".into(), span: Span::from(0..text.len()) }];
        self.files.push(SourceFile {
            path: path.into(),
            package: "demo".into(),
            text: text.into(),
            functions,
            churn: None,
        });
        self
    }

    /// Adds a fault that replaces the first `original` in the last file.
    pub fn with_fault(mut self, original: &str, replacement: &str, verdict: Verdict) -> RunRecord {
        let file = self.files.last().expect("a file was added first");
        let start = file.text.find(original).expect("the file holds the original text");
        let fault = Fault {
            id: FaultId(Digest::from_parts([file.path.as_str(), original, replacement])),
            site: SiteId(Digest::from_parts([file.path.as_str(), original])),
            file: FileIndex(self.files.len() as u32 - 1),
            function: "f".into(),
            span: Span::from(start..start + original.len()),
            replacement: replacement.into(),
            operator: "boundary".into(),
            class: DefectClass::Checking,
            description: format!("replace `{original}` with `{replacement}`"),
            low_priority: None,
        };
        self.faults.push(EvaluatedFault {
            fault,
            verdict,
            provenance: None,
            accepted: None,
            seen_missed: false,
            in_other_shard: false,
        });
        self
    }
}
