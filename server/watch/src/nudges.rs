//! The nudges that need no model: new findings, and pull requests that are stale or in conflict.

use std::collections::{BTreeMap, BTreeSet};

use kairo_protocol::watch::{Finding, NudgeSource, PullRequest, TickReport};
use kairo_text::secrets::Masker;

use crate::state::{PendingNudge, Subject, WatchState, compute_short_hash};

/// More nudges than this in one tick, as on the first tick, are merged into one.
const MAX_SINGLE_NUDGES: usize = 10;

/// Returns the new findings and nudges, and marks them as reported in `state`.
pub(crate) fn report_changes(state: &mut WatchState, masker: &Masker) -> TickReport {
    let mut report = TickReport::default();
    let new_findings = state.iter_open_findings().filter(|open| !state.announced.contains(&open.id));
    let mut new_findings: Vec<_> = new_findings.cloned().collect();
    state.announced = state.findings.iter().map(|open| open.id.clone()).collect();
    state.unseen_by_model.extend(new_findings.iter().map(|open| open.id.clone()));
    state.unseen_by_model = &state.unseen_by_model & &state.announced;
    new_findings.retain(|open| state.mark_reported(&Subject::Finding(open.id.clone())));
    new_findings.iter_mut().for_each(|open| masker.mask_in_place(&mut open.finding.message));
    report.new_findings = new_findings.iter().map(|open| open.finding.clone()).collect();

    let findings = new_findings.into_iter().map(|open| PendingNudge {
        subject: Subject::Finding(open.id),
        text: open.finding.to_string(),
        task: Some(open.finding.build_task_prompt()),
        url: None,
    });
    let findings = merge_if_over_limit(findings.collect(), |_| summarize_findings(&report.new_findings));

    // After a GitHub error, the cached pull requests may be outdated.
    let known_pulls = state.github.pulls.iter().flatten().filter(|_| state.github.error.is_none());
    let mut pulls: Vec<PendingNudge> = known_pulls.flat_map(build_pull_nudges).collect();
    pulls.retain(|nudge| state.mark_reported(&nudge.subject));
    let pulls = merge_if_over_limit(pulls, summarize_pulls);

    for (source, nudges) in [(NudgeSource::Scanner, findings), (NudgeSource::PullRequest, pulls)] {
        report.nudges.extend(nudges.into_iter().map(|nudge| state.add_nudge(source, nudge)));
    }
    report
}

fn build_pull_nudges(pull: &PullRequest) -> impl Iterator<Item = PendingNudge> {
    let PullRequest { number, title, days_without_review: days, .. } = pull;
    let stale = pull.stale.then(|| (Subject::Stale(*number), format!("is stale: no review for {days} days")));
    let in_conflict = pull.conflicts == Some(true) && !pull.draft;
    let conflicts = in_conflict.then(|| (Subject::Conflicts(*number), "has merge conflicts".to_owned()));
    stale.into_iter().chain(conflicts).map(move |(subject, description)| PendingNudge {
        subject,
        text: format!("Pull request #{number} ({title}) {description}"),
        task: None,
        url: Some(pull.url.clone()),
    })
}

fn merge_if_over_limit(
    nudges: Vec<PendingNudge>,
    summarize: impl FnOnce(&[PendingNudge]) -> String,
) -> Vec<PendingNudge> {
    if nudges.len() <= MAX_SINGLE_NUDGES {
        return nudges;
    }
    let subjects: Vec<_> = nudges.iter().map(|nudge| &nudge.subject).collect();
    let subject = Subject::Several(compute_short_hash(&format!("{subjects:?}")));
    vec![PendingNudge { subject, text: summarize(&nudges), task: None, url: None }]
}

fn summarize_findings(findings: &[Finding]) -> String {
    let mut counts = BTreeMap::new();
    findings.iter().for_each(|finding| *counts.entry(finding.kind).or_insert(0) += 1);
    let counts = counts.iter().map(|(kind, count)| format!("{count} {}", kind.name().replace('_', " ")));
    format!("{} new findings ({}); `kairo scan` lists them", findings.len(), Vec::from_iter(counts).join(", "))
}

fn summarize_pulls(nudges: &[PendingNudge]) -> String {
    let numbers = nudges.iter().filter_map(|nudge| match nudge.subject {
        Subject::Stale(number) | Subject::Conflicts(number) => Some(number),
        _ => None,
    });
    let names: Vec<String> = BTreeSet::from_iter(numbers).iter().map(|number| format!("#{number}")).collect();
    format!("{} pull requests are stale or have merge conflicts: {}", names.len(), names.join(", "))
}
