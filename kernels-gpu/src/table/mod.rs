//! Sorts the rows of a table by normalised keys: integers that order as the rows do, so that the radix sort does nearly
//! all the work.
//!
//! A column is one or more *fields*, each a number of up to 64 bits or a string. A first pass over the rows, the
//! *survey*, finds the range of each field. Each field is then written in as few bits as its range needs, and a row's
//! fields end to end make a string of bits that orders as the row does. Its first 32, 64 or 128 bits are the row's
//! *code*. If bits are left over, the code is *truncated*, and a flag in its last bit says so. Leaving out that flag:
//!
//! ```text
//! floor (3 to 6)   name (a to c)    bits               code of 6 bits
//! 4                "ab"             01  01 10 00       01 01 10, truncated
//! 4                "abc"            01  01 10 11 00    01 01 10, truncated
//! 6                ""               11  00             11 00 00
//! ```
//!
//! The sort goes in *stages*, each of which encodes some rows, its *members*, and sorts their codes. The first stage
//! has all rows. It orders all but the *ties*, whose codes are equal and truncated. Rows that tie with each other form
//! a *group*. Each further stage lists the previous stage's ties, finds where the rows of each group first differ, and
//! sorts them by their group's number and their bits from there on. Above, the first two rows form a group, whose next
//! codes start at the third byte of the name. The final one of these stages is a merge sort, which compares the rows
//! themselves where its codes tie.

mod codes;
mod compare;
mod describe;
mod dictionary;
mod encode;
mod field;
mod format;
mod limit;
mod stats;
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
