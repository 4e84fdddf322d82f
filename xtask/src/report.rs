//! `cargo xtask report`: writes a page of results for each card, and the charts from the results files.

use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result};

use crate::results::{H200_RESULTS, LENGTHS, RESULTS, Row, find, read};
use crate::{charts, shell};

pub fn run() -> Result<()> {
    charts::speedups(&read(RESULTS)?, &shell::path("docs/speedups.svg"))?;
    charts::lengths(&read(LENGTHS)?, &shell::path("docs/lengths.svg"))?;
    write_page(RESULTS, "docs/results.md", "Results")?;
    write_page(H200_RESULTS, "docs/results-h200.md", "Results on an H200")
}

fn write_page(results: &str, path: &str, title: &str) -> Result<()> {
    let mut rows = read(results)?;
    let mut page = format!(
        "# {title}\n\n`cargo xtask report` writes this page from `{results}`. [Performance](performance.md) explains the cases and the method. Losses are bold.\n\n"
    );
    for line in fs::read_to_string(shell::path(results))?.lines().filter_map(|line| line.strip_prefix("# ")) {
        writeln!(page, "- {line}")?;
    }
    rows.sort_by(|a, b| a.family().cmp(b.family()));
    page += &summary(&rows)?;
    page += &sorted_needles(&rows)?;
    for family in rows.chunk_by(|a, b| a.family() == b.family()) {
        writeln!(
            page,
            "\n## `{}`\n\n| Case | ms | Peer | Peer ms | Speed-up | Copy ms |\n| --- | --: | --- | --: | --: | --: |",
            family[0].family()
        )?;
        for row in family {
            let case = &row.case[row.family().len() + 1..];
            writeln!(
                page,
                "| `{case}` | {:.4} | `{}` | {:.4} | {} | {:.4} |",
                row.ms,
                row.peer,
                row.peer_ms,
                ratio(row.speedup()),
                row.copy_ms
            )?;
        }
    }
    Ok(fs::write(shell::path(path), page)?)
}

fn ratio(ratio: f64) -> String {
    if ratio < 0.995 { format!("**{ratio:.2}×**") } else { format!("{ratio:.2}×") }
}

/// Each family's mean and worst speed-up over other libraries. The `rows` are in order of family.
fn summary(rows: &[Row]) -> Result<String> {
    let mut table = String::from(
        "\n## Summary\n\nThe speed-up over each case's fastest peer. Cases against warpsort itself are left out, as are those whose peer \
         takes under a microsecond, which is too quick to time.\n\n| Family | Cases | Geometric mean | Worst | Worst case |\n| --- | --: | --: | --: | --- |\n",
    );
    let is_against_us = |row: &Row| row.peer.starts_with("warpsort") || row.family() == "growth";
    let rows: Vec<_> = rows.iter().filter(|row| !is_against_us(row) && row.peer_ms >= 0.001).collect();
    for family in rows.chunk_by(|a, b| a.family() == b.family()) {
        let cases = family.len();
        let mean = (family.iter().map(|row| row.speedup().ln()).sum::<f64>() / cases as f64).exp();
        let worst = family.iter().min_by(|a, b| a.speedup().total_cmp(&b.speedup())).context("a family is empty")?;
        let [mean, least] = [mean, worst.speedup()].map(ratio);
        writeln!(table, "| `{}` | {cases} | {mean} | {least} | `{}` |", worst.family(), worst.case)?;
    }
    Ok(table)
}

/// The sorted search against our plain one and against CUB, by size and share of needles.
fn sorted_needles(rows: &[Row]) -> Result<String> {
    let mut table = String::from(
        "\n## Sorted needles\n\nEach cell is the speed-up of `lower_bound_sorted_values` over our `lower_bound` on the same needles unsorted, \
         and then over the faster of CUB's two searches.\n\n| Keys | 1% needles | 25% | 50% |\n| --- | --: | --: | --: |\n",
    );
    for (key, size) in ["i8", "i16", "i32", "i64"].into_iter().flat_map(|key| [16, 20, 24, 28].map(|size| (key, size)))
    {
        write!(table, "| 2^{size} `{key}` |")?;
        for share in [1, 25, 50] {
            let [sorted, plain] =
                ["find_sorted", "find"].map(|family| find(rows, &format!("{family}/{key}/2^{size}/{share}%")));
            let sorted = sorted?;
            write!(table, " {}, {} |", ratio(plain?.ms / sorted.ms), ratio(sorted.speedup()))?;
        }
        table.push('\n');
    }
    Ok(table)
}
