//! An immutable index segment. It is memory-mapped and used without deserialization, so opening it is cheap.
//!
//! Only the header is validated on opening, so every lookup must tolerate corrupt bytes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use bytemuck::{Pod, Zeroable};
use memmap2::{Mmap, MmapMut};

use crate::terms::Term;

/// In native byte order, like every number in a segment.
const MAGIC: u32 = 0x4B49_5258;
const SECTION_COUNT: usize = 6;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    magic: u32,
    /// The CRC-32 of everything after the header.
    checksum: u32,
    totals: Totals,
    /// The end offset of each section.
    ends: [u32; SECTION_COUNT],
}

/// Sums for BM25's averages, in which each file is weighted by [`FileRecord::weight`].
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Totals {
    pub(crate) files: f32,
    pub(crate) chunks: f32,
    pub(crate) terms: f32,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) end: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct FileRecord {
    pub(crate) path: Span,
    /// Empty if the file is not indexable.
    pub(crate) chunks: Span,
    /// A Bloom filter of adjacent term pairs.
    pub(crate) phrases: Span,
    pub(crate) stamp: [u8; 8],
    pub(crate) term_count: u32,
    pub(crate) definition_count: u32,
    pub(crate) kind: u16,
    /// The file's weight in document frequencies. Source files weigh most, since they are the usual search target.
    pub(crate) weight: u16,
}

/// A definition up to the next one, or a run of other lines.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Chunk {
    pub(crate) file: u32,
    pub(crate) start_line: u32,
    pub(crate) end_line: u32,
    pub(crate) term_count: u32,
    pub(crate) name: Span,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct DictionaryEntry {
    pub(crate) term: Term,
    /// The total weight of the files that contain `term`.
    pub(crate) file_weight: u32,
    /// The postings start at the previous entry's `postings_end`.
    pub(crate) postings_end: u32,
}

#[derive(Default)]
pub(crate) struct SegmentContents {
    pub(crate) totals: Totals,
    pub(crate) files: Vec<FileRecord>,
    pub(crate) chunks: Vec<Chunk>,
    /// Sorted by term.
    pub(crate) dictionary: Vec<DictionaryEntry>,
    pub(crate) strings: String,
    pub(crate) postings: Vec<u8>,
    pub(crate) phrases: Vec<u8>,
}

impl SegmentContents {
    pub(crate) fn write(&self, mut output: impl Write) -> io::Result<()> {
        // The records come first, which keeps them aligned.
        let sections: [&[u8]; SECTION_COUNT] = [
            bytemuck::cast_slice(&self.files),
            bytemuck::cast_slice(&self.chunks),
            bytemuck::cast_slice(&self.dictionary),
            self.strings.as_bytes(),
            &self.postings,
            &self.phrases,
        ];
        let (mut checksum, mut end) = (crc32fast::Hasher::new(), size_of::<Header>() as u32);
        let ends = sections.map(|section| {
            checksum.update(section);
            end += section.len() as u32;
            end
        });
        let header = Header { magic: MAGIC, checksum: checksum.finalize(), totals: self.totals, ends };
        output.write_all(bytemuck::bytes_of(&header))?;
        sections.iter().try_for_each(|section| output.write_all(section))
    }
}

pub(crate) struct Segment {
    bytes: Mmap,
    header: Header,
}

impl Segment {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        // SAFETY: Kairo never writes to a segment again, and drops one whose file has changed before it searches.
        Self::new(unsafe { Mmap::map(&File::open(path)?) }?)
    }

    pub(crate) fn from_contents(contents: &SegmentContents) -> io::Result<Self> {
        let mut bytes = Vec::new();
        contents.write(&mut bytes)?;
        Self::from_bytes(&bytes)
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> io::Result<Self> {
        let mut map = MmapMut::map_anon(bytes.len())?;
        map.copy_from_slice(bytes);
        Self::new(map.make_read_only()?)
    }

    fn new(bytes: Mmap) -> io::Result<Self> {
        let header = bytes.get(..size_of::<Header>()).map(bytemuck::pod_read_unaligned::<Header>);
        let is_valid =
            |header: &Header| header.magic == MAGIC && header.ends[SECTION_COUNT - 1] as usize == bytes.len();
        Ok(Self { header: header.filter(is_valid).ok_or(io::ErrorKind::InvalidData)?, bytes })
    }

    /// Reads the file rather than the map, which would keep all of it in memory.
    pub(crate) fn verify_checksum(&self, path: &Path) -> io::Result<bool> {
        let (mut file, mut buffer) = (File::open(path)?, vec![0; 128 << 10]);
        file.read_exact(&mut buffer[..size_of::<Header>()])?;
        let mut checksum = crc32fast::Hasher::new();
        while let count @ 1.. = file.read(&mut buffer)? {
            checksum.update(&buffer[..count]);
        }
        Ok(checksum.finalize() == self.header.checksum)
    }

    fn get_section<T: Pod>(&self, index: usize) -> &[T] {
        let start = index.checked_sub(1).map_or(size_of::<Header>() as u32, |previous| self.header.ends[previous]);
        bytemuck::try_cast_slice(Span { start, end: self.header.ends[index] }.get_slice(&self.bytes))
            .unwrap_or_default()
    }

    pub(crate) fn totals(&self) -> Totals {
        self.header.totals
    }

    pub(crate) fn files(&self) -> &[FileRecord] {
        self.get_section(0)
    }

    pub(crate) fn chunks(&self) -> &[Chunk] {
        self.get_section(1)
    }

    pub(crate) fn get_text(&self, span: Span) -> &str {
        str::from_utf8(span.get_slice(self.get_section(3))).unwrap_or_default()
    }

    pub(crate) fn get_phrase_filter(&self, file: &FileRecord) -> &[u8] {
        file.phrases.get_slice(self.get_section(5))
    }

    pub(crate) fn get_postings(&self, term: Term) -> Postings<'_> {
        let dictionary: &[DictionaryEntry] = self.get_section(2);
        let Ok(index) = dictionary.binary_search_by_key(&term, |entry| entry.term) else {
            return Postings::default();
        };
        let start = index.checked_sub(1).map_or(0, |previous| dictionary[previous].postings_end);
        let bytes = Span { start, end: dictionary[index].postings_end }.get_slice(self.get_section(4));
        Postings { file_weight: dictionary[index].file_weight, bytes, chunk: 0 }
    }
}

impl Span {
    pub(crate) fn len(self) -> u32 {
        self.end.saturating_sub(self.start)
    }

    pub(crate) fn get_slice<T>(self, items: &[T]) -> &[T] {
        items.get(self.start as usize..self.end as usize).unwrap_or_default()
    }
}

/// Yields the index and term frequency of each chunk that contains a term, in order.
#[derive(Clone, Default)]
pub(crate) struct Postings<'a> {
    pub(crate) file_weight: u32,
    pub(crate) bytes: &'a [u8],
    chunk: usize,
}

impl Postings<'_> {
    /// One LEB128 number holds `delta` from the previous chunk index, and a flag for whether a `count` byte follows.
    pub(crate) fn encode_posting(delta: u32, count: u8, output: &mut Vec<u8>) {
        let mut number = delta << 1 | u32::from(count > 1);
        while number >= 0x80 {
            output.push(number as u8 | 0x80);
            number >>= 7;
        }
        output.push(number as u8);
        output.extend((count > 1).then_some(count));
    }
}

impl Iterator for Postings<'_> {
    type Item = (usize, u8);

    fn next(&mut self) -> Option<Self::Item> {
        let mut number = 0;
        for shift in [0, 7, 14, 21] {
            let byte = *self.bytes.split_off_first()?;
            number |= usize::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                break;
            }
        }
        self.chunk += number >> 1;
        Some((self.chunk, if number & 1 == 1 { *self.bytes.split_off_first()? } else { 1 }))
    }
}

/// Returns the byte offsets and bit masks of `phrase` in a Bloom filter of `size` bytes.
pub(crate) fn compute_phrase_bits(phrase: Term, size: usize) -> [(usize, u8); 4] {
    [0x9E37_79B1u32, 0x85EB_CA77, 0xC2B2_AE3D, 0x27D4_EB2F].map(|factor| {
        let bit = (u64::from(phrase.wrapping_mul(factor)) * size as u64 * 8) >> 32;
        (bit as usize / 8, 1 << (bit % 8))
    })
}
