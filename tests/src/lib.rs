//! What the tests share: a rig for either device, inputs, independent references, and users' comparators.
#![allow(missing_docs, reason = "test support")]

pub mod axis;
#[cfg(feature = "driver")]
pub mod cuda;
pub mod forms;
pub mod host;
pub mod joins;
pub mod keys;
pub mod orders;
pub mod random;
pub mod rig;
pub mod runs;
pub mod searches;
pub mod selections;
pub mod sorts;
pub mod tables;
pub mod tunings;

/// Gives a `Device*` value a count, with its method of this name, if there is one.
#[macro_export]
macro_rules! with_count {
    ($caller:expr, $method:ident, $count:expr) => {
        match $count {
            Some(count) => $caller.$method(count),
            None => $caller,
        }
    };
}

/// Makes two tests of each function: one on the emulator, and one on the GPU that is ignored unless asked for.
/// With `#[gpu]`, only the second. With `#[alone]`, it also has the GPU to itself.
///
/// Call it with parentheses, or rustfmt skips the functions.
#[macro_export]
macro_rules! tests {
    ($($(#[$mark:ident $(= $doc:literal)?])* fn $name:ident($rig:ident: &mut Rig) $body:block)*) => {$(
        mod $name {
            #[allow(unused_imports)]
            use super::*;

            fn run($rig: &mut $crate::rig::Rig) $body

            $crate::on_emulator!($($mark)*);

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() {
                let _turn = $crate::rig::take_turn([$(stringify!($mark)),*].contains(&"alone"));
                run(&mut $crate::rig::Rig::on_gpu(stringify!($name)));
            }
        }
    )*};
}

/// The emulator's test, unless one of these attributes is for the GPU.
#[doc(hidden)]
#[macro_export]
macro_rules! on_emulator {
    (gpu) => {};
    (alone) => {};
    (doc $($rest:ident)*) => { $crate::on_emulator!($($rest)*); };
    () => {
        #[test]
        fn emulator() {
            run(&mut $crate::rig::Rig::on_emulator(module_path!()));
        }
    };
}
