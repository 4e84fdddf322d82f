//! Sorts the rows of a table, by sorting numbers that stand for them.
//!
//! A column is one or more *fields*, each a number of up to 64 bits or a string. Written end to end, with as few bits as
//! their values need, a row's fields make a string of bits that rises with the row. Its first bits are the row's code:
//!
//! ```text
//! floor (3 to 6)   name (a to c)    bits            code of 6 bits
//! 4                "ab"             01  01 10 00    01 01 10, cut short
//! 4                "abc"            01  01 10 11 00 01 01 10, cut short
//! 6                ""               11  00          11 00 00
//! ```
//!
//! Sorting the codes orders all rows but the *ties*: those whose codes are equal and were cut short. A further *round*
//! lists the ties, finds where the rows of each group of them first differ, and sorts them by their group's number and
//! their bits from there on. The last round compares the rows themselves wherever its codes tie.

mod codes;
mod compare;
mod describe;
mod dictionary;
mod encode;
mod field;
mod format;
mod limit;
mod spread;
mod strings;
mod survey;
mod ties;

pub use codes::{Codes, Members};
pub use compare::Fields;
pub use describe::{CheckStrings, Describe};
pub use dictionary::{Dictionary, MakeDictionaries};
pub use encode::Encode;
pub use field::{Field, FieldEntry, NumberCoding, kind};
pub use limit::{FindLeastRows, ListStretches};
pub use strings::Strings;
pub use survey::SurveyFields;
pub use ties::{FindDifferences, ListTies, PutRows, Ties};
