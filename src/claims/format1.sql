-- Format 1. Released files hold exactly this, so a change needs a new format and a migration.
PRAGMA application_id = 0x636c6d73;
PRAGMA user_version = 1;

-- claims-mcp's table, column for column, so that it can still write to the file.
CREATE TABLE IF NOT EXISTS claims (
  id TEXT PRIMARY KEY, claim TEXT NOT NULL, entity TEXT NOT NULL, kind TEXT NOT NULL,
  volatility TEXT NOT NULL, confidence REAL NOT NULL, asserted_rank INTEGER, source TEXT NOT NULL,
  evidence_json TEXT NOT NULL DEFAULT '[]', last_confirmed TEXT, state TEXT NOT NULL DEFAULT 'active',
  created_at TEXT NOT NULL, updated_at TEXT NOT NULL, UNIQUE (entity, kind, claim)
);

-- What runs have found. `verification` and `experiment` are JSON.
CREATE TABLE proofs (id TEXT PRIMARY KEY, verification TEXT, experiment TEXT, state_reason TEXT);

CREATE VIEW whole_claims AS
  SELECT id, claim, entity, kind, volatility, confidence, asserted_rank, source, evidence_json, last_confirmed,
    state, created_at, updated_at, verification, experiment, state_reason
  FROM claims LEFT JOIN proofs USING (id);

-- Every earlier version of a claim, oldest first.
CREATE TABLE history (
  id TEXT, claim, entity, kind, volatility, confidence, asserted_rank, source, evidence_json, last_confirmed,
  state, created_at, updated_at, verification, experiment, state_reason, sequence INTEGER PRIMARY KEY
);
CREATE INDEX history_by_claim ON history (id);

-- Claims that have changed since the tables at the end of this file were brought up to date.
CREATE TABLE unindexed (id TEXT);
INSERT INTO unindexed SELECT id FROM claims;

-- The triggers are plain SQL, so they work for any program that writes to `claims`.
CREATE TRIGGER claim_added BEFORE INSERT ON claims BEGIN
  -- INSERT OR REPLACE fires no delete trigger.
  INSERT INTO history SELECT *, NULL FROM whole_claims WHERE id = NEW.id;
  INSERT INTO unindexed VALUES (NEW.id);
END;
CREATE TRIGGER claim_changed BEFORE UPDATE ON claims BEGIN
  INSERT INTO history SELECT *, NULL FROM whole_claims WHERE id = OLD.id;
  INSERT INTO unindexed SELECT OLD.id UNION SELECT NEW.id;
END;
CREATE TRIGGER claim_deleted BEFORE DELETE ON claims BEGIN
  INSERT INTO history SELECT *, NULL FROM whole_claims WHERE id = OLD.id;
  INSERT INTO unindexed VALUES (OLD.id);
  DELETE FROM proofs WHERE id = OLD.id;
END;

-- The rest is derived from `claims`, by index.rs. `half_life`, in days, is null unless the claim is active.
CREATE TABLE entries (
  entry INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, text_hash INTEGER NOT NULL, half_life INTEGER,
  fresh_at INTEGER NOT NULL
);
CREATE INDEX entries_by_age ON entries (half_life, fresh_at) WHERE half_life IS NOT NULL;

CREATE VIRTUAL TABLE fragments USING fts5 (tokens, content = '', contentless_delete = 1, detail = none, tokenize = ascii);

CREATE TABLE stances (
  rule INTEGER, topic INTEGER, side INTEGER, entry INTEGER, PRIMARY KEY (rule, topic, side, entry)
) WITHOUT ROWID;
CREATE INDEX stances_by_entry ON stances (entry);

-- The topics that have more than one side.
CREATE TABLE disputes (rule INTEGER, topic INTEGER, PRIMARY KEY (rule, topic)) WITHOUT ROWID;
