#include "projections/state_store/schema.hpp"

#include <fmt/format.h>

namespace waybill {
namespace {

constexpr std::string_view state_store_tables = R"(
  -- The id of the embedded journal that the tables are folded from.
  CREATE TABLE source(id TEXT);
  -- The last folded commit of each shard.
  CREATE TABLE shards(shard INTEGER PRIMARY KEY, number INTEGER, hash BLOB, checksum INTEGER);

  CREATE TABLE groups(id INTEGER PRIMARY KEY, count INTEGER, domain TEXT, service TEXT, partner TEXT,
                      queue TEXT, node TEXT, status TEXT, run_state TEXT,
                      long_running INTEGER, was_aborted INTEGER, inbound INTEGER, acknowledgement INTEGER);
  -- A task's row is written two or three times, so it has just one index.
  CREATE TABLE tasks(id INTEGER PRIMARY KEY, grp INTEGER, labels BLOB, state BLOB);
  CREATE INDEX tasks_by_group ON tasks(grp);
  -- See label_runs.hpp. A block's `label` and `task` are those of its first entry.
  CREATE TABLE label_runs(id INTEGER PRIMARY KEY AUTOINCREMENT, entry_count INTEGER, first_task INTEGER,
                          end_task INTEGER);
  CREATE TABLE label_blocks(run INTEGER, label INTEGER, task INTEGER, checksum INTEGER, entries BLOB,
                            UNIQUE(run, label, task));
  -- The files to which cleanups have moved tasks.
  CREATE TABLE archive_files(domain TEXT, name TEXT, PRIMARY KEY(domain, name)) WITHOUT ROWID;
  -- See payload_index.hpp.
  CREATE TABLE unreferenced_payloads(shard INTEGER, position INTEGER, checksum INTEGER,
                                     PRIMARY KEY(shard, position)) WITHOUT ROWID;
  -- See relation_index.hpp.
  CREATE TABLE failure_causes(task INTEGER PRIMARY KEY, cause INTEGER);
  CREATE INDEX failures_by_cause ON failure_causes(cause);
  CREATE TABLE sequence_positions(task INTEGER, sequence_id INTEGER, position INTEGER,
                                  PRIMARY KEY(task, sequence_id)) WITHOUT ROWID;
  CREATE INDEX positions_by_sequence ON sequence_positions(sequence_id, position);
  -- See failure_index.hpp. `first` is the id of a block's first task.
  CREATE TABLE failure_blocks(first INTEGER PRIMARY KEY, entries_checksum INTEGER, entries BLOB,
                              text_checksum INTEGER, text BLOB);
  CREATE TABLE failure_signatures(first INTEGER PRIMARY KEY, checksum INTEGER, signature BLOB);
  -- See acknowledgement_index.hpp.
  CREATE TABLE acknowledgement_index(key INTEGER, task INTEGER, PRIMARY KEY(key, task)) WITHOUT ROWID;
  CREATE INDEX acknowledgement_keys_by_task ON acknowledgement_index(task);
  -- See count_aggregates.hpp. A slice ends where the next begins.
  CREATE TABLE slices(first INTEGER PRIMARY KEY, tasks INTEGER, common_labels BLOB,
                      first_end_time INTEGER, last_end_time INTEGER);
  INSERT INTO slices VALUES (0, 0, x'', 0, 0);
  CREATE TABLE count_aggregates(slice INTEGER, label INTEGER, checksum INTEGER, counts BLOB,
                                UNIQUE(slice, label));

  -- A queue_group is the group that has only a domain, and a service or a partner.
  CREATE TABLE counted_starts(shard INTEGER, until INTEGER, position INTEGER, queue_group INTEGER,
                              PRIMARY KEY(shard, until, position)) WITHOUT ROWID;

  CREATE TABLE entities(subject INTEGER, domain TEXT, name TEXT, shard INTEGER, checksum INTEGER,
                        entity BLOB, position INTEGER, settings_position INTEGER,
                        UNIQUE(subject, domain, name));
  -- See audit_fold.hpp.
  CREATE TABLE audit(id INTEGER PRIMARY KEY, at INTEGER, verb TEXT, subject TEXT, domain TEXT, name TEXT,
                     author TEXT, reason TEXT, matched INTEGER, changed INTEGER, filter TEXT,
                     settings_before INTEGER, checksum INTEGER, state_before BLOB);
  -- One index for each combination of filters, so that a query reads no row that it does not match.
  CREATE INDEX audit_by_subject ON audit(subject, at);
  CREATE INDEX audit_by_domain ON audit(subject, domain, at);
  CREATE INDEX audit_by_name ON audit(subject, name, at);
  CREATE INDEX audit_by_author ON audit(subject, author, at);
  CREATE INDEX audit_by_domain_name ON audit(subject, domain, name, at);
  CREATE INDEX audit_by_domain_author ON audit(subject, domain, author, at);
  CREATE INDEX audit_by_name_author ON audit(subject, name, author, at);
  CREATE INDEX audit_by_domain_name_author ON audit(subject, domain, name, author, at);
  CREATE TABLE skips(domain TEXT, name TEXT, position INTEGER, at INTEGER, reason TEXT,
                     PRIMARY KEY(domain, name, position)) WITHOUT ROWID;
)";

}  // namespace

void create_state_store_tables(Database& database, std::string_view journal_id) {
  database.execute(fmt::format("{} PRAGMA user_version = {}", state_store_tables, state_store_version));
  database.prepare("INSERT INTO source VALUES (?)").run(journal_id);
}

}  // namespace waybill
