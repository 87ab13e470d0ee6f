#include "projections/state_store/failure_index.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "events/support/buffers.hpp"
#include "events/support/case_folding.hpp"
#include "projections/state_store/array_encoding.hpp"

namespace waybill {
namespace {

/// A block is split into blocks of this size when it reaches twice this size. Each change rewrites a whole
/// block.
constexpr std::size_t failure_block_bytes = 12 * 1024;
constexpr std::size_t pending_message_bytes_max = 16 << 20;

CorruptViewsError make_corrupt_block_error(TaskId first) {
  return CorruptViewsError(fmt::format("the failure block at task {} is corrupt", format_id(first)));
}

/// Returns the bytes in `column`, whose checksum is in the column before it.
std::string_view read_block_column(const Statement::Rows& row, int column, TaskId first) {
  const std::string_view bytes = row.bytes(column);
  if (static_cast<std::uint64_t>(row.integer(column - 1)) != fast_hash(bytes, first))
    throw make_corrupt_block_error(first);
  return bytes;
}

/// Returns the entries of the block at `first`, whose message contains `search_text`. Copies its text to
/// `text`, if that is not null.
std::vector<FailureEntry> read_block(ViewFile& file, TaskId first, std::string_view search_text,
                                     std::string* text = nullptr) {
  const bool needs_text = text || !search_text.empty();
  auto row =
      file.prepare_cached(needs_text ? "SELECT entries_checksum, entries, text_checksum, text FROM "
                                       "failure_blocks WHERE first = ?"
                                     : "SELECT entries_checksum, entries FROM failure_blocks WHERE first = ?")
          .query(first);
  if (!row.next()) throw make_corrupt_block_error(first);
  auto entries = decode_array<std::vector<FailureEntry>>(read_block_column(row, 1, first));
  if (text) *text = read_block_column(row, 3, first);
  if (!search_text.empty()) remove_unmatched_entries(entries, read_block_column(row, 3, first), search_text);
  return entries;
}

void write_block(ViewFile& file, const FailureBlockBuilder& block) {
  const TaskId first = block.entries.front().task;
  const Bytes entries = encode_array(block.entries);
  file.prepare_cached("REPLACE INTO failure_blocks VALUES (?, ?, ?, ?, ?)")
      .run(first, fast_hash(entries.bytes, first), entries, fast_hash(block.text, first), Bytes{block.text});
  const std::string signature = make_block_signature(block.text);
  file.prepare_cached("REPLACE INTO failure_signatures VALUES (?, ?, ?)")
      .run(first, fast_hash(signature, first), Bytes{signature});
}

void write_split_blocks(ViewFile& file, const FailureBlockBuilder& all) {
  if (all.get_byte_count() < 2 * failure_block_bytes) return write_block(file, all);
  FailureBlockBuilder block;
  for (const FailureEntry& entry : all.entries) {
    if (block.get_byte_count() >= failure_block_bytes) write_block(file, std::exchange(block, {}));
    block.add_entry(entry, get_block_message(all.text, entry.message_offset));
  }
  write_block(file, block);
}

/// Returns the first id of the last block that begins at or before `id`, or 0.
TaskId find_block_at(ViewFile& file, TaskId id) {
  auto row = file.prepare_cached("SELECT max(first) FROM failure_signatures WHERE first <= ?").query(id);
  return row.next() ? row.integer(0) : 0;
}

/// Returns the first id of the first block that begins after `id`, or `task_id_end`.
TaskId find_block_after(ViewFile& file, TaskId id) {
  auto row =
      file.prepare_cached("SELECT first FROM failure_signatures WHERE first > ? ORDER BY first LIMIT 1")
          .query(id);
  return row.next() ? row.integer(0) : task_id_end;
}

/// Reads the entries of a whole file, in order of id.
class FailureCursor {
 public:
  explicit FailureCursor(ViewFile& file) : file_(file) {}

  /// Returns every field of the next entry, or nullopt at the end. Group ids differ between files.
  std::optional<std::tuple<TaskId, FailureGroupId, Timestamp, TaskGroup, std::string>> read_next() {
    while (index_ == entries_.size()) {
      if ((first_ = find_block_after(file_, first_)) == task_id_end) return std::nullopt;
      entries_ = read_block(file_, first_, "", &text_);
      index_ = 0;
      auto row = file_.prepare_cached("SELECT checksum, signature FROM failure_signatures WHERE first = ?")
                     .query(first_);
      if (!row.next() || read_block_column(row, 1, first_) != make_block_signature(text_))
        throw make_corrupt_block_error(first_);
    }
    const FailureEntry& entry = entries_[index_++];
    return std::tuple(entry.task, entry.failure_group, entry.updated_at, file_.get_group(entry.group),
                      std::string(get_block_message(text_, entry.message_offset)));
  }

 private:
  ViewFile& file_;
  TaskId first_ = 0;
  std::vector<FailureEntry> entries_;
  std::string text_;
  std::size_t index_ = 0;
};

}  // namespace

void FailureIndexWriter::fold_event(const schema::Event& event, const TaskState& task, GroupId group) {
  if (task.is_erased) return remove_task(task.id);
  EntryChange& change = changes_[task.id];
  change.entry.task = task.id;
  change.entry.updated_at = task.updated_at;
  change.entry.group = group;
  if (!is_failure(event.type())) return;
  change.message = fold_case(to_view(event.message()));
  change.entry.failure_group = compute_failure_group(*change.message);
  if ((pending_message_bytes_ += change.message->size()) > pending_message_bytes_max) write();
}

void FailureIndexWriter::remove_task(TaskId id) {
  changes_[id] = {.is_removed = true};
  has_removed_message_ = true;
}

void FailureIndexWriter::write() {
  if (changes_.empty()) return;
  // FAST, which the other tables use, leaves the content of freed overflow pages.
  file_.database().execute("PRAGMA secure_delete = ON");
  for (auto change = changes_.begin(); change != changes_.end();) change = update_block(change);
  file_.database().execute("PRAGMA secure_delete = FAST");
  changes_.clear();
  pending_message_bytes_ = 0;
}

FailureIndexWriter::EntryChanges::iterator FailureIndexWriter::update_block(EntryChanges::iterator change) {
  // An id before every block joins the first one.
  const TaskId preceding = find_block_at(file_, change->first);
  const TaskId first = preceding ? preceding : find_block_after(file_, 0);
  const bool exists = first != task_id_end;
  const TaskId end = find_block_after(file_, first);
  std::string text;
  const std::vector<FailureEntry> entries =
      exists ? read_block(file_, first, "", &text) : std::vector<FailureEntry>();

  FailureBlockBuilder merged;
  auto stored = entries.begin();
  const auto copy_entries_before = [&](TaskId id) {
    for (; stored != entries.end() && stored->task < id; ++stored)
      merged.add_entry(*stored, get_block_message(text, stored->message_offset));
  };
  for (; change != changes_.end() && change->first < end; ++change) {
    copy_entries_before(change->first);
    const FailureEntry* previous =
        stored != entries.end() && stored->task == change->first ? &*stored++ : nullptr;
    auto& [entry, message, is_removed] = change->second;
    if (is_removed) continue;
    if (!message && !previous)
      throw CorruptViewsError("the failure index lacks task " + format_id(entry.task));
    if (!message) entry.failure_group = previous->failure_group;
    merged.add_entry(
        entry, message ? std::string_view(*message) : get_block_message(text, previous->message_offset));
  }
  copy_entries_before(end);

  if (exists && (merged.entries.empty() || merged.entries.front().task != first)) {
    file_.prepare_cached("DELETE FROM failure_blocks WHERE first = ?").run(first);
    file_.prepare_cached("DELETE FROM failure_signatures WHERE first = ?").run(first);
  }
  if (!merged.entries.empty()) write_split_blocks(file_, merged);
  return change;
}

bool scan_failures(ViewFile& file, std::string_view search_text, IdRange range, bool is_descending,
                   absl::FunctionRef<bool(const FailureEntry&)> visit) {
  const SignatureProbe probe(search_text);
  Statement& select =
      file.prepare_cached(fmt::format("SELECT first, checksum, signature FROM failure_signatures WHERE first "
                                      ">= ? AND first < ? ORDER BY first {}",
                                      is_descending ? "DESC" : "ASC"));
  for (auto rows = select.query(find_block_at(file, range.first), range.end); rows.next();) {
    const TaskId first = rows.integer(0);
    if (!probe.may_match(read_block_column(rows, 2, first))) continue;
    std::vector<FailureEntry> entries = read_block(file, first, search_text);
    if (is_descending) std::ranges::reverse(entries);
    for (const FailureEntry& entry : entries) {
      if (entry.task >= range.first && entry.task < range.end && !visit(entry)) return false;
    }
  }
  return true;
}

void compare_failure_indexes(ViewFile& stored, ViewFile& replayed) {
  FailureCursor stored_cursor(stored), replayed_cursor(replayed);
  for (;;) {
    const auto actual = stored_cursor.read_next(), expected = replayed_cursor.read_next();
    if (!actual && !expected) return;
    if (actual == expected) continue;
    throw CorruptViewsError("table failure_blocks differs from the replay at task " +
                            format_id(std::get<0>(expected ? *expected : *actual)));
  }
}

}  // namespace waybill
