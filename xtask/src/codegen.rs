//! Files that are generated from the Rust types, so that no type is mirrored by hand.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Result, ensure};
use kairo_protocol::extension::ExtensionProtocol;
use kairo_protocol::sidecar;
use ts_rs::{Config, TS, TypeVisitor};

use crate::shell::{get_repository_root, write_file};

type Generate = fn() -> String;

/// Each generated file, and its generator function.
const OUTPUTS: &[(&str, Generate)] = &[
    ("vscode-extension/src/generated/protocol.ts", generate_protocol_types),
    ("server/kairo/src/watch/dashboard/generated.d.ts", generate_dashboard_types),
    ("editors/nvim/types/protocol.lua", crate::nvim::generate_lua_types),
    ("sdk/src/generated/protocol.ts", generate_sdk_types),
    ("sdk/src/generated/schema.json", generate_extension_schema),
];

/// List only the root types; their dependencies are included transitively.
fn generate_protocol_types() -> String {
    let mut types = Declarations::default();
    types.visit::<kairo_protocol::Event>();
    types.visit::<kairo_protocol::EventKind>();
    types.visit::<kairo_protocol::Op>();
    types.visit::<kairo_protocol::Prompt>();
    types.visit::<kairo_protocol::ThreadSummary>();
    types.visit::<sidecar::InitializationOptions>();
    types.visit::<sidecar::ClientSettings>();
    types.visit::<sidecar::SelectionArguments>();
    types.visit::<sidecar::SidecarRequests>();
    types.visit::<sidecar::SidecarNotifications>();
    types.visit::<sidecar::EditorRequests>();
    types.visit::<sidecar::EditorNotifications>();
    types.visit::<kairo_text::diff_view::Hunk>();
    types.visit::<kairo_protocol::transcript::Patch<'static>>();
    types.into_module()
}

fn generate_dashboard_types() -> String {
    let mut types = Declarations::default();
    types.visit::<kairo_protocol::watch::Overview>();
    types.visit::<kairo_protocol::watch::MemoryContents>();
    types.visit::<kairo_protocol::watch::TickReport>();
    types.visit::<kairo_protocol::watch::DreamReport>();
    types.into_module()
}

fn generate_sdk_types() -> String {
    let mut types = Declarations::default();
    types.visit::<ExtensionProtocol>();
    types.visit::<kairo_protocol::EventKind>();
    types.visit::<kairo_protocol::Prompt>();
    types.into_module()
}

fn generate_extension_schema() -> String {
    format!("{:#}\n", schemars::schema_for!(ExtensionProtocol).as_value())
}

pub fn write_outputs() -> Result<()> {
    for (path, generate) in OUTPUTS {
        write_file(&get_repository_root().join(path), generate())?;
        println!("wrote {path}");
    }
    Ok(())
}

/// Fails if a generated file is out of date with the Rust types.
pub fn check() -> Result<()> {
    for (path, generate) in OUTPUTS {
        // Git may have checked the file out with CRLF.
        let actual = fs::read_to_string(get_repository_root().join(path)).unwrap_or_default();
        ensure!(actual.lines().eq(generate().lines()), "{path} is out of date; run `cargo xtask codegen`");
    }
    Ok(())
}

/// TypeScript declarations, by name.
#[derive(Default)]
struct Declarations(BTreeMap<String, String>);

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        // Primitives and containers have no path, and need no declaration.
        if T::output_path().is_none() {
            return;
        }
        // `JSON.parse` gives numbers, never `bigint`s.
        let config = Config::new().with_large_int("number");
        let declaration = format!("{}export {}\n", T::docs().unwrap_or_default(), T::decl(&config));
        match self.0.insert(T::ident(&config), declaration.clone()) {
            None => T::visit_dependencies(self),
            Some(earlier) => {
                assert_eq!(earlier, declaration, "two types share a name; give one `#[ts(rename)]`")
            }
        }
    }
}

impl Declarations {
    fn into_module(self) -> String {
        let header = "// Generated from the Rust types by `cargo xtask codegen`. Do not edit.\n".to_owned();
        let text = [header].into_iter().chain(self.0.into_values()).collect::<Vec<_>>().join("\n");
        text.lines().map(|line| format!("{}\n", line.trim_end())).collect()
    }
}
