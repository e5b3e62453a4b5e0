//! Prints the agents' medians, and the ratio of Kairo's to the best peer's.

use super::agents::Agent;
use crate::bench::measure::compute_median;

/// Kairo must be first in `agents`.
pub fn print_header(agents: &[&dyn Agent]) {
    let mut columns: Vec<_> = agents.iter().map(|agent| agent.name()).collect();
    if agents.len() > 1 {
        columns.extend(["Share of the best peer", "Goal"]);
    }
    println!("| Measure | {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len()));
}

/// `goal` is the maximum acceptable ratio. If `unit` is empty, values are printed as integers.
pub fn print_row<T>(label: &str, unit: &str, goal: Option<f64>, samples: &[Vec<T>], value: impl Fn(&T) -> f64) {
    let medians: Vec<f64> = samples.iter().map(|samples| compute_median(samples.iter().map(&value))).collect();
    let show = |value: &f64| {
        let decimals = usize::from(!unit.is_empty()) * (usize::from(*value < 100.0) + usize::from(*value < 1.0));
        format!("{value:.decimals$} {unit}").trim_end().to_owned()
    };
    let mut cells: Vec<_> = medians.iter().map(show).collect();
    if let Some(best) = medians[1..].iter().copied().reduce(f64::min) {
        let ratio = medians[0] / best;
        let verdict = |goal| format!("{goal:.2}, {}", if ratio <= goal { "met" } else { "missed" });
        cells.extend([format!("{ratio:.2}"), goal.map(verdict).unwrap_or_default()]);
    }
    println!("| {label} | {} |", cells.join(" | "));
}
