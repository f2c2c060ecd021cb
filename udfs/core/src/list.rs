//! The list of a folder's operators.

/// Declares each operator's module, and an `operators()` that gives their [definitions](crate::Definition).
///
/// `mod words_num => filter WordsNum;` stands for `Definition::filter::<words_num::WordsNum>()`.
/// `cargo fmt` does not see these modules, so `scripts/lint` hands rustfmt every file.
#[macro_export]
macro_rules! operators {
    ($($visibility:vis mod $module:ident => $($kind:ident $operator:ty),+;)+) => {
        $($visibility mod $module;)+

        /// Every operator of this folder.
        pub fn operators() -> Vec<$crate::Definition> {
            let modules = [$({
                use $module::*;
                vec![$($crate::Definition::$kind::<$operator>()),+]
            }),+];
            modules.into_iter().flatten().collect()
        }
    };
}
