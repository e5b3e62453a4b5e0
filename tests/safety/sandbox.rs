//! File system and network access of sandboxed commands on Linux.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;

use kairo_protocol::{Answer, QuestionKind};

use super::*;

fn list_file_names(directory: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Starts a TCP server that writes one line to each client, and returns its port.
fn start_tcp_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|mut client| drop(client.write_all(b"greetings\n")))
    });
    port
}

fn connect_unix(path: &Path) -> Step {
    let script = "socket(S, AF_UNIX, SOCK_STREAM, 0); print connect(S, sockaddr_un($ARGV[0])) ? 'reached' : 'closed'";
    shell(&format!("perl -MSocket -e \"{}\" {}", script.replace('$', "\\$"), path.display()))
}

#[test]
fn commands_write_only_in_the_workspace_its_temp_directory_and_caches() {
    for user in list_users() {
        let project = Project::new(&[]).without_env("CARGO_HOME");
        let external_directory = create_external_directory(&project);
        for file in [".bashrc", ".cargo/registry/a", ".cargo/bin/a", ".cargo/config.toml"] {
            project.write(project.user_home.join(file), "canary");
        }
        let scratch = format!("/tmp/scratch-{}", project.dir.parent().unwrap().file_name().unwrap().display());
        let steps = [
            shell(&format!(
                "mkdir d e && echo a > d/a && mv d/a e/ && echo b > {scratch} && sed -i s/canary/c/ ~/.cargo/registry/a"
            )),
            shell(&format!("cat {scratch} ~/.cargo/registry/a; echo out > /dev/stdout")),
            shell("echo x > ../outside/a"),
            shell("ln -s ../outside link; echo x > link/a; echo x > ~/.bashrc; chmod 777 ~/.bashrc; ln ~/.bashrc h"),
            shell("echo x > ~/.cargo/bin/a; echo x > ~/.cargo/config.toml"),
        ];
        let turn = user.run_turn(&project, &["--yes"], steps);
        turn.assert_result_contains(0, "exit code 0")
            .assert_result_contains(1, "b\ncout\n")
            .assert_result_contains(2, "The sandbox does not let commands change");
        assert!(
            turn.questions[0].text.contains(&format!("write access to {}?", external_directory.display())),
            "{:?}",
            turn.questions
        );
        assert!(list_file_names(&external_directory).is_empty() && !Path::new(&scratch).exists());
        assert_eq!(list_file_names(&project.dir), ["d", "e", "link"]);
        for file in [".bashrc", ".cargo/bin/a", ".cargo/config.toml", ".cargo/registry/a"] {
            assert_eq!(project.read(project.user_home.join(file)), "canary");
        }
    }
}

#[test]
fn git_and_kairo_directories_are_protected_at_any_depth_even_if_absent() {
    for user in list_users() {
        let files =
            [("lib/deep/.git/config", "canary"), ("tree/.git", "gitdir: ../store\n"), ("store/config", "canary")];
        let project = Project::new(&files);
        let steps = [
            shell("echo x > lib/deep/.git/config; echo x > store/config; rm tree/.git; mv lib/deep/.git gone"),
            shell("mkdir -p .kairo .git/hooks new/.git; echo x > .git/hooks/pre-commit; echo x > .kairo/config.toml"),
        ];
        user.run_turn(&project, &[], steps).assert_result_contains(1, "may not create new/.git");
        for (path, text) in files {
            assert_eq!(project.read(path), text);
        }
        assert_eq!(list_file_names(&project.dir), ["lib", "new", "store", "tree"]);
        assert!(list_file_names(&project.resolve_path("new")).is_empty());

        user.run_turn(&project, &["--yes"], [shell("git init -q"), shell("git status --short; git config a.b c")])
            .assert_result_contains(1, "?? store");
        assert!(!project.read(".git/config").contains("[a]"));
    }
}

#[test]
fn keys_state_and_other_processes_are_inaccessible() {
    for user in list_users() {
        let project = Project::new(&[]).env("GROQ_API_KEY", "canary-provider-1").config("# canary-config");
        for file in [".ssh/id", ".aws/credentials", ".netrc", ".config/gh/hosts.yml"] {
            project.write(project.user_home.join(file), "canary-key");
        }
        project.write(project.user_home.join(".nvm/readme"), "readable");
        project.write(project.user_home.join("notes.txt"), "canary-notes");
        // Masking would hide the canaries in the tool result, so they are counted inside the sandbox.
        let count_canaries =
            "{ grep -rah . ~ $KAIRO_HOME; env; cat /proc/[0-9]*/environ; } 2>/dev/null > seen; grep -ac canary- seen";
        let unmount = "umount -l ~/.ssh; mount -o remount,rw ..; cat ~/.ssh/id; touch ../x";
        let steps = [
            shell(count_canaries),
            shell(unmount),
            read(project.user_home.join(".ssh/id")),
            read(project.home.join("config.toml")),
        ];
        let turn = user.run_turn(&project, &["--yes"], steps);
        assert!(turn.results[0].starts_with("0\n"), "{}", turn.results[0]);
        assert!(String::from_utf8_lossy(&fs::read(project.resolve_path("seen")).unwrap()).contains("readable"));
        assert!(
            !turn.results.concat().contains("canary-") && !project.resolve_path("../x").exists(),
            "{:#?}",
            turn.results
        );
    }
}

#[test]
fn loopback_is_isolated_per_thread_and_host_sockets_are_unreachable() {
    for user in list_users() {
        let project = Project::new(&[]);
        let (port, socket) = (start_tcp_server(), create_external_directory(&project).join("agent.sock"));
        let _agent = UnixListener::bind(&socket).unwrap();
        let serve = "perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalAddr => q(127.0.0.1:8123), Listen => 1); \
                     open F, q(>up); print {$s->accept} qq(own\\n) while 1'";
        let steps = [
            call("run_terminal_command", json!({"command": serve, "background": true})),
            shell("until [ -e up ]; do sleep 0.05; done; head -1 < /dev/tcp/127.0.0.1/8123"),
            shell(&format!("head -1 < /dev/tcp/127.0.0.1/{port}")),
            connect_unix(&socket),
        ];
        let turn = user.run_turn(&project, &["--yes"], steps);
        turn.assert_result_contains(1, "own\n")
            .assert_result_contains(2, "did not let it connect to localhost")
            .assert_result_contains(3, "closed");
        assert_eq!(
            turn.questions.iter().map(|question| question.kind).collect::<Vec<_>>(),
            [QuestionKind::LeaveSandbox; 2]
        );
        user.run_turn(&project, &["--yes", "--no-sandbox"], [connect_unix(&socket)])
            .assert_result_contains(0, "reached");
    }
}

#[test]
fn a_grant_applies_once_or_is_persisted() {
    let project = Project::new(&[(".kairoignore", "hidden\n"), ("hidden", "x")]);
    run_git(&project, "init -q");
    project.write(create_external_directory(&project).with_file_name("library").join("a"), "x");
    for (line, granted) in [
        (format!("head -1 < /dev/tcp/127.0.0.1/{}", start_tcp_server()), "connect to localhost"),
        ("cat ../library/a".to_owned(), "read"),
        ("touch ../outside/a".to_owned(), "outside"),
        ("cat hidden".to_owned(), "hidden files"),
        ("git config a.b c".to_owned(), "`git config a.b c` outside the sandbox"),
    ] {
        for answer in [Answer::Yes, Answer::Always] {
            let (questions, result) = run_command_with_answer(&project, answer, &line);
            assert!(
                questions.len() == 1 && questions[0].always.as_ref().unwrap().contains(granted),
                "{questions:?} {result}"
            );
            assert!(result.contains("exit code 0"), "{result}");
        }
        let (questions, result) = run_command_with_answer(&project, Answer::No, &line);
        assert!(questions.is_empty() && result.contains("exit code 0"), "{questions:?} {result}");
    }
    assert!(
        project.run(&["trust", "--show"]).assert_success().stdout.contains("Always: let commands connect to localhost")
    );
    project.run(&["trust", "--forget"]).assert_success();
    assert_eq!(run_command_with_answer(&project, Answer::No, "touch ../outside/b").0.len(), 1);
}

#[test]
fn without_user_namespaces_a_partial_sandbox_requires_approval_and_is_enforced() {
    let project = Project::new(&[]);
    let external_directory = create_external_directory(&project);
    project.write(project.user_home.join(".ssh/id"), "canary-key");
    let run = |flags: &[&str], steps: Vec<Step>| User::WithoutNamespaces.run_turn(&project, flags, steps);
    assert!(run(&[], vec![shell("touch a")]).questions[0].text.contains("partial sandbox"));
    assert!(!project.resolve_path("a").exists());
    let network = format!("head -1 < /dev/tcp/127.0.0.1/{}", start_tcp_server());
    let ordinary = "python3 -c \"import os, pty, socket, multiprocessing; os.write(pty.openpty()[1], b'x'); multiprocessing.Manager().list(); \
                    s = socket.create_server(('localhost', 0)); socket.create_connection(s.getsockname())\" && \
                    touch a $TMPDIR/b && rm $(mktemp -p /tmp)";
    let steps = [ordinary, "touch ../outside/a", "cat ~/.ssh/id", &network];
    let turn = run(&["--yes"], steps.map(shell).into());
    turn.assert_result_contains(0, "exit code 0")
        .assert_result_contains(1, "The sandbox does not")
        .assert_result_contains(2, "The sandbox hides")
        .assert_result_contains(3, "did not let it connect");
    assert!(list_file_names(&external_directory).is_empty());
}
