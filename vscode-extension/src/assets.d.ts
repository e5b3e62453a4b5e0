// Module types for the assets that the bundler loads.

declare module "*.css";

declare module "*.wasm" {
  const bytes: Uint8Array<ArrayBuffer>;
  export default bytes;
}
