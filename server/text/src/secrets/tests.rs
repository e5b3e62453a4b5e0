use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn build_masker(file: &str) -> Masker {
    let mut masker = Masker::default();
    masker.register_file(file, FileKind::Secret);
    masker
}

fn build_private_key() -> String {
    let body = format!("{}\n{}\nc2hvcnQ=", "QUJD".repeat(16), "REVG".repeat(16));
    format!("-----BEGIN {0} KEY-----\n{body}\n-----END {0} KEY-----\n", "PRIVATE")
}

#[test]
fn secret_values_are_masked_in_every_syntax() {
    for (line, masked) in [
        ("KEY=fake-marker-123", "KEY=[masked:KEY]"),
        ("\u{feff}export API_KEY = 'a b c d' # mine\r\n", "\u{feff}export API_KEY = '[masked:API_KEY]' # mine\r\n"),
        ("# OLD_TOKEN=abcd1234 # expired", "# OLD_TOKEN=[masked:OLD_TOKEN] # expired"),
        ("DB_PASSWORD=postgres", "DB_PASSWORD=[masked:DB_PASSWORD]"),
        ("DB_PASSWORD=123456", "DB_PASSWORD=[masked:DB_PASSWORD]"),
        ("DB=postgres://app:p@ss@db:5432/x", "DB=postgres://app:[masked:DB]@db:5432/x"),
        ("HOOK=https://h.test/s/a1b2c3d4e5f6g7h8i9", "HOOK=https://h.test/s/[masked:HOOK]"),
        ("DB=Server=x;Password=p4ss!;Pooling=true", "DB=Server=x;Password=[masked:Password];Pooling=true"),
        ("DBPWD=/starts-with-slash", "DBPWD=[masked:DBPWD]"),
        ("STRIPE=x9f3k2m1q8z7w6", "STRIPE=[masked:STRIPE]"),
        ("//r.test/:_authToken=abcd-efgh", "//r.test/:_authToken=[masked:_authToken]"),
        ("A_TOKEN=\"unclosed\nB_TOKEN=\"second\"", "A_TOKEN=\"[masked:A_TOKEN]\nB_TOKEN=\"[masked:B_TOKEN]\""),
        ("SECRET=\"first line\nsecond line\"", "SECRET=\"[masked:SECRET]\n[masked:SECRET.1]\""),
    ] {
        assert_eq!(build_masker(line).mask(line), masked);
    }
}

#[test]
fn settings_and_common_words_are_not_masked() {
    let settings = "DEBUG=true\nPORT=8000\nMAX_TOKENS=4096\nURL=http://localhost:8000/api\nAUTH=false\n\
                    MODEL=qwen2.5-coder:7b\nKEY_PATH=/etc/a.pem\nNODE_ENV=production\nTOKEN=${OTHER}\n\
                    REDIS_ADDR=localhost:6379\nSESSION_KEY=user_id\nCACHE=localhost:6379\n";
    assert_eq!(build_masker(settings).mask(settings), settings);
    let code = "import postgres; hf_hub_download_with_retry_v2()";
    assert_eq!(build_masker("DB_PASSWORD=postgres").mask(code), code);
}

#[test]
fn keys_and_tokens_match_by_pattern_and_a_registered_key_by_any_line() {
    let text = format!("{}token = \"ghp_{}\"", build_private_key(), "a1B2".repeat(9));
    for text in [text.replace('\n', "\\n"), text] {
        let masked = Masker::default().mask(&text);
        assert!(["QUJD", "REVG", "c2hvcnQ", "a1B2"].iter().all(|part| !masked.contains(part)), "{masked}");
        assert_eq!(masked.lines().count(), text.lines().count());
    }
    assert!(!build_masker(&build_private_key()).mask(&"REVG".repeat(16)).contains("REVG"));
}

#[test]
fn a_value_from_a_file_of_secrets_is_restored_only_in_such_a_file() {
    let file = "KEY=fake-marker-123\n";
    let masker = build_masker(file);
    assert_eq!(masker.restore(file, "A=1\nKEY=[masked:KEY]\n", FileKind::Text).unwrap(), "A=1\nKEY=fake-marker-123\n");
    assert!(masker.restore(file, "KEY=[masked:OTHER]\n", FileKind::Text).is_err());
    assert_eq!(masker.restore("", "A=[masked:KEY]", FileKind::Secret).unwrap(), "A=fake-marker-123");
    assert!(masker.restore("", "key = '[masked:KEY]'", FileKind::Text).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn restoring_undoes_masking(file in "(KEY=|X=|PASS: |[\"'#é \\\\\r\n]|\n|a://u:|@|ab12cd34|word|sk-|-----BEGIN PRIVATE KEY-----){0,30}") {
        let masker = build_masker(&file);
        let masked = masker.mask(&file);
        prop_assert_eq!(masked.lines().count(), file.lines().count());
        prop_assert_eq!(masker.restore(&file, &masked, FileKind::Text).unwrap(), &*file);
    }
}
