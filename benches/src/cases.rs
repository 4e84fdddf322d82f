//! The list of cases. A name is `family/type/size/input`, and then any variant. `busy/` may come before it.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};
use warpsort_kernels::segmented::tuning::{tier_shape, tiny_shape};

#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub family: &'a str,
    pub types: &'a str,
    pub size: &'a str,
    pub input: &'a str,
    pub variant: &'a str,
}

impl<'a> Case<'a> {
    pub fn parse(name: &'a str) -> Result<Self> {
        let mut parts = name.split('/');
        let mut next = || parts.next().with_context(|| format!("`{name}` is not family/type/size/input"));
        Ok(Self { family: next()?, types: next()?, size: next()?, input: next()?, variant: next().unwrap_or("") })
    }

    pub fn len(&self) -> Result<usize> {
        parse_size(self.size)
    }
}

/// A number, as `2^n` or in full.
pub fn parse_size(text: &str) -> Result<usize> {
    Ok(match text.strip_prefix("2^") {
        Some(power) => 1 << power.parse::<u32>()?,
        None => text.parse()?,
    })
}

/// Every name that the pattern gives, with one choice from each `{a,b}`. Choices may nest.
fn expand(pattern: &str) -> Vec<String> {
    let innermost = pattern.split_once('}').and_then(|(rest, tail)| Some((rest.rsplit_once('{')?, tail)));
    let Some(((head, choices), tail)) = innermost else { return vec![pattern.into()] };
    let mut seen = HashSet::new();
    choices
        .split(',')
        .flat_map(|choice| expand(&format!("{head}{choice}{tail}")))
        .filter(|name| seen.insert(name.clone()))
        .collect()
}

const PATTERNS: &[&str] = &[
    "merge_sort/{u32,u32+u32,u64,u64+u32}/{2^12,2^16,2^20,2^24,2^28}/random",
    "merge_sort/{u32,u64}/2^28/{and5,few,ascending}",
    "merge_sort/{f32,f32+u32}/2^28/normal",
    "merge_sort/record/2^26/random",
    "merge_sort/{u32,u32+u32,u64,u64+u32}/2^{13,14,15,17,18,19,21,22,23,26}/random",
    "merge_sort/u32/200000001/random",
    "merge_sort/u32/2^28/random/{descending,in_place,custom}",
    "merge_sort/{u32,u32+u32}/{20000,100000,700001,5000000,60000000}/random/custom",
    "merge_sort/u32/{700001,60000000}/{few,dominant,ascending}/custom",
    "merge_sort/record/{100000,3000000}/random",
    "merge/u32/2^28/random",
    "radix_sort/{u32,u32+u32,u64,u64+u32}/{2^12,2^16,2^20,2^24,2^28}/random",
    "radix_sort/{u32,u64}/2^28/{and5,few,ascending,reversed,small,timestamps,dominant}",
    "radix_sort/{u8,u16,u8+u32,u16+u32}/{2^16,2^20,2^24,2^28}/random",
    "radix_sort/{f32,f32+u32,f64}/{2^16,2^20,2^22,2^24,2^28}/normal",
    "radix_sort/u32+u32/2^28/{and5,few,ascending,dominant}",
    "radix_sort/u32/{2^18,2^19,2^21,2^22,2^26,200000001}/random",
    "radix_sort/u32/2^28/random/{descending,in_place}",
    "radix_sort/{u32,u32+u32}/{2^20,2^24}/{and5,few,ascending,dominant}",
    "radix_sort/{i32,i32+u32}/{300000,1000000,3000000,30000000,300000000}/{positive,zipf_ids}",
    "radix_sort/{f32,f32+u32}/{300000,1000000,3000000,30000000,300000000}/unit",
    "radix_sort/f32+u32/{300000,1000000,3000000,30000000,300000000}/relu",
    "radix_sort/i32+u32/{300000,1000000,3000000,30000000,300000000}/{tile_ids/bits_13,experts/bits_8,cells/bits_21}",
    "radix_sort/i64+u32/{300000,1000000,3000000,30000000,300000000}/{splats/bits_45,tokens/bits_18,tokens,repeats}",
    "radix_sort/i64/{300000,1000000,3000000,30000000,300000000}/edges",
    "radix_sort/i32+u32/{5000000,12000000}/{positive,cells/bits_21}",
    "radix_sort/f32+u32/{5000000,12000000}/unit",
    "radix_sort/i64+u32/{600000,5000000,80000000}/prefixes",
    "radix_sort/i64/{600000,5000000,80000000}/kmers/bits_62",
    "radix_sort/{u32,u64+u32}/{2000000,50000000}/{random,clusters,magnitudes,sawtooth,outliers,repeats}",
    "{merge_sort,radix_sort}/{u32,u64+u32}/{20000,100000,1000000,20000000}/{random,random/half_full}",
    "segmented/{u32,u32+u32}/2^27/fixed_{8,32,100,128,512,2048,8192,65536,1048576,16777216}",
    "segmented/{u32,u32+u32}/2^27/{uniform_16,uniform_256,uniform_4096,uniform_65536,pareto_0.5,pareto_1.0,pareto_1.5,lognormal}",
    "segmented/u64/2^27/uniform_{16,4096,65536}",
    "segmented/u32/2^27/uniform_{16,4096,65536}/{and5,few,normal,equal,gaps,shuffled,custom}",
    "segmented/u32/{20000,700001,9000000}/uniform_40/{gaps,shuffled}",
    "segmented/u32/2^27/uniform_4096/in_place",
    "segmented/u32/2^16/uniform_131",
    "segmented/i32/{100000,3000000,2^27}/{half_20,half_100,half_1024,half_16384,degrees}/positive",
    "segmented/f32+u32/{100000,3000000,2^27}/{half_20,half_100,half_1024,half_16384,degrees}/unit",
    "segmented/{i32/{30000,600000}/half_3000/positive,f32+u32/{30000,600000}/half_3000/unit}",
    "segmented/u32+u32/2^27/uniform_4096/{and5,few,normal,dominant}",
    "segmented/u32+u32/{20000,700001,9000000}/{uniform_40,lognormal,pareto_1.0,fixed_300000}",
    "segmented/c64/2^26/fixed_{8,128,4096,65536}",
    "{find_sorted,find}/{i32,i64}/{2^16,2^20,2^24,2^28}/{1%,25%,50%}",
    "{find_sorted,find}/{i8,i16}/{2^16,2^20,2^24,2^28}/{1%,25%,50%}",
    "{find_sorted,find}/i32/2^28/25%/{upper,clustered,outside}",
    "{find_sorted,find}/i32/{2^20/1600%,200000001/25%}",
    "find/f32/{16,255,10000,1000000}/2^26/normal",
    "find/f32/{30000000/30000000,100000/10000000}/in_order",
    "find/i32/2^28/25%/{sorted_rows,equal_range}",
    "find/i32/{1000/30000001,50000/30000001}/{random,equal_range}",
    "find_rows/f32/{64x151936/1,100000x64/128,4096x1024/4096,16x1000000/100000,1000000x16/4}",
    "find_rows/f32/{100000x256/1,1000x50000/100,1000000x2/64}",
    "find_if/u32/2^28/absent",
    "{axis_sort,top_k}/{f32,bf16}/{2097152x32,65536x1024,16384x4096,2048x32768,64x151936,1x151936,4x16777216}/axis1",
    "{axis_sort,top_k}/{f32,bf16}/4096x16384/axis0",
    "{axis_sort,top_k}/f32/{100000x300,3000x10000,500x50257,8x20000}/axis1",
    "top_k/{f32,bf16}/{8x151936,256x151936}/axis1",
    "top_k/{f32,bf16}/{10000x100000/axis1/k_10,1000x1000000/axis1/k_100,256x1000000/axis1/k_10000}",
    "top_k/{f32,bf16}/{{64x131072,512x32768}/axis1/k_2048,{262144x384,16384x256}/axis1/k_8,8x151936/axis1/k_1}",
    "top_k/{f32,bf16}/{1x131072/axis1/k_2048,1x1048576/axis1/k_10000,1x16777216/axis1/k_{100,100000}}_unsorted",
    "top_k/{f32,bf16}/1x268435456/axis1/k_{100,1048576}_unsorted",
    "top_k/{f32,bf16}/{{1x151936,64x151936,2048x32768}/axis1/k_50,{1x262144,32x201088}/axis1/k_64}",
    "top_k/{f32,bf16}/{128x262144/axis1/k_40,20000x20000/axis1/k_16}",
    "top_k/{f32,bf16}/{1x201088/axis1/k_1000,{4x8192,4x65536}/axis1/k_512,256x262144/axis1/k_256}{,_unsorted}",
    "top_k/{f32,bf16}/{{24x100000,2000x6000}/axis1/k_2048,300x20000/axis1/k_1024}{,_unsorted}",
    "top_k/f32/{3x90000/axis1/k_700,150x48000/axis1/k_3000}{,_unsorted}_{normal,equal,masked}",
    "top_k/f32/{2097152x32/axis1,4096x16384/axis0,16777216x4/axis0}/k_1",
    "top_k/f32/{700x70001/axis1/k_{40,1500},1x30000001/axis1/k_50000}_{normal,rising,falling,wave,equal,masked}",
    "top_p/{f32,bf16}/{64x151936,1x151936}/axis1/{lognormal,unit}",
    "select/f32/{1x268435456,64x151936}/axis1",
    "partition/f32/1x30000001/axis1/{normal,rising,falling,wave,equal,masked}",
    "axis_sort/c64/{524288x32,16384x1024,512x32768,1x16777216}/axis1",
    "partition/{f32,bf16}/{2048x32768,1x32768,1024x65536,64x151936,1x151936,4x16777216}/axis1",
    "{runs,reduce}/u32/{1000000,100000000}/runs_{2,1000}",
    "{runs,reduce}/{u32/30000001/runs_{1,17,2^40},u64/30000001/runs_5,u32/50000/runs_5}",
    "unique/i64/{1000000,100000000}/{tokens,repeats}",
    "unique/i64/20000001/random",
    "join/u32/{5000000/10000000/5000000,5000000/2/1,2/5000000/1}",
    "host/u64/{10,1000,5000,50000,300000,1000000,10000000,100000000}/random",
    "host/{f32/100000000/normal,u64/100000000/random/eighth,u64/30000001/dominant/eighth}",
    "table/{nullable,numbers,words,urls,mixed}/{1000000/random,20000000/random,20000000/random/limit_100}",
    "table/{{ids,paths,equal}/3000001,prefix/300001,{nullable,words,mixed}/30000}/random",
    "table/{hashed_ids,extremes,sparse,rounded}/{1000000,10000000}/random",
    "table/mixed/20000000/random/arrow",
    "python/{sort,argsort,topk,unique,searchsorted}/{1000,100000,1000000,100000000}/torch",
    "python/{sort,lexsort}/{1000,100000,1000000,100000000}/cupy",
    "python/{sort,topk,searchsorted}/{1000,1000000}/rust",
    "busy/{top_k/f32/{1x151936/axis1/k_50,1x16777216/axis1/k_100000_unsorted},partition/f32/4x16777216/axis1}",
    "busy/{radix_sort/u32+u32/{2^20,2^24}/random,segmented/u32/2^27/uniform_4096}",
    "growth/u32/2684354560/{merge_sort,radix_sort,segmented,axis_sort,find,find_sorted}",
    "growth/{f32/671088640/{top_k,partition},u32/1000000000/{runs,reduce,host},numbers/200000000/table}",
];

/// Segments of one length, from 1 to 2^27: each power of two, and the lengths around every boundary between groups.
fn lengths() -> Vec<String> {
    let of = |(types, item_bytes)| {
        let tiny = tiny_shape(item_bytes).most();
        let items = tier_shape(item_bytes).most();
        let boundaries = (0..10).map(|log| items << log).chain([tiny]).flat_map(|len| [len - 1, len, len + 1]);
        let all: BTreeSet<u32> = (0..=27).map(|log| 1 << log).chain(boundaries).chain([3, 12]).collect();
        all.into_iter().map(move |len| format!("segmented/{types}/2^27/fixed_{len}"))
    };
    [("u32", 4), ("u32+u32", 8)].into_iter().flat_map(of).collect()
}

/// The cases whose name starts with a filter, or all of them. A filter may have `{a,b}` choices, and one that matches
/// nothing is taken as the name of a case. The filter `lengths` gives the sweep of segment lengths.
pub fn select(filters: &[String]) -> Vec<String> {
    let all: Vec<_> = PATTERNS.iter().flat_map(|pattern| expand(pattern)).collect();
    let matching = |filter: String| {
        if filter == "lengths" {
            return lengths();
        }
        let found: Vec<_> = all.iter().filter(|name| name.starts_with(&filter)).cloned().collect();
        if found.is_empty() || found.contains(&filter) { vec![filter] } else { found }
    };
    if filters.is_empty() { all } else { filters.iter().flat_map(|filter| expand(filter)).flat_map(matching).collect() }
}

/// Every tuning that the patterns give, such as `merge_threads={256,512},merge_levels={3,4}`.
pub fn candidates(patterns: &[String]) -> Vec<String> {
    patterns.iter().flat_map(|pattern| expand(pattern)).collect()
}
