//! Draws the manual's charts.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use crate::results::{Row, find};

const OURS: RGBColor = RGBColor(0x1F, 0x6F, 0xB2);
const THEIRS: RGBColor = RGBColor(0xC8, 0x5A, 0x17);
const FONT: (&str, u32) = ("sans-serif", 16);

const HEADLINES: [(&str, &str); 10] = [
    ("radix_sort/i32+u32/3000000/zipf_ids", "embedding ids"),
    ("radix_sort/i64+u32/3000000/tokens", "64-bit tokens"),
    ("radix_sort/i32+u32/3000000/experts/bits_8", "experts"),
    ("radix_sort/f32+u32/3000000/unit", "scores"),
    ("radix_sort/f32+u32/3000000/relu", "activations"),
    ("radix_sort/i32+u32/3000000/tile_ids/bits_13", "screen tiles"),
    ("radix_sort/i64+u32/3000000/splats/bits_45", "splats"),
    ("radix_sort/i32+u32/3000000/cells/bits_21", "particle cells"),
    ("radix_sort/i64/3000000/edges", "graph edges"),
    ("radix_sort/i64+u32/3000000/repeats", "join keys"),
];

/// A bar for each headline case.
pub fn speedups(rows: &[Row], path: &Path) -> Result<()> {
    let bars = HEADLINES
        .iter()
        .rev()
        .map(|(case, label)| Ok((*label, find(rows, case)?.speedup())))
        .collect::<Result<Vec<_>>>()?;
    let longest = bars.iter().map(|bar| bar.1).fold(1.0, f64::max);
    let page = SVGBackend::new(path, (760, 400)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut frame = ChartBuilder::on(&page);
    frame.margin(12).x_label_area_size(44).y_label_area_size(130);
    let mut chart = frame.build_cartesian_2d(0.0..longest + 0.5, -0.5..bars.len() as f64 - 0.5)?;
    let label = |y: &f64| bars[y.round() as usize].0.into();
    chart
        .configure_mesh()
        .disable_mesh()
        .y_labels(bars.len())
        .y_label_formatter(&label)
        .x_desc("Speed-up over CUB's radix sort: 3 million items on an H100")
        .label_style(FONT)
        .draw()?;
    for (&(_, speedup), y) in bars.iter().zip((0..).map(f64::from)) {
        chart.draw_series([Rectangle::new([(0.0, y - 0.35), (speedup, y + 0.35)], OURS.filled())])?;
        chart.draw_series([Text::new(format!("{speedup:.2}×"), (speedup + 0.04, y + 0.2), FONT)])?;
    }
    chart.draw_series(LineSeries::new([(1.0, -0.5), (1.0, bars.len() as f64 - 0.5)], THEIRS.stroke_width(2)))?;
    Ok(page.present()?)
}

/// The time of the segmented sort by segment length, beside CUB's.
pub fn lengths(rows: &[Row], path: &Path) -> Result<()> {
    let page = SVGBackend::new(path, (760, 420)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut frame = ChartBuilder::on(&page);
    frame.margin(16).x_label_area_size(44).y_label_area_size(64);
    let mut chart = frame.build_cartesian_2d(0.0..27.0, (0.3..1500.0).log_scale())?;
    let x_label = |log: &f64| format!("2^{log}");
    let y_label = |ms: &f64| ms.to_string();
    let mut mesh = chart.configure_mesh();
    mesh.max_light_lines(0).x_label_formatter(&x_label).y_label_formatter(&y_label);
    mesh.x_desc("Segment length").y_desc("ms for 2^27 u32 keys").label_style(FONT).draw()?;
    for (name, colour, time) in
        [("CUB", THEIRS, (|row| row.peer_ms) as fn(&Row) -> f64), ("warpsort", OURS, |row| row.ms)]
    {
        for (types, form, style) in
            [("u32", "keys", colour.stroke_width(2)), ("u32+u32", "pairs", colour.mix(0.45).stroke_width(2))]
        {
            let prefix = format!("segmented/{types}/2^27/fixed_");
            let points = rows
                .iter()
                .filter_map(|row| Some((row.case.strip_prefix(&prefix)?.parse::<f64>().ok()?.log2(), time(row))));
            let series = chart.draw_series(LineSeries::new(points, style))?;
            series
                .label(format!("{name}, {form}"))
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
        }
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .background_style(WHITE)
        .label_font(FONT)
        .draw()?;
    Ok(page.present()?)
}
