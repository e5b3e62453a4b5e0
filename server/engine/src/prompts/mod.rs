//! Prompt templates, one per file. Every token in them adds latency.

macro_rules! prompts {
    ($($name:ident = $file:literal;)*) => {
        $(pub(crate) const $name: &str = include_str!(concat!($file, ".md")).trim_ascii_end();)*
    };
}

prompts! {
    ANNOUNCED_ONLY = "announced_only";
    ATTEMPTS_FAILED = "attempts_failed";
    CHANGED_MEANWHILE = "changed_meanwhile";
    CHANGES_REJECTED = "changes_rejected";
    CHECK_FAILS = "check_fails";
    CHECK_STILL_FAILS = "check_still_fails";
    CODER = "coder";
    COMMAND_REFUSED = "command_refused";
    COMPACTED = "compacted";
    CUT_OFF_CALL = "cut_off_call";
    CUT_OFF_REPLY = "cut_off_reply";
    DELETION_QUESTION = "deletion_question";
    DISK_BEHIND = "disk_behind";
    EARLIER_REQUEST = "earlier_request";
    EDITS_CHANGE = "edits_change";
    EDITS_FIX = "edits_fix";
    EDITS_LINES = "edits_lines";
    EDITS_LINES_EXAMPLE = "edits_lines_example";
    EDITS_LINES_EXAMPLE_REPLY = "edits_lines_example_reply";
    EDITS_NO_CHANGE = "edits_no_change";
    EDITS_NO_SUCH_FILE = "edits_no_such_file";
    EDITS_SYSTEM = "edits_system";
    EDITS_TASK = "edits_task";
    EDITS_TESTS_FAIL = "edits_tests_fail";
    EDITS_UNFINISHED = "edits_unfinished";
    EMPTY_REPLY = "empty_reply";
    EXPLORER = "explorer";
    EXPLORE_TASK = "explore_task";
    FINISH_CHOICE = "finish_choice";
    FITTED_TO_TESTS = "fitted_to_tests";
    HAND_TO_CODER = "hand_to_coder";
    HIDDEN_IN_GIT = "hidden_in_git";
    INTENT_DEFINITIONS = "intent_definitions";
    INTENT_INSTRUCTION = "intent_instruction";
    INTENT_QUESTION = "intent_question";
    INTERRUPTED = "interrupted";
    JSON_TOOLS = "json_tools";
    LEFT_RUNNING = "left_running";
    LISTENING = "listening";
    LOOP_WARNING = "loop_warning";
    MALFORMED_CALL = "malformed_call";
    NEW_ERRORS = "new_errors";
    NOT_RUN = "not_run";
    NO_CHANGE = "no_change";
    NO_REPLY = "no_reply";
    OTHER_SUSPECTS = "other_suspects";
    OUTPUT_DROPPED = "output_dropped";
    OVERTHINKING = "overthinking";
    PLAN_MODE = "plan_mode";
    PLAN_MODE_OVER = "plan_mode_over";
    READ_ONLY = "read_only";
    RECALLED = "recalled";
    REPEATING_REPLY = "repeating_reply";
    REPRODUCE = "reproduce";
    REPRODUCTION = "reproduction";
    REVIEWER = "reviewer";
    REVIEW_TASK = "review_task";
    SANDBOX_STOPPED = "sandbox_stopped";
    SET_ASIDE = "set_aside";
    SUMMARIZE = "summarize";
    SUPERVISOR = "supervisor";
    TESTS_PASS = "tests_pass";
    TOOL_RESULT = "tool_result";
    UNDONE = "undone";
    UNREADABLE_ARGUMENTS = "unreadable_arguments";
    WORKER_REPORT = "worker_report";
}

/// Replaces each `{name}` in one pass, so that braces in a value are not expanded.
pub(crate) fn render_template(template: &str, values: &[(&str, &str)]) -> String {
    let mut segments = template.split('{');
    let mut text = segments.next().unwrap_or_default().to_owned();
    for segment in segments {
        let substitute =
            |(name, value): &(&str, &'_ str)| Some([value, segment.strip_prefix(name)?.strip_prefix('}')?].concat());
        text.push_str(&values.iter().find_map(substitute).unwrap_or_else(|| format!("{{{segment}")));
    }
    text
}
