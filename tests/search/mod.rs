//! Ranked search, code locations and outlines.

mod code_locations;
mod embeddings;
mod freshness;
mod outlines;
mod ranking;
mod secrets;

use std::fs;
use std::path::PathBuf;

use crate::support::*;

const RETRY_SOURCE: &str = "import time\n\n\ndef sleep_a_little():\n    time.sleep(1)\n\n\n\
def retry_with_backoff(send, attempts):\n    # Doubles the delay after each failed request.\n    \
raise TimeoutError('gave up on the server')\n";

fn create_shop_project() -> Project {
    Project::new(&[
        ("shop/net/retry.py", RETRY_SOURCE),
        (
            "shop/client.py",
            "from shop.net.retry import retry_with_backoff\n\ndef get():\n    retry_with_backoff(0, 3)\n",
        ),
        ("tests/test_retry.py", "def test_delay():\n    retry_with_backoff(failed_request, 2) # doubles the delay\n"),
        ("src/cart.rs", "struct Cart;\nimpl Cart {\n    fn apply_discount(&self) {\n        coupon();\n    }\n}\n"),
        ("web/invoice.ts", "export function renderInvoiceTotal(cents: number) {\n  return cents / 100;\n}\n"),
        ("README.md", "# Shop\n\nSells things.\n\n## Deployment\n\nCopy it to a host.\n"),
    ])
}

/// Creates a project large enough to be indexed in the background and to use a file watcher.
fn create_large_shop_project() -> Project {
    let project = create_shop_project();
    (0..400).for_each(|number| project.write(format!("stock/{}/item{number}.py", number % 8), "price = 1\n"));
    project
}

#[track_caller]
fn search_files(project: &Project, query: &str) -> Vec<String> {
    project.run(&["search", "--files", "--", query]).assert_success().stdout.lines().map(str::to_owned).collect()
}

fn call_search_code(query: &str) -> Step {
    call("search_code", json!({"query": query}))
}

/// Runs `calls` as one task and returns their tool results.
#[track_caller]
fn run_tool_calls(project: &Project, calls: impl IntoIterator<Item = Step>) -> Vec<String> {
    project.model.append_steps(calls.into_iter().chain([say("Done.")]));
    project.run(&["Go on."]).assert_success();
    project.model.get_requests().last().unwrap().get_tool_results()
}

fn list_index_files(project: &Project) -> Vec<PathBuf> {
    let projects = fs::read_dir(project.home.join("projects")).into_iter().flatten().flatten();
    let files = projects.filter_map(|directory| fs::read_dir(directory.path().join("index-v1")).ok()).flatten();
    files.flatten().map(|entry| entry.path()).collect()
}
