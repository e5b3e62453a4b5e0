//! One logged change to one path.

use rusqlite::Row;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cause {
    /// A file tool.
    #[default]
    Tool,
    Command,
    /// Kairo's own run of the tests or of the check.
    Check,
    /// Kairo reverted an earlier change of the same turn.
    Revert,
    /// Either a command or the user made it.
    Uncertain,
    Undo,
    Redo,
    /// A command changed the file, and only its name is known.
    Named,
    /// A command ran, and what it changed is unknown. The path is empty.
    Unwatched,
}

const CAUSE_NAMES: [(Cause, &str); 9] = [
    (Cause::Tool, "tool"),
    (Cause::Command, "command"),
    (Cause::Check, "check"),
    (Cause::Revert, "revert"),
    (Cause::Uncertain, "uncertain"),
    (Cause::Undo, "undo"),
    (Cause::Redo, "redo"),
    (Cause::Named, "named"),
    (Cause::Unwatched, "unwatched"),
];

impl Cause {
    pub fn is_undoable(self) -> bool {
        !matches!(self, Self::Undo | Self::Redo)
    }

    pub(super) fn name(self) -> &'static str {
        CAUSE_NAMES.iter().find(|(cause, _)| *cause == self).map_or("", |(_, name)| name)
    }
}

/// The BLAKE3 hash of a file's bytes or of a link's target. All zeros for a directory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ContentId(pub [u8; 32]);

/// What a path holds at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub content: ContentId,
    /// The Unix type and permission bits. `None` is a regular file whose permissions are not recorded.
    pub mode: Option<u32>,
}

impl Version {
    const TYPE_MASK: u32 = 0o170_000;
    /// With no permission bits, it stands for a directory with default permissions.
    pub const DIRECTORY_MODE: u32 = 0o040_000;
    pub const LINK_MODE: u32 = 0o120_777;
    /// Not a Unix bit: the file has other hard links.
    pub const HARD_LINK_FLAG: u32 = 1 << 16;
    pub const NEW_DIRECTORY: Self = Self { content: ContentId([0; 32]), mode: Some(Self::DIRECTORY_MODE) };

    pub fn is_directory(self) -> bool {
        self.mode.is_some_and(|mode| mode & Self::TYPE_MASK == Self::DIRECTORY_MODE)
    }

    pub fn is_link(self) -> bool {
        self.mode == Some(Self::LINK_MODE)
    }

    pub fn has_hard_links(self) -> bool {
        self.mode.is_some_and(|mode| mode & Self::HARD_LINK_FLAG != 0)
    }

    pub fn is_file(self) -> bool {
        !self.is_directory() && !self.is_link()
    }

    pub fn permissions(self) -> Option<u32> {
        self.mode.filter(|mode| ![Self::DIRECTORY_MODE, Self::LINK_MODE].contains(mode)).map(|mode| mode & 0o7777)
    }

    /// Reads the columns `index` (hash) and `index + 1` (mode).
    pub(super) fn from_row(row: &Row, index: usize) -> rusqlite::Result<Option<Self>> {
        let (hash, mode): (Option<[u8; 32]>, _) = (row.get(index)?, row.get(index + 1)?);
        Ok(hash.map(|hash| Self { content: ContentId(hash), mode }))
    }

    pub(super) fn to_columns(version: Option<Self>) -> (Option<[u8; 32]>, Option<u32>) {
        (version.map(|version| version.content.0), version.and_then(|version| version.mode))
    }
}

/// `before` or `after` is `None` if the path does not exist then.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// Increases with each change. The store assigns it, and `time`.
    pub id: i64,
    /// Microseconds since the Unix epoch.
    pub time: i64,
    pub turn: u32,
    pub cause: Cause,
    /// Relative to the workspace, with `/`; absolute for a file outside it.
    pub path: String,
    pub before: Option<Version>,
    pub after: Option<Version>,
    /// A command changed a path that the project's ignore files match.
    pub is_ignored: bool,
}

impl Change {
    pub(super) const COLUMNS: &str = "id, time, turn, cause, path, before, before_mode, after, after_mode, is_ignored";

    pub(super) fn from_row(row: &Row) -> rusqlite::Result<Self> {
        let cause_name: String = row.get(3)?;
        let cause = CAUSE_NAMES.iter().find(|(_, name)| *name == cause_name);
        Ok(Self {
            id: row.get(0)?,
            time: row.get(1)?,
            turn: row.get(2)?,
            cause: cause.map_or(Cause::Unwatched, |(cause, _)| *cause),
            path: row.get(4)?,
            before: Version::from_row(row, 5)?,
            after: Version::from_row(row, 7)?,
            is_ignored: row.get(9)?,
        })
    }
}
