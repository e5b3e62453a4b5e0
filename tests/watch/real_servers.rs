//! Real servers must accept the watcher's JSON schemas. No test asserts on reply quality.

use super::*;

#[test]
#[ignore = "needs Ollama, llama-server and the small model"]
fn a_real_server_answers_a_tick_and_a_dream() {
    for start in [RealServer::ollama, || RealServer::llama_server(2048)] {
        let server = start();
        let project = server.configure_project(Project::new(&[("a.go", "// TODO: close the file\n")]));
        let tick = project.run(&["tick"]).assert_success();
        assert!(tick.stdout.contains("close the file") && tick.stderr.is_empty(), "{tick}");
        // The reply may be truncated at the token limit, but it never violates the schema.
        let dream = project.run(&["dream"]);
        assert!(dream.stdout.contains("Folded 1 day") || dream.stderr.contains("token limit"), "{dream}");
    }
}
