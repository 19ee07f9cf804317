//! The file: its formats, other programs that use it, and what can go wrong with it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use rusqlite::Connection;
use rusqlite::types::Value as Cell;
use serde_json::json;

use crate::support::{assert_mentions, claimcheck, eventually, in_checkout, run};
use crate::{Memory, add, column, fact};

const ADD: [&str; 7] = ["claims", "add", "new", "fact", "slow", "1", "claim"];

fn table(db: &Connection, sql: &str) -> Vec<Vec<Cell>> {
    let mut statement = db.prepare(sql).unwrap();
    let width = statement.column_count();
    statement
        .query_map([], |row| (0..width).map(|at| row.get(at)).collect())
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

fn large_old_file() -> Memory {
    let memory = Memory::from_sample("claims-mcp.sql");
    let sql = "WITH RECURSIVE numbers (n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers WHERE n < 991)
        INSERT INTO claims SELECT n, 'claim ' || n, 'e', 'fact', 'slow', 1, NULL, '', '[]', NULL, 'active', '', ''
        FROM numbers";
    memory.sql().execute_batch(sql).unwrap();
    memory
}

#[test]
fn it_is_made_by_the_first_write_for_its_owner_alone() {
    let home = tempfile::tempdir().unwrap();
    let at_home = |arguments: &[&str]| {
        run(claimcheck(arguments)
            .env("HOME", home.path())
            .env("CLAIMS_MCP_DB", ""))
    };
    assert_eq!(at_home(&["claims", "list"]).json(), json!([]));
    assert_mentions(at_home(&["claims", "retract", "x"]).stderr, "no claim x");
    assert_mentions(
        at_home(&["claims", "list"]).stderr,
        "There is no claims file at",
    );
    assert_eq!(home.path().read_dir().unwrap().count(), 0);
    assert_eq!(at_home(&ADD).code, 0);
    assert_eq!(
        [".claims-mcp", ".claims-mcp/claims.db"].map(|name| mode(&home.path().join(name))),
        [0o700, 0o600]
    );
}

#[test]
fn a_claims_mcp_file_opens_whole_and_is_backed_up() {
    let memory = Memory::from_sample("claims-mcp.sql");
    let odder = "INSERT INTO claims VALUES ('x', x'ff41', 'odd', '', '', 9e999, 'top', '', 'text', 'May', '?', '', '')";
    memory.sql().execute_batch(odder).unwrap();
    let earlier_backup = crate::support::write(memory.folder.path(), "claims.db.bak", "mine");
    let before = table(&memory.sql(), "SELECT * FROM claims");
    assert_eq!(memory.all("id").len(), before.len());
    assert!(
        memory.all("assertedRank").contains(&json!(2.5))
            && memory.all("confidence").contains(&json!(80.0))
    );
    assert_eq!(
        column(&memory.claims(&["search", "KÖLN"]).json(), "entity"),
        ["Müller GmbH"]
    );
    let backup = memory.folder.path().join("claims.db.2.bak");
    for db in [memory.sql(), Connection::open(&backup).unwrap()] {
        assert_eq!(table(&db, "SELECT * FROM claims"), before);
    }
    assert_eq!(
        (mode(&backup), fs::read_to_string(earlier_backup).unwrap()),
        (0o600, "mine".into())
    );
    let (export, copy) = (memory.claims(&["export"]).stdout, Memory::new());
    copy.import(&export);
    assert_eq!(copy.claims(&["export"]).stdout, export);
}

#[test]
fn format_1_opens_whole_and_has_not_changed() {
    let memory = Memory::from_sample("format1.db");
    assert_eq!(
        memory.claims(&["export"]).stdout,
        fs::read_to_string(in_checkout("tests/formats/format1.jsonl")).unwrap()
    );
    let rebuilt = Memory::new();
    rebuilt.import(memory.claims(&["export"]).stdout);
    for sql in [
        "SELECT name, sql FROM sqlite_schema WHERE tbl_name != 'claims' OR type = 'trigger' ORDER BY name",
        "SELECT id, text_hash, half_life, fresh_at, rule, topic, side FROM entries LEFT JOIN stances USING (entry) ORDER BY 1, 5",
    ] {
        assert_eq!(table(&memory.sql(), sql), table(&rebuilt.sql(), sql));
    }
    assert_eq!(
        column(&memory.claims(&["search", "KÖLN"]).json(), "entity"),
        ["Müller GmbH"]
    );
}

#[test]
fn claims_mcp_can_still_write_to_a_migrated_file() {
    let memory = Memory::from_sample("claims-mcp.sql");
    let (old, client) = (memory.sql(), &mut memory.serve());
    add(client, "api", "uses Redis", json!({}));
    let row = "claims VALUES ('x', 'does not use Redis', 'API', 'fact', 'slow', ?, NULL, '', '[]', NULL, 'active', '', '')";
    old.execute(&format!("INSERT INTO {row}"), [0.1]).unwrap();
    old.execute(
        &format!("INSERT INTO {row} ON CONFLICT DO UPDATE SET confidence = excluded.confidence"),
        [0.2],
    )
    .unwrap();
    old.execute(&format!("INSERT OR REPLACE INTO {row}"), [0.3])
        .unwrap();
    let mut sees = |query: &str| {
        let found = column(
            &client
                .call("claim_search", json!({"query": query}))
                .unwrap(),
            "id",
        )
        .contains(&json!("x"));
        (
            found,
            client.call("claims_contradictions", json!({})).unwrap()[0]["kind"] == "negation",
        )
    };
    assert_eq!(sees("redis"), (true, true));
    assert_eq!(
        column(&memory.claims(&["history", "x"]).json(), "confidence"),
        [0.1, 0.2, 0.3]
    );
    old.execute("UPDATE claims SET claim = 'uses Kafka' WHERE id = 'x'", [])
        .unwrap();
    assert_eq!(
        (sees("redis"), sees("kafka")),
        ((false, false), (true, false))
    );
    old.execute("DELETE FROM claims WHERE id = 'x'", [])
        .unwrap();
    assert_eq!(sees("kafka"), (false, false));
}

#[test]
fn several_processes_lose_nothing() {
    for (memory, before) in [
        (Memory::new(), 0),
        (Memory::from_sample("claims-mcp.sql"), 9),
    ] {
        std::thread::scope(|scope| {
            for (name, mut client) in ["a", "b", "c", "d"].map(|name| (name, memory.serve())) {
                scope.spawn(move || {
                    for n in 0..25 {
                        add(&mut client, name, &n.to_string(), json!({}));
                        add(
                            &mut client,
                            "~shared",
                            "claim",
                            json!({"evidence": [format!("{name}{n}")]}),
                        );
                    }
                });
            }
        });
        let evidence = memory.all("evidenceJson");
        assert_eq!(evidence.len(), before + 101);
        assert_eq!(
            evidence
                .last()
                .unwrap()
                .as_str()
                .unwrap()
                .split(',')
                .count(),
            100
        );
        assert!(!memory.folder.path().join("claims.db.2.bak").exists());
    }
}

#[test]
fn a_kill_loses_no_acknowledged_write() {
    let memory = Memory::new();
    let mut acknowledged = Vec::new();
    for round in 0..8 {
        let mut client = memory.serve();
        let calls: Vec<_> = (0..20)
            .map(|n| client.begin_call("claim_add", fact("a", &format!("{round} {n}"))))
            .collect();
        for _ in &calls[..=round] {
            acknowledged.push(client.receive()["result"]["structuredContent"]["id"].clone());
        }
        client.process.kill().unwrap();
    }
    let kept = memory.all("id");
    assert!(acknowledged.iter().all(|id| kept.contains(id)));
}

#[test]
fn a_kill_during_a_migration_loses_nothing() {
    let memory = large_old_file();
    let mut child = memory.command(&ADD).stdout(Stdio::null()).spawn().unwrap();
    let begun = ["claims.db.partial", "claims.db.bak"].map(|name| memory.folder.path().join(name));
    eventually("the migration begins", || {
        begun.iter().any(|path| path.exists())
    });
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(
        column(&memory.claims(&["search", "claim 9"]).json(), "id").len(),
        263
    );
    assert_eq!(
        table(
            &Connection::open(&begun[1]).unwrap(),
            "SELECT id FROM claims"
        )
        .len(),
        1000
    );
    assert!(!begun[0].exists());
}

#[track_caller]
fn assert_refused_and_untouched(memory: &Memory, command: &mut Command, cause: &str) {
    let before = fs::read(memory.path()).unwrap();
    let finished = run(command);
    assert_eq!(finished.code, 3, "{}", finished.stderr);
    assert_mentions(&finished.stderr, memory.path().to_str().unwrap());
    assert_mentions(&finished.stderr, cause);
    assert!(
        fs::read(memory.path()).unwrap() == before,
        "the file changed"
    );
}

#[test]
fn a_file_that_cannot_be_used_is_left_as_it_was() {
    let holding = |bytes: &[u8]| {
        let memory = Memory::new();
        fs::write(memory.path(), bytes).unwrap();
        memory
    };
    let after = |memory: Memory, sql| {
        memory.sql().execute_batch(sql).unwrap();
        memory
    };
    let mut damaged = fs::read(large_old_file().path()).unwrap();
    damaged[40_960..45_056].fill(0xAA);
    for (memory, cause) in [
        (
            holding(b"my notes, which are long enough to matter\n"),
            "not a claims database",
        ),
        (holding(b"\n"), "not a claims database"),
        (
            after(Memory::new(), "CREATE TABLE orders (id)"),
            "not a claims database",
        ),
        (
            after(
                Memory::new(),
                "CREATE TABLE claims (id, insurer); PRAGMA user_version = 7",
            ),
            "not a claims database",
        ),
        (
            after(Memory::from_sample("format1.db"), "PRAGMA user_version = 2"),
            "newer version",
        ),
        (holding(&damaged), "corrupt"),
        (
            holding(&fs::read(in_checkout("tests/formats/format1.db")).unwrap()[..9000]),
            "corrupt",
        ),
    ] {
        assert_refused_and_untouched(&memory, &mut memory.command(&ADD), cause);
        assert_eq!(memory.folder.path().read_dir().unwrap().count(), 1);
    }
}

#[test]
fn a_read_only_file_is_left_as_it_was() {
    for sample in ["claims-mcp.sql", "format1.db"] {
        let memory = Memory::from_sample(sample);
        // Root may write anything, so it runs a copy of the binary as nobody.
        let binary = memory.folder.path().join("claimcheck");
        run(Command::new("cp")
            .arg(env!("CARGO_BIN_EXE_claimcheck"))
            .arg(&binary));
        fs::set_permissions(memory.folder.path(), PermissionsExt::from_mode(0o777)).unwrap();
        fs::set_permissions(memory.path(), PermissionsExt::from_mode(0o444)).unwrap();
        let as_user = |arguments: &[&str]| {
            let mut command = Command::new(&binary);
            if nix::unistd::geteuid().is_root() {
                std::os::unix::fs::chown(memory.path(), Some(65534), None).unwrap();
                command.uid(65534);
            }
            command.args(arguments).arg("--db").arg(memory.path());
            command
        };
        assert_refused_and_untouched(&memory, &mut as_user(&ADD), "read-only");
        let listed = run(&mut as_user(&["claims", "list"]));
        assert_mentions(
            listed.stdout + &listed.stderr,
            if sample == "format1.db" {
                "Müller"
            } else {
                "read-only"
            },
        );
        assert_eq!(
            memory.folder.path().read_dir().unwrap().count(),
            2,
            "something was left beside the file"
        );
        fs::set_permissions(memory.path(), PermissionsExt::from_mode(0o644)).unwrap();
        assert_eq!(run(&mut as_user(&ADD)).code, 0);
    }
}

#[test]
fn an_unusable_file_keeps_its_log() {
    for (memory, sql, cause) in [
        (
            Memory::new(),
            "PRAGMA journal_mode = WAL; CREATE TABLE orders (id)",
            "not a claims database",
        ),
        (
            Memory::from_sample("format1.db"),
            "PRAGMA user_version = 2",
            "newer version",
        ),
    ] {
        let killed = memory.sql();
        killed
            .set_db_config(
                rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE,
                true,
            )
            .unwrap();
        killed.execute_batch(sql).unwrap();
        drop(killed);
        assert_refused_and_untouched(&memory, &mut memory.command(&ADD), cause);
    }
}

#[test]
fn odd_writes_by_another_program_break_no_list() {
    let memory = Memory::from_sample("claims-mcp.sql");
    let stale = || column(&memory.claims(&["stale", "0"]).json(), "claim").len();
    let before = stale();
    let sql = "REPLACE INTO claims VALUES
        ('x', 'acme comes first', 'acme', 'priority', 'slow', 1, 1, '', '[]', NULL, 'active', '', ''),
        (CAST(x'ff' AS TEXT), 'b', 'a', 'fact', 'slow', 1, NULL, '', '[]', NULL, 'retired', '', '')";
    memory.sql().execute_batch(sql).unwrap();
    assert_eq!(stale(), before);
    assert!(column(&memory.claims(&["contradictions"]).json(), "claimId").contains(&json!("x")));
}

#[test]
fn a_full_disk_leaves_the_file_as_it_was() {
    // In KiB. The second leaves room for the backup, but not for the migration.
    for (memory, room) in [
        (large_old_file(), 33),
        (large_old_file(), 160),
        (Memory::from_sample("format1.db"), 33),
    ] {
        // A limit on the size of files fails a write as a full disk does.
        let mut command = Command::new("bash");
        command.args([
            "-c",
            &format!(r#"trap '' XFSZ; ulimit -f {room}; exec "$@""#),
            "-",
            env!("CARGO_BIN_EXE_claimcheck"),
        ]);
        assert_refused_and_untouched(
            &memory,
            command.args(ADD).arg("--db").arg(memory.path()),
            "disk is full",
        );
        assert!(!memory.folder.path().join("claims.db.bak").exists());
        assert_eq!(run(&mut memory.command(&ADD)).code, 0);
    }
}

#[test]
fn a_server_notices_when_its_file_is_deleted_or_upgraded() {
    let memory = Memory::new();
    let client = &mut memory.serve();
    add(client, "a", "before", json!({}));
    fs::remove_dir_all(memory.folder.path()).unwrap();
    add(client, "a", "after", json!({}));
    assert_eq!(memory.all("claim"), ["after"]);
    memory
        .sql()
        .execute_batch("PRAGMA user_version = 2")
        .unwrap();
    assert_mentions(
        client.call("claim_add", fact("a", "b")).unwrap_err(),
        "newer version",
    );
}

#[test]
fn a_stalled_export_holds_up_no_writer() {
    let memory = large_old_file();
    memory.claims(&["stale"]);
    memory
        .sql()
        .execute_batch("UPDATE claims SET confidence = 0.5")
        .unwrap();
    let mut export = memory
        .command(&["claims", "export"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    std::io::Read::read_exact(export.stdout.as_mut().unwrap(), &mut [0]).unwrap();
    assert_eq!(run(&mut memory.command(&ADD)).code, 0);
    assert!(export.wait_with_output().unwrap().status.success());
}
