//! Builds small sources for the GPU, as a user's build script would, and checks what each failure says.
//!
//! These need the source of `core`, so they are ignored unless asked for; `.ci/run` asks.

use std::path::Path;

use warpsort_build::{Compiler, Error};

fn compile(key: &str, body: &str) -> Result<String, Error> {
    let source = format!(
        "#[derive(Clone, Copy)] pub struct Mine;
         impl warpsort::Predicate<{key}> for Mine {{ fn test(&self, item: &{key}) -> bool {{ {body} }} }}
         warpsort::instantiate! {{ mine: Predicate<{key}> for Mine }}"
    );
    compiler().compile(tempfile::tempdir().unwrap().path(), &source)
}

fn compiler() -> Compiler {
    let kernels = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("kernels-gpu/src");
    Compiler::new(&Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("warpsort"), &kernels).unwrap()
}

#[track_caller]
fn assert_says(result: Result<String, Error>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
#[ignore = "needs rust-src"]
fn a_source_gives_the_same_signed_kernel_from_any_folder() {
    let ptx = compile("u32", "*item > 12345").unwrap();
    for part in [".target sm_75", ".visible .entry mine__find_first(", ".maxnreg", "// warpsort signature=", "12345"] {
        assert!(ptx.contains(part), "no {part} in {ptx}");
    }
    assert_eq!(compile("u32", "*item > 12345").unwrap(), ptx);
}

#[test]
#[ignore = "needs rust-src"]
fn a_call_that_stays_is_named() {
    let never = "#[inline(never)] fn slow(item: u32) -> bool { item % 7 == 1 } slow(*item)";
    assert_says(compile("u32", never), &["slow` could not be inlined", "Remove `#[inline(never)]`"]);
    let recursive =
        "fn deep(n: u32) -> u32 { if n < 2 { n } else { deep(n - 1) / (deep(n / 2) | 1) } } deep(*item) == 3";
    assert_says(compile("u32", recursive), &["deep` could not be inlined", "turn recursion into a loop"]);
}

#[test]
#[ignore = "needs rust-src"]
fn a_compile_error_is_shown_with_advice() {
    assert_says(compile("u32", "std::process::id() == *item"), &["error[E0433]", "use `core` instead of `std`"]);
    assert_says(
        compiler().compile(tempfile::tempdir().unwrap().path(), "extern crate warpsort;"),
        &["warpsort::instantiate!"],
    );
}

#[test]
#[ignore = "needs rust-src"]
fn a_key_over_the_limit_is_refused() {
    assert!(compile("[u8; 1024]", "item[1023] == 1").is_ok());
    assert_says(compile("[u8; 1025]", "item[0] == 1"), &["`[u8; 1025]` must be 1 to 1024 bytes"]);
}

#[test]
#[ignore = "needs rust-src"]
fn host_pointer_in_comparator() {
    let with_state = |state: &str, body: &str| {
        let source = format!(
            "#[derive(Clone, Copy)] pub struct Mine<'a>({state}, core::marker::PhantomData<&'a u8>);
             static FIXED: [u16; 256] = {{ let mut all = [1; 256]; all[7] = 9; all }};
             impl warpsort::Predicate<u32> for Mine<'_> {{ fn test(&self, item: &u32) -> bool {{ {body} }} }}
             warpsort::instantiate! {{ mine: Predicate<u32> for Mine<'_> }}"
        );
        compiler().compile(tempfile::tempdir().unwrap().path(), &source)
    };
    for (state, body) in [
        ("&'a [u16]", "self.0[*item as usize] > 5"),
        ("&'a u32", "*self.0 > *item"),
        ("[Option<&'static str>; 2]", "self.0[1].is_some_and(|text| text.as_bytes()[0] == *item as u8)"),
    ] {
        assert_says(with_state(state, body), &["`mine` reads through a reference", "`warpsort::Table`"]);
    }
    // None of these reads host memory.
    for (state, body) in [
        ("warpsort::Table<'a, u16>", "self.0.get(*item as usize) == Some(FIXED[*item as usize % 256])"),
        ("&'static str", "*item as usize > self.0.len()"),
        ("*const u16", "unsafe { *self.0.add(*item as usize) > 5 }"),
    ] {
        with_state(state, body).unwrap();
    }
}
