//! The results file. It is written after each case, so that a run which is cut short loses nothing.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::timing::Bench;

pub struct Results {
    path: PathBuf,
    /// The lines that say what was measured, and on what.
    versions: String,
    /// That of the file's earlier rows.
    pytorch: Option<String>,
    rows: Vec<String>,
}

impl Results {
    /// Keeps the rows that the file has. The harness is in `folder`.
    pub fn open(path: PathBuf, bench: &Bench, folder: &Path) -> Result<Self> {
        let earlier = if path.exists() { fs::read_to_string(&path)? } else { String::new() };
        let query = ["--query-gpu=driver_version", "--format=csv,noheader", "--id=0"];
        let driver = String::from_utf8(Command::new("nvidia-smi").args(query).output()?.stdout)?;
        let built = fs::read_to_string(folder.join("versions.txt"))?;
        Ok(Self {
            path,
            versions: format!("# card: {}\n# driver: {}\n{built}", bench.gpu.name(), driver.trim()),
            pytorch: earlier.lines().find_map(|line| line.strip_prefix("# PyTorch: ")).map(String::from),
            rows: earlier.lines().filter(|row| row.contains('/') && !row.starts_with('#')).map(String::from).collect(),
        })
    }

    /// Replaces any earlier row of the same case.
    pub fn save(&mut self, bench: &Bench, row: String) -> Result<()> {
        self.rows.retain(|earlier| case_of(earlier) != case_of(&row));
        self.rows.push(row);
        self.write(bench)
    }

    pub fn remove(&mut self, bench: &Bench, case: &str) -> Result<()> {
        self.rows.retain(|earlier| case_of(earlier) != case);
        self.write(bench)
    }

    fn write(&self, bench: &Bench) -> Result<()> {
        let pytorch = bench.pytorch.borrow().version.clone().or(self.pytorch.clone());
        let pytorch = pytorch.map_or(String::new(), |version| format!("# PyTorch: {version}\n"));
        let text = format!("{}{pytorch}case,ms,peer,peer_ms,copy_ms\n{}\n", self.versions, self.rows.join("\n"));
        Ok(fs::write(&self.path, text)?)
    }
}

fn case_of(row: &str) -> &str {
    row.split(',').next().unwrap_or_default()
}
