//! Checks rustc's PTX, and puts it in the form that `warpsort_kernels::ptx` describes, with the entries sorted by name.

use warpsort_kernels::ptx::{self, ENTRY, Entry};

use crate::division;
use crate::error::{Error, Result};

const ANNOTATION: &str = "// warpsort ";
const REFERENCES: &str = "// warpsort references";

pub fn finish(ptx: &str) -> Result<String> {
    let mut preamble = String::new();
    let mut entries = Vec::<String>::new();
    // Inside a function's body: whether it is an entry.
    let mut body = None;
    for raw in ptx.lines() {
        let line = raw.trim();
        if line.starts_with(ENTRY) {
            entries.push(String::new());
            body = Some(true);
        } else if line.contains(".func ") && !line.starts_with("//") {
            body = Some(false);
        }
        let text = match (body, entries.last_mut()) {
            (Some(true), Some(entry)) => Some(entry),
            // Other functions are unused, or else the check below fails.
            (Some(_), _) => None,
            (None, _) => Some(&mut preamble),
        };
        // Only the brace that ends a definition, and the semicolon that ends a declaration, start in the first column.
        if raw == "}" || (body == Some(false) && raw.trim_end().ends_with(';') && !raw.starts_with('\t')) {
            body = None;
        }
        let code = code_of(line);
        if let Some(text) = text.filter(|_| !code.is_empty()) {
            *text += &without_function_number(&code);
            text.push('\n');
        }
    }

    if entries.is_empty() {
        return Err(Error::NoKernels);
    }
    if let Some(callee) = entries.iter().find_map(|entry| callee(entry)) {
        return Err(Error::NotInlined(format!("{:#}", rustc_demangle::demangle(callee))));
    }
    if let Some(set) = ptx::entries(ptx).find_map(set_that_reads_the_host) {
        return Err(Error::HostReference(set.into()));
    }
    entries.sort();
    Ok(preamble + &ptx::entries(&entries.concat()).map(with_register_cap).collect::<String>())
}

/// The line without comments or padding.
fn code_of(line: &str) -> String {
    // ptxas takes a register that some path leaves undefined to be live from the start of the kernel, and spills
    // others.
    if let Some(register) = line.strip_prefix("// implicit-def: ") {
        let kind = match register.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "%p" => "pred",
            "%rs" => "b16",
            "%rd" => "b64",
            _ => "b32",
        };
        return format!("mov.{kind} {register}, 0;");
    }
    let code = if line.starts_with(ANNOTATION) { line } else { line.split("//").next().unwrap_or_default() };
    let code = code.trim_end().replace(" \t", " ");
    division::inlined(&code).unwrap_or(code)
}

/// Labels hold the function's position in the file, which depends on the path of the build.
fn without_function_number(line: &str) -> String {
    match line.split_once("$L__BB") {
        Some((before, after)) => format!("{before}$L{}", after.trim_start_matches(|c: char| c.is_ascii_digit())),
        None => line.into(),
    }
}

/// The first function that `entry` calls.
fn callee(entry: &str) -> Option<&str> {
    let (_, call) = entry.split_once("\ncall")?;
    let mut words = call.split(|c: char| c.is_whitespace() || ",;".contains(c));
    words.find(|word| !word.is_empty() && !word.starts_with(['.', '(']))
}

/// The set of a raw `entry` whose state holds a reference, if it also loads through a Rust pointer. All of warpsort's own
/// loads are inline assembly, so a reference that is only carried along does no harm.
fn set_that_reads_the_host(entry: Entry<'_>) -> Option<&str> {
    let mut compiled = entry.text.split("// begin inline asm").map(|part| part.rsplit("// end inline asm").next());
    let is_through_pointer = |line: &str| {
        let space = line.trim().strip_prefix("ld.");
        space.is_some_and(|space| !["param", "local", "const"].iter().any(|own| space.starts_with(own)))
    };
    let reads =
        entry.text.contains(REFERENCES) && compiled.any(|code| code.unwrap_or("").lines().any(is_through_pointer));
    Some(entry.name().rsplit_once("__")?.0).filter(|_| reads)
}

/// Rust has no attribute for this, so the kernel asks in its annotation.
fn with_register_cap(entry: Entry) -> String {
    let (head, body) = entry.head_and_body();
    let cap = entry.annotation("registers").map_or(String::new(), |registers| format!("\n.maxnreg {registers}"));
    format!("{ENTRY}{head}{cap}\n{{\n{body}")
}
