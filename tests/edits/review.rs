//! Review, partial undo and rewinds, through the ops that front ends send.

use std::sync::Arc;

use kairo_config::Settings;
use kairo_engine::{Engine, Thread};
use kairo_protocol::{Answer, Ending, EventKind, Mode, Op, Outcome, Prompt, Undo};
use kairo_store::StateDirectory;
use scripted_model::Script;

use super::script::*;
use crate::support::*;

const TEXT: &str = "top\n1\n2\n3\n4\n5\n6\n7\n8\nbottom\n";

fn create_thread(project: &Project) -> Thread {
    let mut settings = Settings::default();
    settings.models.ollama.base_url = Some(project.model.get_url().to_string());
    let models = Arc::new(kairo_models::Catalog::new(settings.models.clone()));
    let builder = Engine::builder(&project.dir, StateDirectory::new(&project.home), models);
    builder.settings(settings).build().unwrap().new_thread()
}

async fn run_op(thread: &Thread, op: Op, mut answer: impl FnMut() -> Answer) -> Outcome {
    let mut events = thread.start(op).unwrap();
    loop {
        match &events.next().await.unwrap().kind {
            EventKind::Asked { id, .. } => {
                thread.submit(Op::Answer { question: id.clone(), answer: answer() }).unwrap()
            }
            EventKind::Finished { outcome } => return outcome.clone(),
            _ => {}
        }
    }
}

async fn run_without_questions(thread: &Thread, op: Op) -> Outcome {
    run_op(thread, op, || panic!("unexpected Asked event")).await
}

#[tokio::test]
async fn an_edit_is_accepted_partially_accepted_or_rejected() {
    let edited = TEXT.replace("top", "TOP").replace("bottom", "BOTTOM");
    let steps = [write("b.txt", "b\n"), edit("a.txt", TEXT, &edited), write("c.txt", "c\n"), say("Done.")];
    let project = Project::new(&[("a.txt", TEXT)]).script(steps);
    let mut answers = [Answer::No, Answer::Hunks(vec![1]), Answer::Yes].into_iter();
    let answer = || {
        // The user modifies the file while reviewing the second edit.
        if answers.len() == 2 {
            project.write("a.txt", format!("typed\n{TEXT}"));
        }
        answers.next().unwrap()
    };
    let prompt = Prompt { mode: Mode::Review, ..Prompt::new("Work.") };
    run_op(&create_thread(&project), Op::Prompt(prompt), answer).await;
    let results = project.model.get_requests().last().unwrap().get_tool_results();
    assert_contains(&results[0], "rejected");
    assert_contains(&results[1], "accepted 1 of 2 hunks");
    assert!(results[1].contains("+BOTTOM") && !results[1].contains("+TOP"));
    assert_eq!(project.read("a.txt"), format!("typed\n{}", TEXT.replace("bottom", "BOTTOM")));
    assert!(!project.resolve_path("b.txt").exists() && project.resolve_path("c.txt").exists());
}

#[tokio::test]
async fn a_turn_is_undone_by_hunk_by_file_or_with_all_later_turns() {
    let first = [edit("a.txt", "top", "TOP"), edit("a.txt", "bottom", "BOTTOM"), write("b.txt", "b\n"), say("Done.")];
    let project =
        Project::new(&[("a.txt", TEXT)]).script(first.into_iter().chain([edit("a.txt", "4", "four"), say("Done.")]));
    let thread = create_thread(&project);
    for _ in 0..2 {
        run_without_questions(&thread, Op::Prompt(Prompt::new("Work."))).await;
    }
    let undo_file =
        |path: &str, hunks| Op::Undo(Undo { turn: Some(1), path: Some(path.into()), hunks, ..Undo::default() });

    assert_eq!(run_without_questions(&thread, undo_file("a.txt", Some(vec![2]))).await.ending, Ending::Error);
    run_without_questions(&thread, undo_file("a.txt", Some(vec![0]))).await;
    assert_eq!(project.read("a.txt"), TEXT.replace('4', "four").replace("bottom", "BOTTOM"));
    run_without_questions(&thread, undo_file("b.txt", None)).await;
    assert!(!project.resolve_path("b.txt").exists());
    let remaining_changes = thread.changes(1).await.unwrap();
    let contents: Vec<_> =
        remaining_changes.iter().map(|change| (change.before.clone(), change.after.clone())).collect();
    assert_eq!(contents, [(Some(TEXT.to_owned()), Some(TEXT.replace("bottom", "BOTTOM")))]);

    run_without_questions(&thread, Op::Undo(Undo { before_turn: Some(1), ..Undo::default() })).await;
    assert_eq!(project.read("a.txt"), TEXT);
    assert!(thread.engine().find_last_changing_thread(false).unwrap().is_none());
}

#[tokio::test]
async fn a_read_is_invalidated_when_it_is_removed_from_the_context() {
    let text = "a line that is long enough\n".repeat(100);
    let replacing = Prompt { replaces_turn: Some(1), ..Prompt::new("Again.") };
    for ops in [vec![Op::Prompt(replacing)], vec![Op::Compact, Op::Prompt(Prompt::new("Again."))]] {
        let project = Project::new(&[("a.txt", &text)]).script([read("a.txt"), say("Read."), say("Yes.")]);
        let thread = create_thread(&project);
        for task in ["Read.", "Sure?"] {
            run_without_questions(&thread, Op::Prompt(Prompt::new(task))).await;
        }
        for op in ops {
            match op {
                Op::Compact => project.model.load_script(Script { steps: vec![say("Summary.")], ..Script::default() }),
                _ => project
                    .model
                    .load_script(Script { steps: vec![write("a.txt", "new\n"), say("Done.")], ..Script::default() }),
            }
            run_without_questions(&thread, op).await;
        }
        assert_contains(&project.model.get_requests().last().unwrap().get_last_text(), "you have not read it");
        assert_eq!(project.read("a.txt"), text);
    }
}
