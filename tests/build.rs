//! Compiles the suite's own comparators, as a user would.

fn main() {
    warpsort_build::Builder::new("src/orders.rs").build().unwrap();
}
