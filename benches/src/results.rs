//! The results file. It is written after each case, so that a run which is cut short loses nothing.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use csv::{ReaderBuilder, StringRecord, Writer};

use crate::timing::Bench;

pub struct Results {
    path: PathBuf,
    /// The lines that say what was measured, and on what.
    versions: String,
    /// That of the file's earlier rows.
    pytorch: Option<String>,
    rows: Vec<StringRecord>,
}

const COLUMNS: [&str; 5] = ["case", "ms", "peer", "peer_ms", "copy_ms"];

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
            rows: ReaderBuilder::new()
                .comment(Some(b'#'))
                .from_reader(earlier.as_bytes())
                .records()
                .collect::<Result<_, _>>()?,
        })
    }

    /// Replaces any earlier row of the same case.
    pub fn save(&mut self, bench: &Bench, row: [&str; COLUMNS.len()]) -> Result<()> {
        self.rows.retain(|earlier| earlier[0] != *row[0]);
        self.rows.push(row.into_iter().collect());
        self.write(bench)
    }

    pub fn remove(&mut self, bench: &Bench, case: &str) -> Result<()> {
        self.rows.retain(|earlier| earlier[0] != *case);
        self.write(bench)
    }

    fn write(&self, bench: &Bench) -> Result<()> {
        let pytorch = bench.pytorch.borrow().version.clone().or(self.pytorch.clone());
        let pytorch = pytorch.map_or(String::new(), |version| format!("# PyTorch: {version}\n"));
        let mut file = Writer::from_writer(format!("{}{pytorch}", self.versions).into_bytes());
        file.write_record(COLUMNS)?;
        self.rows.iter().try_for_each(|row| file.write_record(row))?;
        Ok(fs::write(&self.path, file.into_inner()?)?)
    }
}
