//! `kairo-wasm-bind MODULE DIRECTORY` writes a WebAssembly module, its JavaScript bindings and types to `DIRECTORY`.

use anyhow::{Result, bail};
use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<()> {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let [module, output_directory] = &args[..] else { bail!("usage: kairo-wasm-bind MODULE DIRECTORY") };
    Bindgen::new()
        .input_path(module)
        .web(true)?
        .typescript(true)
        .omit_default_module_path(true)
        .remove_name_section(true)
        .generate(output_directory)
}
