-- A change now has both modes, and a directory or a symbolic link is a change like any other.
ALTER TABLE changes RENAME COLUMN permissions TO before_mode;
ALTER TABLE changes ADD after_mode INTEGER;
ALTER TABLE changes ADD is_ignored INTEGER NOT NULL DEFAULT 0;
-- Microseconds since the Unix epoch, as is `uses.last_change` from now on.
ALTER TABLE changes ADD time INTEGER NOT NULL DEFAULT 0;
-- The turns of the undos that removed or added the row. A redo reverses both.
ALTER TABLE changes ADD removed_by INTEGER;
ALTER TABLE changes ADD added_by INTEGER;

-- Each directory that was created for a file gets a row directly before that file's.
UPDATE changes SET id = -id * 1024;
UPDATE changes SET id = -id;
WITH RECURSIVE directories (id, thread, turn, path, remaining) AS (
    SELECT id, thread, turn, path, new_folders FROM changes WHERE new_folders > 0
    UNION ALL
    SELECT id - 1, thread, turn, rtrim(rtrim(path, replace(path, '/', '')), '/'), remaining - 1
    FROM directories WHERE remaining > 0
)
INSERT INTO changes (id, thread, turn, cause, path, after, after_mode, new_folders)
SELECT id, thread, turn, 'tool', path, zeroblob(32), 16384, 0 FROM directories WHERE id % 1024 != 0;
ALTER TABLE changes DROP COLUMN new_folders;

CREATE INDEX uses_by_age ON uses (last_change);
CREATE TABLE totals AS SELECT coalesce(sum(size), 0) AS size FROM uses;
CREATE TRIGGER add_size AFTER INSERT ON uses BEGIN UPDATE totals SET size = size + new.size; END;
CREATE TRIGGER delete_content AFTER DELETE ON uses BEGIN
    UPDATE totals SET size = size - old.size;
    DELETE FROM contents WHERE hash = old.hash;
END;

-- One row for each command whose changes are not logged yet.
CREATE TABLE captures (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread TEXT NOT NULL,
    turn INTEGER NOT NULL,
    is_traced INTEGER NOT NULL
);
-- The earlier version of each path that such a command may have changed.
CREATE TABLE pending (
    capture INTEGER NOT NULL,
    path TEXT NOT NULL,
    hash BLOB,
    mode INTEGER,
    PRIMARY KEY (capture, path)
) WITHOUT ROWID;
-- The project as last scanned, for commands whose writes cannot be traced. The cap never evicts its contents.
CREATE TABLE baseline (
    path TEXT PRIMARY KEY,
    stamp INTEGER NOT NULL,
    stored_size INTEGER NOT NULL,
    hash BLOB NOT NULL,
    mode INTEGER
) WITHOUT ROWID;
CREATE INDEX baseline_by_hash ON baseline (hash);
