#include "projections/state_store/acknowledgement_index.hpp"

#include <vector>

#include <absl/container/btree_set.h>

namespace waybill {

void index_acknowledgement(ViewFile& file, const schema::Event& event, const TaskState& before) {
  if (!event.tracking_keys()) return remove_acknowledgement_keys(file, before);
  // A delivery can have thousands of keys, of which an acknowledgement changes a few.
  absl::btree_set<std::uint64_t> added_keys(event.tracking_keys()->begin(), event.tracking_keys()->end());
  std::vector<std::uint64_t> removed_keys;
  for (auto rows =
           file.prepare_cached("SELECT key FROM acknowledgement_index WHERE task = ?").query(before.id);
       rows.next();) {
    const std::uint64_t key = rows.integer(0);
    if (!added_keys.erase(key)) removed_keys.push_back(key);
  }
  for (const std::uint64_t key : removed_keys)
    file.prepare_cached("DELETE FROM acknowledgement_index WHERE key = ? AND task = ?").run(key, before.id);
  for (const std::uint64_t key : added_keys)
    file.prepare_cached("INSERT INTO acknowledgement_index VALUES (?, ?)").run(key, before.id);
}

void remove_acknowledgement_keys(ViewFile& file, const TaskState& task) {
  if (task.acknowledgement != AcknowledgementStatus::none)
    file.prepare_cached("DELETE FROM acknowledgement_index WHERE task = ?").run(task.id);
}

std::optional<AcknowledgementEntry> query_acknowledgement_entry(
    ViewFile& file, AcknowledgementEntry bound, std::uint64_t last_key, Direction direction,
    const std::function<bool(TaskId)>& is_skipped) {
  Statement& statement = file.prepare_cached(
      direction == Direction::ascending
          ? "SELECT key, task FROM acknowledgement_index WHERE (key, task) > (?, ?) AND key <= ? "
            "ORDER BY key, task"
          : "SELECT key, task FROM acknowledgement_index WHERE (key, task) < (?, ?) AND key >= ? "
            "ORDER BY key DESC, task DESC");
  for (auto rows = statement.query(bound.key, bound.task, last_key); rows.next();) {
    if (!is_skipped(rows.integer(1))) return AcknowledgementEntry(rows.integer(0), rows.integer(1));
  }
  return std::nullopt;
}

}  // namespace waybill
