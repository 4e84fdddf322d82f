//! Checks `HostSort`, in any form and within any budget, against the standard library's stable sort.

use bytemuck::Pod;
use warpsort::host::HostSort;
use warpsort::{Error, Gpu, Order, Result};

use crate::rig::{Rig, assert_same, filler};
use crate::sorts::{Compare, Form, Item, random_values, stable_order};

#[derive(Clone, Copy, Debug)]
pub enum Budget {
    None,
    /// The least that the sort takes.
    Least,
    /// This many times that.
    Times(usize),
}

/// Makes the call within the budget.
pub fn within<'a, O: Copy>(
    gpu: &'a Gpu,
    order: O,
    budget: Budget,
    mut call: impl FnMut(HostSort<'a, O>) -> Result<()>,
) -> Result<()> {
    let sorter = || HostSort::new(gpu).by(order);
    let times = match budget {
        Budget::None => return call(sorter()),
        Budget::Least => 1,
        Budget::Times(times) => times,
    };
    let Err(Error::BudgetTooSmall { budget: 0, least }) = call(sorter().budget(0)) else {
        panic!("no memory was enough")
    };
    assert_eq!(call(sorter().budget(least - 1)), Err(Error::BudgetTooSmall { budget: least - 1, least }));
    call(sorter().budget(times * least))
}

pub fn check<K: Item, V: Pod>(
    rig: &mut Rig,
    order: impl Order<K> + Copy,
    compare: Compare<K>,
    keys: &[K],
    form: Form,
    budget: Budget,
) {
    let len = keys.len();
    let values = random_values::<V>(rig, len);
    let sources = stable_order(keys, compare);

    let is_in_place = form.is_in_place();
    let mut keys_out = if is_in_place { keys.to_vec() } else { vec![filler(); len] };
    let mut values_out = if is_in_place { values.clone() } else { vec![filler(); len] };
    let mut narrow = vec![0i32; len];
    let mut wide = vec![0usize; len];
    let call = |sorter: HostSort<_>| match form {
        Form::Keys => sorter.sort_keys(&mut keys_out),
        Form::Pairs => sorter.sort_pairs(&mut keys_out, &mut values_out),
        Form::KeysCopy => sorter.sort_keys_copy(keys, &mut keys_out),
        Form::PairsCopy => sorter.sort_pairs_copy(keys, &values, &mut keys_out, &mut values_out),
        Form::Argsort32 => sorter.argsort(keys, &mut narrow),
        Form::Argsort64 => sorter.argsort(keys, &mut wide),
    };
    within(&rig.gpu, order, budget, call).unwrap();

    let what = format!("{form:?} of {len} {}, {budget:?}", std::any::type_name::<(K, V)>());
    match form {
        Form::Argsort32 => {
            assert_same(&narrow, &sources.iter().map(|&source| source as i32).collect::<Vec<_>>(), &what)
        }
        Form::Argsort64 => assert_same(&wide, &sources, &what),
        _ => assert_same(&keys_out, &sources.iter().map(|&source| keys[source]).collect::<Vec<_>>(), &what),
    }
    if form.has_values() {
        assert_same(&values_out, &sources.iter().map(|&source| values[source]).collect::<Vec<_>>(), &what);
    }
}
