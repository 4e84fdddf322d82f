//! The forms that every sort comes in, and the check of a sort's whole output in any of them. The check works on bytes, so
//! it is compiled once, and only the call itself for each type.

use std::alloc::Layout;
use std::marker::PhantomData;

use bytemuck::NoUninit;
use fastrand::Rng;
use warpsort::{Gpu, Result, ViewMut};

use crate::rig::{FILLER, Guarded, Rig};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Keys,
    Pairs,
    KeysCopy,
    PairsCopy,
    Argsort32,
    Argsort64,
}

impl Form {
    pub const ALL: [Self; 6] =
        [Self::Keys, Self::Pairs, Self::KeysCopy, Self::PairsCopy, Self::Argsort32, Self::Argsort64];

    pub fn random(rng: &mut Rng) -> Self {
        rng.choice(Self::ALL).unwrap()
    }

    pub fn is_in_place(self) -> bool {
        matches!(self, Self::Keys | Self::Pairs)
    }

    pub fn has_values(self) -> bool {
        matches!(self, Self::Pairs | Self::PairsCopy)
    }
}

/// A type of value that is chosen at run time, by its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Of1,
    Of2,
    Of4,
    Of8,
    Of12,
    Of64,
    /// Four bytes that needn't be aligned, and then can't travel as a word.
    Unaligned,
}

/// Evaluates `$body` with `$name` as the type that a [`Value`] stands for.
#[macro_export]
macro_rules! with_value {
    ($value:expr, $name:ident => $body:expr) => {
        $crate::with_value!(@ $value, $name, $body,
            Of1 u8, Of2 u16, Of4 u32, Of8 u64, Of12 [u32; 3], Of64 [u64; 8], Unaligned [u8; 4])
    };
    (@ $value:expr, $name:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $value {
            $($crate::forms::Value::$variant => {
                type $name = $type;
                $body
            })*
        }
    };
}

impl Value {
    pub const WIDTHS: [Self; 6] = [Self::Of1, Self::Of2, Self::Of4, Self::Of8, Self::Of12, Self::Of64];

    pub fn layout(self) -> Layout {
        with_value!(self, V => Layout::new::<V>())
    }
}

/// What follows the keys, and where it goes. The value matters only in the forms that have one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Payload(pub Form, pub Value);

impl Payload {
    /// Every form, with every width of value.
    pub fn all() -> impl Iterator<Item = Self> {
        let values = |form: Form| if form.has_values() { &Value::WIDTHS[..] } else { &[Value::Of1] };
        Form::ALL.into_iter().flat_map(move |form| values(form).iter().map(move |&value| Self(form, value)))
    }

    /// One whose `len` values take a few gigabytes at most.
    pub fn random(rng: &mut Rng, len: usize) -> Self {
        let unaligned = [Form::Pairs, Form::PairsCopy].map(|form| Self(form, Value::Unaligned));
        let fitting = Self::all().chain(unaligned).filter(|Self(_, value)| len * value.layout().size() < 1 << 31);
        rng.choice(fitting.collect::<Vec<_>>()).unwrap()
    }
}

/// The arrays of one sort of keys `K`. Those that its form doesn't have are nowhere.
pub struct Arrays<K> {
    pub form: Form,
    len: usize,
    /// The keys, the values, and the output for each. Indices go to the last.
    addresses: [u64; 4],
    key: PhantomData<K>,
}

impl<K> Arrays<K> {
    /// For a dry run.
    pub fn placeholders(form: Form, len: usize) -> Self {
        Self { form, len, addresses: [1, 2, 3, 4].map(|array| array << 48), key: PhantomData }
    }

    fn view<T>(&self, array: usize) -> ViewMut<'_, T> {
        // SAFETY: the check keeps the arrays until it has waited for the call, and a dry run touches none.
        unsafe { ViewMut::from_raw(self.addresses[array], self.len) }
    }

    pub fn keys(&self) -> [ViewMut<'_, K>; 2] {
        [self.view(0), self.view(2)]
    }

    pub fn values<V>(&self) -> [ViewMut<'_, V>; 2] {
        [self.view(1), self.view(3)]
    }
}

/// Calls the method of `$sorter` for the form of its [`Arrays`]. The values' type is in parentheses, or their [`Value`] in
/// brackets.
#[macro_export]
macro_rules! call_form {
    ($sorter:expr, $arrays:ident, $value:tt $(, $segments:expr)?) => {{
        use $crate::forms::Form;
        let sorter = $sorter;
        let [keys, keys_out] = &mut $arrays.keys();
        match $arrays.form {
            Form::Keys => sorter.sort_keys(keys $(, $segments)?),
            Form::KeysCopy => sorter.sort_keys_copy(keys, keys_out $(, $segments)?),
            Form::Argsort32 => sorter.argsort(keys, &mut $arrays.values::<u32>()[1] $(, $segments)?),
            Form::Argsort64 => sorter.argsort(keys, &mut $arrays.values::<i64>()[1] $(, $segments)?),
            form => $crate::call_form!(@ $arrays, $value, [values, values_out] => match form {
                Form::Pairs => sorter.sort_pairs(keys, values $(, $segments)?),
                _ => sorter.sort_pairs_copy(keys, values, keys_out, values_out $(, $segments)?),
            }),
        }
    }};
    (@ $arrays:ident, ($type:ty), $views:pat => $body:expr) => {{
        let $views = &mut $arrays.values::<$type>();
        $body
    }};
    (@ $arrays:ident, [$value:expr], $views:pat => $body:expr) => {
        $crate::with_value!($value, V => $crate::call_form!(@ $arrays, (V), $views => $body))
    };
}

/// Sorts the arrays, with any scratch that it is given.
pub type Sort<'a, K> = &'a dyn Fn(&Gpu, Option<&mut ViewMut<u8>>, &Arrays<K>) -> Result<()>;

/// Keys, and for each position, where its key comes from if a sort covers it.
pub struct Expected<'a, K> {
    keys: &'a [K],
    sources: Vec<Option<usize>>,
}

impl<'a, K: NoUninit> Expected<'a, K> {
    pub fn new(keys: &'a [K], sources: Vec<Option<usize>>) -> Self {
        Self { keys, sources }
    }

    /// Sorts the keys with random values of this layout, and compares all of the output. Inputs that aren't sorted in place
    /// must not change. Items that the sort doesn't cover must stay in place, and must not be written by the other forms.
    pub fn check(&self, rig: &mut Rig, form: Form, value: Layout, sort: Sort<K>) {
        let len = self.keys.len();
        let name = std::any::type_name::<K>();
        let what = format!("{form:?} of {len} {name} with values of {} bytes, {:?}", value.size(), rig.mode);
        let keys =
            Column { items: bytemuck::cast_slice(self.keys), layout: Layout::new::<K>(), sources: &self.sources };
        check_bytes(rig, keys, form, value, &what, &|gpu, scratch, addresses| {
            sort(gpu, scratch, &Arrays { form, len, addresses, key: PhantomData })
        });
    }
}

type SortBytes<'a> = &'a dyn Fn(&Gpu, Option<&mut ViewMut<u8>>, [u64; 4]) -> Result<()>;

fn check_bytes(rig: &mut Rig, keys: Column, form: Form, value: Layout, what: &str, sort: SortBytes) {
    let len = keys.sources.len();
    let (items, layout) = match form {
        Form::Keys | Form::KeysCopy => (Vec::new(), Layout::new::<()>()),
        Form::Argsort32 => ((0..len as u32).flat_map(u32::to_ne_bytes).collect(), Layout::new::<u32>()),
        Form::Argsort64 => ((0..len as i64).flat_map(i64::to_ne_bytes).collect(), Layout::new::<i64>()),
        Form::Pairs | Form::PairsCopy => (crate::sorts::random_values(rig, len * value.size()), value),
    };
    let values = Column { items: &items, layout, sources: keys.sources };
    let is_in_place = form.is_in_place();
    let arrays = [
        Some(keys.upload(rig)),
        form.has_values().then(|| values.upload(rig)),
        matches!(form, Form::KeysCopy | Form::PairsCopy).then(|| keys.blank(rig)),
        (!is_in_place).then(|| values.blank(rig)),
    ];
    let addresses = arrays.each_ref().map(|array| array.as_ref().map_or(0, |array| array.view().address()));
    rig.run(&mut |gpu, scratch| sort(gpu, scratch, addresses));

    let columns = [("keys", keys), ("values", values), ("keys_out", keys), ("values_out or indices", values)];
    for (index, (array, (name, column))) in arrays.iter().zip(columns).enumerate() {
        let Some(actual) = array.as_ref().map(|array| array.read_bytes(rig)) else { continue };
        if index < 2 && !is_in_place {
            assert!(actual == column.items, "{what}: the input `{name}` changed");
        } else {
            column.assert_sorted(&actual, is_in_place, &format!("{what}, in {name}"));
        }
    }
}

/// The keys or the values of a sort, as bytes.
#[derive(Clone, Copy)]
struct Column<'a> {
    items: &'a [u8],
    layout: Layout,
    sources: &'a [Option<usize>],
}

impl Column<'_> {
    fn upload(self, rig: &mut Rig) -> Guarded<u8> {
        rig.upload_bytes(self.items, self.items.len(), self.layout.align())
    }

    fn blank(self, rig: &mut Rig) -> Guarded<u8> {
        Column { items: &vec![FILLER; self.items.len()], ..self }.upload(rig)
    }

    fn assert_sorted(self, actual: &[u8], is_in_place: bool, what: &str) {
        let size = self.layout.size();
        let blank = vec![FILLER; size];
        let expected = |position: usize| match self.sources[position].or(is_in_place.then_some(position)) {
            Some(source) => &self.items[source * size..][..size],
            None => &blank,
        };
        let actual = |position: usize| &actual[position * size..][..size];
        let mut wrong = (0..self.sources.len()).filter(|&position| actual(position) != expected(position));
        if let Some(first) = wrong.next() {
            let [actual, expected] = [actual(first), expected(first)].map(|item| &item[..size.min(16)]);
            let others = wrong.count();
            panic!(
                "{what}: item {first} has the bytes {actual:02x?}, expected {expected:02x?}; {others} more are wrong"
            );
        }
    }
}
