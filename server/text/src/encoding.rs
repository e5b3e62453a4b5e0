//! Decodes a text file in any encoding, and encodes new text in the same one.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};

/// Detection reads this many bytes, starting at the first line that is not ASCII.
const SAMPLE_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    charset: &'static encoding_rs::Encoding,
    has_bom: bool,
    /// Encoding the decoded text gives the file's bytes again.
    round_trips: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unencodable {
    #[error("the file is {0}, and that encoding has no {1:?}; use an escape or another character")]
    Character(&'static str, char),
    #[error("some of its bytes do not round-trip in {0}, so an edit would change them; convert the file to UTF-8")]
    File(&'static str),
}

/// The text without its byte-order mark, or `None` for a binary file.
pub fn decode(bytes: &[u8]) -> Option<(String, Encoding)> {
    let (charset, bom_length) = match encoding_rs::Encoding::for_bom(bytes) {
        Some(marked) => marked,
        None if bytes.contains(&0) => return None,
        None => (detect_charset(bytes), 0),
    };
    let (text, has_errors) = charset.decode_without_bom_handling(&bytes[bom_length..]);
    let mut encoding = Encoding { charset, has_bom: bom_length > 0, round_trips: !has_errors };
    if charset != UTF_8 {
        encoding.round_trips = encoding.encode(&text).is_ok_and(|encoded| encoded == bytes);
    }
    (bom_length == 0 || !text.contains('\0')).then(|| (text.into_owned(), encoding))
}

fn detect_charset(bytes: &[u8]) -> &'static encoding_rs::Encoding {
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    let sample_end = bytes.len().min(encoding_rs::Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[..sample_end], sample_end == bytes.len());
    detector.guess(None, Utf8Detection::Deny)
}

impl Default for Encoding {
    fn default() -> Self {
        Self { charset: UTF_8, has_bom: false, round_trips: true }
    }
}

impl Encoding {
    /// The encoding's name, unless it is UTF-8.
    pub fn get_name_unless_utf8(self) -> Option<&'static str> {
        (self.charset != UTF_8).then(|| self.charset.name())
    }

    /// Fails if that would lose a character of `text`, or change a byte of the file that this encoding came from.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, Unencodable> {
        let (charset, bom) = (self.charset, if self.has_bom { "\u{FEFF}" } else { "" });
        if !self.round_trips {
            return Err(Unencodable::File(charset.name()));
        }
        // encoding_rs has no UTF-16 encoder.
        if charset == UTF_16LE || charset == UTF_16BE {
            let units = bom.encode_utf16().chain(text.encode_utf16());
            return Ok(units.flat_map(if charset == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes }).collect());
        }
        let (bytes, _, has_errors) = charset.encode(text);
        let is_unmapped = |character: &char| charset.encode(character.encode_utf8(&mut [0; 4])).2;
        match has_errors.then(|| text.chars().find(is_unmapped)).flatten() {
            Some(character) => Err(Unencodable::Character(charset.name(), character)),
            None => Ok([bom.as_bytes(), &bytes].concat()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn encoding_restores_the_bytes_or_fails(
            start in prop::sample::select(vec![&b""[..], b"\xEF\xBB\xBF", b"\xFF\xFE", b"\xFE\xFF", "é\n".as_bytes()]),
            rest in prop::collection::vec(1..=255u8, 0..40),
        ) {
            let bytes = [start, &rest].concat();
            let (text, encoding) = decode(&bytes).unwrap();
            match encoding.encode(&text) {
                Ok(encoded) => prop_assert_eq!(encoded, bytes),
                Err(error) => prop_assert!(matches!(error, Unencodable::File(_))),
            }
        }
    }

    #[test]
    fn a_legacy_encoding_decodes_and_rejects_unencodable_characters() {
        let (text, encoding) = decode(b"caf\xE9 au lait").unwrap();
        assert_eq!(text, "café au lait");
        assert_eq!(encoding.encode("→"), Err(Unencodable::Character("windows-1252", '→')));
    }
}
