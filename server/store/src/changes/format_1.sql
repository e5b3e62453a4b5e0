-- What is still in effect: a row is added before its file is written, and goes when it is undone.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    thread TEXT NOT NULL,
    turn INTEGER NOT NULL,
    cause TEXT NOT NULL,
    path TEXT NOT NULL,
    -- Hashes of contents; null for a file that did not exist.
    before BLOB,
    after BLOB,
    new_folders INTEGER NOT NULL,
    permissions INTEGER
);
CREATE INDEX changes_by_turn ON changes (thread, turn);

-- A change outlives its contents, so that an undo which needs them fails rather than skips.
CREATE TABLE contents (
    hash BLOB PRIMARY KEY,
    bytes BLOB NOT NULL
);
CREATE TABLE uses (
    hash BLOB PRIMARY KEY,
    last_change INTEGER NOT NULL,
    size INTEGER NOT NULL
) WITHOUT ROWID;
