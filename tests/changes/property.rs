//! Undo and redo are exact for random sequences of tool calls and commands, while the user edits other lines.
//!
//! `KAIRO_UNDO_SEEDS=N` runs the seeds below `N`.

use fastrand::Rng;

use super::tree::Entry;
use super::*;

const DEFAULT_SEED_COUNT: u64 = 6;
const TURN_COUNT: usize = 4;
const STEPS_PER_TURN: usize = 7;

/// The files that both parties edit, with their line endings. The user's lines precede `SEPARATOR`.
const SHARED_FILES: [(&str, &str); 2] = [("lf.txt", "\n"), ("crlf.txt", "\r\n")];
const SEPARATOR: &str = "separator 0";
const SEPARATOR_LINE_COUNT: usize = 8;
const KAIRO_LINE_COUNT: usize = 4;
/// Kairo changes anything below this directory, and the user nothing.
const WORK_DIRECTORY: &str = "work";

fn create_project() -> Project {
    let project = Project::new(&[("work/a", "a\n"), ("work/src/b", "b\r\nb"), ("work/src/deep/c", "")]);
    set_mode(&project, "work/src/b", 0o755);
    symlink("src/b", project.resolve_path("work/link")).unwrap();
    for (path, line_ending) in SHARED_FILES {
        let separator_lines = (0..SEPARATOR_LINE_COUNT).map(|index| format!("separator {index}{line_ending}"));
        let kairo_lines = (0..KAIRO_LINE_COUNT).map(|index| format!("kairo {index} ={line_ending}"));
        project.write(path, separator_lines.chain(kairo_lines).collect::<String>());
    }
    project
}

/// The user's lines in each of [`SHARED_FILES`].
#[derive(Default)]
struct UserLines([Vec<String>; 2]);

impl UserLines {
    /// Inserts or replaces one line, and saves the file.
    fn edit_random_line(&mut self, project: &Project, rng: &mut Rng) {
        let file_index = rng.usize(..SHARED_FILES.len());
        let ((path, line_ending), lines) = (SHARED_FILES[file_index], &mut self.0[file_index]);
        let (line_index, line) = (rng.usize(..=lines.len()), format!("user {}{line_ending}", rng.u32(..)));
        if line_index < lines.len() && rng.bool() {
            lines[line_index] = line;
        } else {
            lines.insert(line_index, line);
        }
        project.write(path, replace_user_lines(&project.read(path), lines));
    }

    /// Returns `tree` with the user's current lines.
    fn apply_to_tree(&self, tree: &Tree) -> Tree {
        let mut tree = tree.clone();
        for ((path, _), lines) in SHARED_FILES.iter().zip(&self.0) {
            let Some(Entry::File { bytes, .. }) = tree.get_mut(*path) else { panic!("{path} is not a file") };
            *bytes = replace_user_lines(str::from_utf8(bytes).unwrap(), lines).into_bytes();
        }
        tree
    }
}

fn replace_user_lines(text: &str, lines: &[String]) -> String {
    lines.concat() + &text[text.find(SEPARATOR).unwrap()..]
}

/// Edits one of Kairo's lines in a shared file. `id` is unique to the step.
fn generate_line_edit(rng: &mut Rng, id: usize) -> Step {
    let (path, _) = rng.choice(SHARED_FILES).unwrap();
    let prefix = format!("kairo {} =", rng.usize(..KAIRO_LINE_COUNT));
    match rng.u8(..3) {
        0 => edit(path, &prefix, &format!("{prefix} v{id}")),
        1 => call_shell_command(&format!("sed -i 's/{prefix}/& v{id}/' {path}")),
        _ => call_shell_command(&format!("echo appended {id} >> {path}")),
    }
}

/// Generates a step that is valid for `tree`. `id` is unique to the step.
fn generate_step(rng: &mut Rng, tree: &Tree, id: usize) -> Step {
    let mut choose_path = |accepts: &dyn Fn(&str, &Entry) -> bool| {
        let entries = tree.iter().filter(|(path, entry)| path.starts_with(WORK_DIRECTORY) && accepts(path, entry));
        rng.choice(entries.map(|(path, _)| path.as_str()).collect::<Vec<_>>())
    };
    let (Some(file), Some(path), Some(file_or_directory)) = (
        choose_path(&|_, entry| matches!(entry, Entry::File { .. })),
        choose_path(&|path, _| path != WORK_DIRECTORY),
        choose_path(&|path, entry| path != WORK_DIRECTORY && !matches!(entry, Entry::Symlink { .. })),
    ) else {
        return write(&format!("{WORK_DIRECTORY}/n{id}/file"), "first\n");
    };
    // A directory cannot be moved into itself.
    let parent = choose_path(&|candidate, entry| {
        let is_inside = |source: &&str| std::path::Path::new(candidate).starts_with(source);
        matches!(entry, Entry::Directory { .. }) && ![path, file_or_directory].iter().any(is_inside)
    });
    let new_path = format!("{}/n{id}", parent.unwrap());
    let command = match rng.u8(..17) {
        0 => return generate_line_edit(rng, id),
        1 => return write(&new_path, &format!("line {id}\r\nlast")),
        2 => return write(&format!("{new_path}/deep/file"), &format!("line {id}\n")),
        3 => return call_move_file(file_or_directory, &new_path),
        4 => return call_delete_file(file_or_directory),
        5 => format!("mv {path} {new_path}"),
        6 => format!("rm -r {path}"),
        7 => format!("chmod {} {file}", rng.choice(["600", "640", "755"]).unwrap()),
        8 => format!("chmod {} {file_or_directory}", rng.choice(["700", "750"]).unwrap()),
        9 => format!("mkdir -p {new_path}/empty"),
        10 => format!("ln -s {} {new_path}", rng.choice(["a", "src", "absent"]).unwrap()),
        11 => format!("echo line {id} >> {file}"),
        12 => format!(r"printf '\000\377\r{id}' > {}", if rng.bool() { file } else { &new_path }),
        13 => format!(r"sed -i 's/$/\r/' {file}"),
        14 => format!("rm -r {path} && mkdir {path} && echo {id} > {path}/file"),
        15 => format!("rm -r {path} && echo {id} > {path}"),
        _ => format!("rm -r {path} && ln -s absent {path}"),
    };
    // The comment makes each call unique, so that loop detection never stops the turn.
    call_shell_command(&format!("{command} # {id}"))
}

fn assert_seed(seed: u64) {
    let (project, mut rng, mut user_lines) = (create_project(), Rng::with_seed(seed), UserLines::default());
    if seed % 3 == 2 {
        commit_all(&project);
    }
    let mut trees = vec![read_tree(&project.dir)];
    for turn_index in 0..TURN_COUNT {
        let first_id = turn_index * STEPS_PER_TURN;
        // Every turn has a net change, so that each undo reverts exactly one turn.
        let mut steps = vec![generate_line_edit(&mut rng, first_id)];
        for id in first_id + 1..first_id + STEPS_PER_TURN {
            let (root, step_seed) = (project.dir.clone(), rng.u64(..));
            steps.push(computed(move |_| generate_step(&mut Rng::with_seed(step_seed), &read_tree(&root), id)));
        }
        let output = run_turn(&project, rng.choice(SANDBOX_MODES).unwrap(), steps);
        assert_no_tool_failed(&output, &format!("seed {seed}, turn {}", turn_index + 1));
        trees.push(read_tree(&project.dir));
        user_lines.edit_random_line(&project, &mut rng);
    }

    let undos = (0..TURN_COUNT).rev().map(|tree_index| ("undo", tree_index));
    let redos = (1..=TURN_COUNT).map(|tree_index| ("redo", tree_index));
    for (operation, tree_index) in undos.chain(redos) {
        let case = format!("seed {seed}, expecting the tree after {tree_index} turns");
        assert_restores(&project, &[operation], &user_lines.apply_to_tree(&trees[tree_index]), &case);
        if rng.bool() {
            user_lines.edit_random_line(&project, &mut rng);
        }
    }
}

#[test]
fn undo_and_redo_restore_exact_trees_and_preserve_user_edits() {
    let seed_count = std::env::var("KAIRO_UNDO_SEEDS").map_or(DEFAULT_SEED_COUNT, |count| count.parse().unwrap());
    (0..seed_count).for_each(assert_seed);
}
