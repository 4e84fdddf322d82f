//! PyTorch as a peer, in a process of its own that runs `benches/peers/pytorch.py`.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::timing::{Bench, Bytes};

/// What PyTorch made of one case.
#[derive(serde::Deserialize)]
pub struct Answer {
    pub ms: f32,
    /// For a case that calls warpsort from Python too.
    pub our_ms: Option<f32>,
    /// Of each output.
    digests: Vec<u64>,
    version: String,
}

impl Answer {
    /// Fails unless these are the right outputs, with 64-bit indices.
    pub fn expect<const N: usize>(&self, bench: &Bench, outputs: [Bytes; N]) -> Result<()> {
        ensure!(self.digests.len() == N, "PyTorch has {} outputs", self.digests.len());
        for (Bytes(address, bytes), &expected) in outputs.into_iter().zip(&self.digests) {
            ensure!(bench.peers.sum("digest", &[address], bytes)? == expected, "the output differs from PyTorch's");
        }
        Ok(())
    }
}

/// It starts with the first case that needs it.
pub struct PyTorch {
    script: PathBuf,
    process: Option<(Child, BufReader<ChildStdout>)>,
    pub version: Option<String>,
}

impl PyTorch {
    pub fn in_folder(folder: &Path) -> Self {
        Self { script: folder.join("pytorch.py"), process: None, version: None }
    }

    pub fn ask(&mut self, case: &serde_json::Value) -> Result<Answer> {
        let (child, answers) = match &mut self.process {
            Some(process) => process,
            unstarted => {
                let mut python = Command::new("python3");
                let mut child = python
                    .arg(&self.script)
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .spawn()
                    .context("can't start python3")?;
                let answers = BufReader::new(child.stdout.take().context("no pipe")?);
                unstarted.insert((child, answers))
            }
        };
        writeln!(child.stdin.as_mut().context("no pipe")?, "{case}")?;
        let answer: Answer = serde_json::from_str(&answers.lines().next().context("PyTorch gave no answer")??)?;
        self.version = Some(answer.version.clone());
        Ok(answer)
    }
}
