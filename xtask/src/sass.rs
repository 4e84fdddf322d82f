//! Looks in machine code for a fault of ptxas 13.0, which the emulator can't show.
//!
//! When ptxas spills the result of a predicated instruction, it gives the store the same predicate, even if the instruction has
//! overwritten that. Here the sum is stored only if it carries:
//!
//! ```text
//! @P0 IADD3 R9, P0, R5, R9, RZ ;
//! @P0 STL [R1+0x78], R9 ;
//! ```
//!
//! This comes from a 64-bit addition under a condition. Choose the addend by the condition instead, and always add.

/// The first kernel in this output of nvdisasm that has such a store.
pub fn kernel_with_a_lost_spill(code: &str) -> Option<&str> {
    let mut kernels = code.split("\n.text.").skip(1).filter_map(|kernel| kernel.split_once(':'));
    kernels.find(|(_, body)| loses_a_spill(body)).map(|(name, _)| name)
}

fn loses_a_spill(body: &str) -> bool {
    // The predicates that their own instruction was the last to write, each with that one's register.
    let mut overwritten: Vec<(&str, &str)> = Vec::new();
    for instruction in body.lines().filter_map(|line| Some(line.split_once("*/")?.1)) {
        let mut words = instruction.split([' ', ',', ';']).filter(|word| !word.is_empty()).peekable();
        let guard = words.next_if(|word| word.starts_with('@')).map_or("", |word| word.trim_start_matches(['@', '!']));
        let (Some(operation), Some(first), Some(second)) = (words.next(), words.next(), words.next()) else { continue };
        if operation.starts_with("STL") && overwritten.contains(&(guard, second.trim_end_matches(".reuse"))) {
            return true;
        }
        overwritten.retain(|(predicate, _)| ![first, second].contains(predicate));
        if first == guard || second == guard {
            overwritten.push((guard, if first == guard { second } else { first }));
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(kernel: &str, instructions: &[&str]) -> String {
        let lines = instructions.iter().map(|instruction| format!("        /*0a10*/   {instruction} ;\n"));
        format!("\n.text.{kernel}:\n{}", lines.collect::<String>())
    }

    #[test]
    fn only_a_store_under_an_overwritten_predicate_is_flagged() {
        let (add, store) = ("@P0 IADD3 R9, P0, R5, R9, RZ", "@P0 STL [R1+0x78], R9");
        let sound = [
            listing("other_carry", &["@P0 IADD3 R9, P1, R5, R9, RZ", store]),
            listing("set_again", &[add, "ISETP.NE.AND P0, PT, R4, RZ, PT", store]),
            listing("always_stored", &[add, "STL [R1+0x78], R9"]),
        ]
        .concat();
        assert_eq!(kernel_with_a_lost_spill(&sound), None);
        let faulty = sound + &listing("faulty", &[add, "@P2 IMAD.X R8, RZ, RZ, R8, P0", store]);
        assert_eq!(kernel_with_a_lost_spill(&faulty), Some("faulty"));
    }
}
