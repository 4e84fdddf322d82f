//! Reads an edge list: two node numbers on each line, and then any other columns.

use anyhow::{Result, bail, ensure};

/// What a spreadsheet leaves in a cell that it couldn't work out. These look like comments, but an edge was lost.
const BROKEN_CELLS: [&str; 7] = ["#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"];

/// From here on, a float may have been rounded from another whole number.
const FIRST_INEXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// One line that isn't blank.
struct Line<'a> {
    number: usize,
    text: &'a str,
    fields: Vec<&'a str>,
}

/// Columns are separated by commas, semicolons, tabs or spaces. `#` and `%` start comments. There may be a header, and titles
/// above it. A first column with no name holds row numbers, as pandas saves them.
pub fn parse(text: &str) -> Result<Vec<[u64; 2]>> {
    let lines = text.trim_start_matches('\u{FEFF}').lines().flat_map(|line| line.split('\r'));
    let lines = lines.zip(1..).map(|(text, number)| Line::new(number, text));
    let mut lines = lines.filter(|line| line.fields.iter().any(|field| !field.is_empty())).peekable();

    // Titles and the header run up to the first line that starts with two numbers, good or bad.
    let preamble: Vec<_> = std::iter::from_fn(|| lines.next_if(|line| !line.starts_with_numbers())).collect();
    let has_rows = lines.peek().is_some();
    let suspect = match &preamble[..] {
        [_, second, ..] if !has_rows => Some(second),
        lines => lines.last().filter(|last| !last.is_header()),
    };
    suspect.map(|line| line.edge(0)).transpose()?;
    ensure!(has_rows, "there are no edges in it");

    let has_row_numbers = preamble.last().is_some_and(|header| header.fields[0].is_empty() && header.fields.len() > 2);
    lines.map(|line| line.edge(has_row_numbers.into())).collect()
}

impl<'a> Line<'a> {
    fn new(number: usize, text: &'a str) -> Self {
        let is_broken = BROKEN_CELLS.iter().any(|cell| text.trim_start().starts_with(cell));
        let content = if is_broken { text } else { text.split(['#', '%']).next().unwrap_or_default() };
        let fields: Vec<_> = match content.trim().chars().find(|c| ";,\t".contains(*c)) {
            Some(separator @ (';' | ',')) => {
                let mut is_quoted = false;
                let ends_field = |c| {
                    is_quoted ^= c == '"';
                    c == separator && !is_quoted
                };
                content.split(ends_field).collect()
            }
            _ if content.starts_with('\t') && content.trim_start().starts_with(char::is_alphabetic) => {
                content.split('\t').collect()
            }
            _ => content.split_whitespace().collect(),
        };
        Self { number, text: text.trim(), fields: fields.iter().map(|field| field.trim().trim_matches('"')).collect() }
    }

    fn starts_with_numbers(&self) -> bool {
        self.fields.iter().take(2).filter(|field| field.parse::<f64>().is_ok()).count() == 2
    }

    /// Whether it names columns. Those that pandas was given no names for are `0` and `1`, after the one for row numbers.
    fn is_header(&self) -> bool {
        let is_a_name = |field: &&str| field.parse::<f64>().is_err();
        let mut names = self.fields.iter().take(2);
        let has_names = names.clone().all(is_a_name) && names.any(|name| name.contains(char::is_alphabetic));
        has_names || self.fields.starts_with(&["", "0", "1"])
    }

    fn edge(&self, first_column: usize) -> Result<[u64; 2]> {
        let Self { number, text, fields } = self;
        let node = |column: usize| {
            let field = fields.get(first_column + column).copied().unwrap_or_default();
            match (field.parse::<u64>(), field.parse::<f64>()) {
                (Ok(node), _) => Ok(node),
                _ if may_have_grouped_digits(field) => {
                    bail!(
                        "line {number} is `{text}`, but `{field}` may have a thousands separator: save nodes as plain digits"
                    )
                }
                (_, Ok(float)) if float.is_finite() && float >= FIRST_INEXACT => {
                    bail!(
                        "line {number} is `{text}`, but `{field}` is too large to be exact: save it as an integer below 2^64"
                    )
                }
                (_, Ok(float)) if float >= 0.0 && float.fract() == 0.0 => Ok(float as u64),
                _ => bail!("line {number} is `{text}`, but an edge is two whole numbers from 0 up, such as `12 345`"),
            }
        };
        Ok([node(0)?, node(1)?])
    }
}

/// As in `1,200`, or `1.000`, which is one in some countries and a thousand in others.
fn may_have_grouped_digits(field: &str) -> bool {
    let mut groups = field.split([',', '.', ' ', '\u{A0}']);
    let is_a_number = |digits: &str| digits.parse::<u16>().is_ok();
    let first = groups.next().unwrap_or_default();
    first.len() <= 3 && is_a_number(first) && groups.all(|group| group.len() == 3 && is_a_number(group))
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
            "0.000000000000000000e+00 1.000000000000000000e+00\n2.0E1 3.0\n",
            "Table 1,,\nFriends in 2012\n\nsource,target\n0.0,1.0\n20.0,3.0\n",
            ",source,target\n0,0,1\n1,20,3\n",
            "\tsource\ttarget\n0\t0\t1\n1\t20\t3\n",
            ",0,1\n0,0,1\n1,20,3\n",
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
            ("0 1\n1.5 2\n", "line 2 is `1.5 2`"),
            ("0.5 1\nfrom to\n1 2\n", "line 1 is `0.5 1`"),
            ("x 1\n1 2\n", "line 1 is `x 1`"),
            ("0 nan\n", "line 1 is `0 nan`"),
            ("1e+17 1\n", "line 1 is `1e+17 1`, but `1e+17` is too large"),
            ("0,1\n\"1,200\",3\n", "line 2 is `\"1,200\",3`, but `1,200` may have a thousands separator"),
            ("a,b,c\n\"1,200\",\"3,400\",x\n0,1,y\n", "line 2 is"),
            ("0;1\n2.000;3\n", "line 2 is `2.000;3`, but `2.000` may have a thousands separator"),
            ("1,,2\n", "line 1 is `1,,2`"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.starts_with(start), "{message}");
        }
    }
}
