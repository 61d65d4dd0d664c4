-- From this format on, a message may also have `notes`, and be of the kind `nudge`.

-- The order of use: the time, but always above that of every other session, whatever the clock says.
ALTER TABLE sessions ADD recency REAL NOT NULL DEFAULT 0;
-- The process that can still undo its deletion.
ALTER TABLE sessions ADD deleted_by TEXT;

UPDATE sessions SET recency = updated_at;
-- Message ids tell the true order of the sessions that were written here.
UPDATE sessions SET recency = used.recency FROM (
    SELECT id, max(updated_at) OVER by_use + row_number() OVER by_use * 1e-6 AS recency
    FROM sessions
    JOIN (SELECT session_id, max(id) AS last FROM messages GROUP BY 1) ON session_id = id
    WHERE origin IS NULL
    WINDOW by_use AS (ORDER BY last)
) AS used WHERE used.id = sessions.id;

DROP INDEX sessions_by_age;
DROP INDEX sessions_listed;
CREATE INDEX sessions_by_recency ON sessions (recency);
CREATE INDEX sessions_listed ON sessions (archived, pinned, recency);
CREATE INDEX sessions_hidden ON sessions (deleted_at) WHERE deleted_at IS NOT NULL;

-- What a session's tools are given.
CREATE TABLE parameters (
    session_id TEXT NOT NULL UNIQUE REFERENCES sessions ON DELETE CASCADE,
    data TEXT NOT NULL,                   -- the values, as a JSON object
    unstored TEXT NOT NULL                -- the names of those that stay in memory, as a JSON array
);

-- The JSON Schema that the answer to a prompt must meet.
CREATE TABLE output_schemas (
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    prompt_id INTEGER NOT NULL,           -- 0 in a session with no prompt
    data TEXT NOT NULL,
    UNIQUE (session_id, prompt_id)
);

-- The window in which a draft is being written.
ALTER TABLE unsent ADD window_id TEXT NOT NULL DEFAULT '';

-- A scrub that is due now lists where the deleted rows lay.
UPDATE state SET value = '[]' WHERE key = 'scrub_due';
