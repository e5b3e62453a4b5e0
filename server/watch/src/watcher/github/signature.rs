//! Verifies the HMAC signature of a webhook body.

use ring::hmac;

/// `signature` is the value of `X-Hub-Signature-256`. The comparison takes constant time.
pub fn is_signed(secret: &str, body: &[u8], signature: &str) -> bool {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let tag = signature.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
    tag.is_some_and(|tag| hmac::verify(&key, body, &tag).is_ok())
}
