//! Writes out the divisions for which ptxas would call a routine of its own.
//!
//! The driver's linker compiles a kernel as relocatable code. A call there follows the full calling convention, even on a path
//! that never runs, and the kernel then spills what it keeps across that. One such call made a merge a quarter slower.

/// The instructions that replace this `line` of PTX, if it is such a division.
pub fn inlined(line: &str) -> Option<String> {
    let (operation, operands) = line.strip_suffix(';')?.split_once(' ')?;
    let (name, kind) = operation.split_once('.').filter(|(name, _)| ["div", "rem"].contains(name))?;
    let [result, dividend, divisor] = operands.split(", ").collect::<Vec<_>>().try_into().ok()?;
    match kind {
        "u16" => Some(format!(
            "{{ .reg .b16 %narrow; .reg .b32 %rest, %divisor; \
             mov.b16 %narrow, {dividend}; cvt.u32.u16 %rest, %narrow; mov.b16 %narrow, {divisor}; cvt.u32.u16 %divisor, %narrow; \
             {name}.u32 %rest, %rest, %divisor; cvt.u16.u32 {result}, %rest; }}"
        )),
        // This is long division, with a turn for each bit of the quotient. LLVM gets here only for operands above 32 bits.
        "u64" => Some(format!(
            "{{ .reg .b64 %rest, %divisor, %quotient; .reg .b32 %shift, %zeros; .reg .pred %fits; \
             mov.b64 %rest, {dividend}; mov.b64 %divisor, {divisor}; mov.b64 %quotient, 0; \
             clz.b64 %shift, %divisor; clz.b64 %zeros, %rest; sub.s32 %shift, %shift, %zeros; max.s32 %shift, %shift, 0; \
             shl.b64 %divisor, %divisor, %shift; \
             $L_divide: .pragma \"nounroll\"; \
             setp.ge.u64 %fits, %rest, %divisor; shl.b64 %quotient, %quotient, 1; \
             @%fits sub.u64 %rest, %rest, %divisor; @%fits or.b64 %quotient, %quotient, 1; \
             shr.u64 %divisor, %divisor, 1; sub.s32 %shift, %shift, 1; setp.ge.s32 %fits, %shift, 0; @%fits bra $L_divide; \
             mov.b64 {result}, {}; }}",
            if name == "div" { "%quotient" } else { "%rest" }
        )),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::inlined;

    /// Runs the instructions that `inlined` uses, and returns `%out`.
    fn run(code: &str) -> u64 {
        let statements: Vec<_> = code.trim_matches(['{', '}', ' ']).split_terminator(';').map(str::trim).collect();
        let mut registers = HashMap::<&str, u64>::new();
        let mut next = 0;
        while let Some(statement) = statements.get(next) {
            next += 1;
            let mut words = statement.split([' ', ',']).filter(|word| !word.is_empty()).peekable();
            if words.next_if(|word| word.starts_with('@')).is_some_and(|guard| registers[&guard[1..]] == 0) {
                continue;
            }
            let (operation, to) = (words.next().unwrap(), words.next().unwrap());
            if operation == "bra" {
                next = statements.iter().position(|statement| statement.starts_with(to)).unwrap();
            } else if !operation.starts_with(['.', '$']) {
                let from: Vec<u64> = words.map(|word| word.parse().unwrap_or_else(|_| registers[word])).collect();
                let (a, b) = (from[0], from[from.len() - 1]);
                let value = match operation {
                    "mov.b16" | "cvt.u32.u16" | "cvt.u16.u32" => a % (1 << 16),
                    "mov.b64" => a,
                    "clz.b64" => a.leading_zeros().into(),
                    "div.u32" => a / b,
                    "rem.u32" => a % b,
                    "sub.s32" | "sub.u64" => a.wrapping_sub(b),
                    "max.s32" => (a as i64).max(b as i64) as u64,
                    "or.b64" => a | b,
                    "shl.b64" => a << b,
                    "shr.u64" => a >> b,
                    "setp.ge.u64" => (a >= b).into(),
                    "setp.ge.s32" => (a as i64 >= b as i64).into(),
                    other => panic!("{other} is unknown"),
                };
                registers.insert(to, value);
            }
        }
        registers["%out"]
    }

    #[test]
    fn quotients_and_remainders_are_exact() {
        let numbers =
            || (0..64).step_by(3).flat_map(|shift| [u64::MAX, 1 << 63, 0x9E37_79B9_7F4A_7C15].map(|top| top >> shift));
        for (kind, most) in [("u16", u16::MAX.into()), ("u64", u64::MAX)] {
            for a in numbers().chain([0]).filter(|&a| a <= most) {
                for b in numbers().filter(|&b| b <= most) {
                    let result = |name| run(&inlined(&format!("{name}.{kind} %out, {a}, {b};")).unwrap());
                    assert_eq!([result("div"), result("rem")], [a / b, a % b], "{a} by {b}");
                }
            }
        }
        assert_eq!(inlined("div.u32 %r1, %r2, %r3;"), None);
    }
}
