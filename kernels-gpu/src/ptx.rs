//! The form of warpsort's PTX, for the builder that writes it and for all that read it.
//!
//! A file is a preamble and then its entries. Each entry starts a line with `.visible .entry`, and makes a whole module
//! together with the preamble, so the driver compiles only the kernels that run.
//!
//! A comment `// warpsort from V: INSTRUCTIONS` replaces the next line, in a module whose target has version V of PTX.

use core::fmt;

/// What each entry starts with.
pub const ENTRY: &str = ".visible .entry ";

const REPLACEMENT: &str = "// warpsort from ";

/// Waits until the previous kernel on the stream has ended.
const WAIT: &str = "griddepcontrol.wait;";

/// The cards that a module is made for. The driver compiles it for any of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Target {
    /// Every card from sm_75 on.
    Turing,
    /// Those from sm_90 on. A kernel there can *start early*: the card sets it up while the previous one ends, and its first
    /// instruction waits for that one's results, unless it has a wait of its own. It can also run in clusters.
    Hopper,
    /// The same cards with a driver for CUDA 12.8 or later, which has a cheaper barrier for clusters.
    RecentHopper,
}

impl Target {
    /// Its name for ptxas.
    pub fn architecture(self) -> &'static str {
        match self {
            Self::Turing => "sm_75",
            Self::Hopper | Self::RecentHopper => "sm_90",
        }
    }

    /// The first version of PTX that knows it.
    fn least_version(self) -> &'static str {
        match self {
            Self::Turing => "6.3",
            Self::Hopper => "7.8",
            Self::RecentHopper => "8.6",
        }
    }
}

/// One kernel of a file.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    preamble: &'a str,
    /// All that follows [`ENTRY`], up to the next one.
    pub text: &'a str,
}

/// The kernels of a file, in order.
pub fn entries(file: &str) -> impl Iterator<Item = Entry<'_>> + Clone {
    let mut parts = file.split(ENTRY);
    let preamble = parts.next().unwrap_or_default();
    parts.map(move |text| Entry { preamble, text })
}

impl<'a> Entry<'a> {
    /// Its symbol: the name of its set, two underscores, and its own.
    pub fn name(self) -> &'a str {
        self.text.split('(').next().unwrap_or_default()
    }

    /// Its parameters and directives, and its code after the opening brace.
    pub fn head_and_body(self) -> (&'a str, &'a str) {
        self.text.split_once("\n{\n").unwrap_or((self.text, ""))
    }

    /// The oldest cards that have its instructions.
    pub fn least_target(self) -> Target {
        if self.text.lines().any(|line| line == "// warpsort hopper") { Target::Hopper } else { Target::Turing }
    }

    /// A number that the kernel states about itself: its `signature` or its `registers`.
    pub fn annotation(self, name: &str) -> Option<u64> {
        let line = self.text.lines().find(|line| line.starts_with("// warpsort signature="))?;
        line.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
    }
}

/// The text of a module with these entries of one file.
pub fn module<'a>(entries: impl Iterator<Item = Entry<'a>> + Clone, target: Target) -> impl fmt::Display {
    fmt::from_fn(move |text| {
        for line in entries.clone().next().map_or("", |entry| entry.preamble).lines() {
            match line.split_once(' ') {
                Some((".version", version)) => writeln!(text, ".version {}", later(version, target.least_version())),
                Some((".target", _)) => writeln!(text, ".target {}", target.architecture()),
                _ => writeln!(text, "{line}"),
            }?;
        }
        entries.clone().try_for_each(|entry| match target {
            Target::Turing => write!(text, "{ENTRY}{}", entry.text),
            _ => write_for_hopper(text, entry, target.least_version()),
        })
    })
}

fn write_for_hopper(text: &mut fmt::Formatter, entry: Entry, version: &str) -> fmt::Result {
    let (head, mut body) = entry.head_and_body();
    writeln!(text, "{ENTRY}{head}\n{{")?;
    if !body.contains(WAIT) {
        writeln!(text, "{WAIT}")?;
    }
    while let Some((before, rest)) = body.split_once(REPLACEMENT) {
        let (needed, rest) = rest.split_once(": ").unwrap_or_default();
        let mut lines = rest.splitn(3, '\n');
        let [new, old, after] = core::array::from_fn(|_| lines.next().unwrap_or_default());
        writeln!(text, "{before}{}", if later(needed, version) == version { new } else { old })?;
        body = after;
    }
    text.write_str(body)
}

fn later<'a>(one: &'a str, other: &'a str) -> &'a str {
    core::cmp::max_by_key(one, other, |version| (version.find('.'), *version))
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::string::ToString;

    use super::*;

    const FILE: &str = ".version 6.3\n.target sm_75\n.shared s;\n\
        .visible .entry a__one()\n{\n// warpsort signature=7 registers=64\n{\n}\n}\n\
        .visible .entry a__two()\n{\nret;\n}\n";

    #[test]
    fn the_oldest_target_gets_the_file_as_it_is() {
        assert_eq!(module(entries(FILE), Target::Turing).to_string(), FILE);
    }

    #[test]
    fn on_hopper_each_kernel_first_waits_for_the_previous() {
        let second = module(entries(FILE).skip(1), Target::Hopper).to_string();
        let header = ".version 7.8\n.target sm_90\n.shared s;\n";
        assert_eq!(second, [header, ".visible .entry a__two()\n{\ngriddepcontrol.wait;\nret;\n}\n"].concat());
        assert_eq!([later("8.0", "7.8"), later("10.1", "7.8")], ["8.0", "10.1"]);
    }

    #[test]
    fn on_hopper_some_lines_are_replaced() {
        let entry = |body: &str| [".visible .entry a__one()\n{\nfirst;\n", body, "ret;\n}\n"].concat();
        let file = entry("// warpsort from 7.8: griddepcontrol.wait;\nnone;\n// warpsort from 8.6: new;\nold;\n");
        let made_for = |target| module(entries(&file), target).to_string();
        assert_eq!(made_for(Target::Turing), file);
        assert_eq!(made_for(Target::Hopper), entry("griddepcontrol.wait;\nold;\n"));
        assert_eq!(made_for(Target::RecentHopper), entry("griddepcontrol.wait;\nnew;\n"));
    }

    #[test]
    fn an_entry_states_its_name_and_its_numbers() {
        let entry = entries(FILE).next().unwrap();
        let numbers = ["signature", "registers", "other"].map(|name| entry.annotation(name));
        assert_eq!((entry.name(), numbers), ("a__one", [Some(7), Some(64), None]));
    }
}
