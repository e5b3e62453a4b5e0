//! Corruption that the checks on opening miss may lose results, but must never cause a panic.

use proptest::prelude::*;
use proptest::sample::Index as Offset;
use proptest::test_runner::RngSeed;

use super::builder::{SegmentBuilder, SplitStrategy};
use super::directory::{IndexPart, ManifestEntry};
use super::segment::Segment;
use crate::{ExcerptBuilder, Query, Scope, Snapshot};

const TEXT: &str = "from a.b import c\nclass Cart:\n    def apply_discount(self):\n        return größe\n";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn searching_a_corrupt_segment_never_panics(
        corruptions in prop::collection::vec((any::<Offset>(), any::<u8>()), 0..12),
        text in "(Cart|apply_discount|a/b.py|größe|```|[a.:/(\" \r\n1😀]){0,20}",
    ) {
        let (mut builder, mut bytes) = (SegmentBuilder::default(), Vec::new());
        ["a/b.py", "a/c.py", "tests/d.py"].iter().for_each(|name| builder.add_file(name, 1, Some(TEXT), SplitStrategy::ByLines));
        builder.finish().write(&mut bytes).unwrap();
        for (offset, byte) in &corruptions {
            *offset.get_mut(&mut bytes) = *byte;
        }
        let Ok(segment) = Segment::from_bytes(&bytes) else { return Ok(()) };
        let snapshot = Snapshot::new(vec![IndexPart { segment: segment.into(), manifest_entry: ManifestEntry::default() }]);
        let query = Query::new(&text);
        for hit in snapshot.search(&query, &Scope::default(), 5) {
            prop_assert!(!corruptions.is_empty() || hit.score.is_finite() && !hit.passages.is_empty());
            for passage in &hit.passages {
                let excerpt = ExcerptBuilder::new(&snapshot, &query).build_excerpt(&hit.path, TEXT, passage, 2);
                prop_assert!(excerpt.lines.iter().all(|(_, line)| TEXT.contains(line)));
            }
        }
    }
}
