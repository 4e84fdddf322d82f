//! Reads an edge list: two node numbers on each line, and then any other columns.

use anyhow::{Result, bail, ensure};

/// What a spreadsheet leaves in a cell that it couldn't work out. These look like comments, but an edge was lost.
const BROKEN_CELLS: [&str; 7] = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"];

/// Columns are parted by commas, semicolons, tabs or spaces. `#` and `%` start comments. The first line may be a
/// header.
pub fn parse(text: &str) -> Result<Vec<[u64; 2]>> {
    let (mut edges, mut may_be_header) = (Vec::new(), true);
    for (line, number) in text.trim_start_matches('\u{FEFF}').lines().flat_map(|line| line.split('\r')).zip(1..) {
        let is_broken = BROKEN_CELLS.iter().any(|cell| line.trim_start().starts_with(cell));
        let content = if is_broken { line } else { line.split(['#', '%']).next().unwrap_or_default() };
        let fields: Vec<_> = match content.trim().chars().find(|c| ";,\t".contains(*c)) {
            Some(separator @ (';' | ',')) => content.split(separator).collect(),
            _ => content.split_whitespace().collect(),
        };
        let fields: Vec<_> = fields.iter().map(|field| field.trim().trim_matches('"')).collect();
        if fields.iter().all(|field| field.is_empty()) {
            continue;
        }
        let is_a_name = |field: &&str| field.parse::<f64>().is_err();
        match fields[..] {
            [a, b, ..] if let (Ok(a), Ok(b)) = (a.parse(), b.parse()) => edges.push([a, b]),
            _ if may_be_header && fields.iter().all(is_a_name) && fields.concat().contains(char::is_alphabetic) => {}
            _ => bail!(
                "line {number} is `{}`, but an edge is two whole numbers from 0 up, such as `12 345`",
                line.trim()
            ),
        }
        may_be_header = false;
    }
    ensure!(!edges.is_empty(), "there are no edges in it");
    Ok(edges)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn every_common_form_gives_the_same_edges() {
        for text in [
            "0 1\n20 3\n",
            "# a graph\n% of two edges\n\n  0\t1\r\n20 \t 3  # last",
            "\u{FEFF}source,target,weight\r\n0,1,0.5\r\n,,\r\n\"20\", \"3\",2\r\n",
            "From Node;To Node\r0;1;0,5\r20;3\r",
        ] {
            assert_eq!(parse(text).unwrap(), [[0, 1], [20, 3]], "{text:?}");
        }
    }

    #[test]
    fn a_bad_line_is_named() {
        for (text, start) in [
            ("0 1\n\n2\n", "line 3 is `2`"),
            ("0 x\n", "line 1 is `0 x`"),
            ("a b\r\nc d\r\n", "line 2 is `c d`"),
            ("-1 2\n", "line 1 is `-1 2`"),
            ("1,234 5,678\n", "line 1 is `1,234 5,678`"),
            ("0,1\n#N/A,2\n", "line 2 is `#N/A,2`"),
            ("source,target\n", "there are no edges"),
            ("1,,2\n", "line 1 is `1,,2`"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.starts_with(start), "{message}");
        }
    }
}
