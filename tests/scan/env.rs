//! Keys that are in `.env.example` but missing from `.env`.

use super::*;

#[test]
fn dotenv_syntax_variants_are_parsed_and_no_value_is_printed() {
    let example = "\u{FEFF}FIRST=\r\n  export SPACED = 'a b' # note\r\n# COMMENTED=1\r\nEMPTY=x\r\n\
                   PEM=\"line\r\nINSIDE=hunter2\r\n\"\r\nOFF=1\r\nLOCAL=1\r\nNote: prose\r\nLAST=hunter2\r\nLAST=\r\n";
    let env_file = "\u{FEFF}export FIRST=it's hunter2\r\nSPACED\t=\t\"x\"\r\nEMPTY=\r\nPEM='\r\nLAST=1\r\n'\r\n#OFF=1";
    let project = Project::new(&[
        (".gitignore", ".env*\n"),
        (".env.example", example),
        (".env", env_file),
        (".env.local", "LOCAL=2"),
    ]);
    let missing = [".env.example:8: OFF is missing from .env", ".env.example:11: LAST is missing from .env"];
    assert_eq!(format_findings(&project, FindingKind::MissingEnvKey), missing);
}

#[test]
fn each_example_is_compared_with_the_env_file_in_its_directory() {
    let files = [(".env.example", "A=\n"), ("api/.env.example", "B=\n"), ("api/.env", ""), (".gitignore", ".env\n")];
    assert_eq!(
        format_findings(&Project::new(&files), FindingKind::MissingEnvKey),
        ["api/.env.example:1: B is missing from .env"]
    );
}
