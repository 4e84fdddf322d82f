//! The benchmark's results files.

use anyhow::{Context, Result};

use crate::shell;

pub const RESULTS: &str = "benches/results/h100.csv";
pub const H200_RESULTS: &str = "benches/results/h200.csv";
pub const LENGTHS: &str = "benches/results/h100-lengths.csv";

#[derive(serde::Deserialize)]
pub struct Row {
    pub case: String,
    pub ms: f64,
    pub peer: String,
    pub peer_ms: f64,
    pub copy_ms: f64,
}

impl Row {
    pub fn speedup(&self) -> f64 {
        self.peer_ms / self.ms
    }

    pub fn family(&self) -> &str {
        self.case.split('/').next().unwrap_or_default()
    }
}

pub fn read(path: &str) -> Result<Vec<Row>> {
    let reader = csv::ReaderBuilder::new().comment(Some(b'#')).from_path(shell::path(path));
    reader.and_then(|mut reader| reader.deserialize().collect()).with_context(|| format!("can't read {path}"))
}

pub fn find<'a>(rows: &'a [Row], case: &str) -> Result<&'a Row> {
    rows.iter().find(|row| row.case == case).with_context(|| format!("the results lack {case}"))
}
