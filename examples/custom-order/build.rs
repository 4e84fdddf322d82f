fn main() {
    warpsort_build::Builder::new("src/orders.rs").build().unwrap();
}
