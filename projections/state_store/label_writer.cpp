#include "projections/state_store/label_writer.hpp"

#include <algorithm>
#include <ranges>

namespace waybill {
namespace {

/// Bounds the time and the memory of a merge.
constexpr std::int64_t run_entries_max = 1 << 20;

LabelEntries subtract_entries(std::span<const LabelEntry> entries, std::span<const LabelEntry> removed) {
  LabelEntries remaining;
  std::ranges::set_difference(entries, removed, std::back_inserter(remaining));
  return remaining;
}

}  // namespace

void LabelWriter::write() {
  LabelEntries added = std::exchange(added_, {}), removed = std::exchange(removed_, {});
  std::ranges::sort(added);
  if (!removed.empty()) {
    std::ranges::sort(removed);
    added = subtract_entries(added, removed);
    for (const LabelRun& run : list_label_runs(file_)) {
      const auto is_in_run = [&](const LabelEntry& entry) {
        return entry.task >= run.tasks.first && entry.task < run.tasks.end;
      };
      remove_from_run(run, removed | std::views::filter(is_in_run) | std::ranges::to<LabelEntries>());
    }
  }
  if (!added.empty()) append_run(std::move(added));
}

void LabelWriter::remove_from_run(const LabelRun& run, std::span<const LabelEntry> removed) {
  std::int64_t entry_count = run.entry_count;
  while (!removed.empty()) {
    const LabelEntries block = read_block_at(file_, run, removed.front());
    // The entry is in another run if the ranges of two runs overlap.
    if (!std::ranges::binary_search(block, removed.front())) {
      removed = removed.subspan(1);
      continue;
    }
    const LabelEntries remaining = subtract_entries(block, removed);
    file_.prepare_cached("DELETE FROM label_blocks WHERE run = ? AND label = ? AND task = ?")
        .run(run.id, block.front().label, block.front().task);
    write_blocks(file_, run, remaining);
    entry_count -= std::ssize(block) - std::ssize(remaining);
    removed = {std::ranges::upper_bound(removed, block.back()), removed.end()};
  }
  if (!entry_count) return delete_run(run);
  if (entry_count != run.entry_count)
    file_.prepare_cached("UPDATE label_runs SET entry_count = ? WHERE id = ?").run(entry_count, run.id);
}

/// Absorbs the newest runs that are at most twice its size, so an entry is rewritten O(log n) times.
void LabelWriter::append_run(LabelEntries entries) {
  for (const LabelRun& run : list_label_runs(file_) | std::views::reverse) {
    const std::int64_t newer_count = std::ssize(entries);
    if (run.entry_count > 2 * newer_count || run.entry_count + newer_count > run_entries_max) break;
    entries.reserve(newer_count + run.entry_count);
    for_each_block(file_, run, [&](const LabelEntries& block) { entries.append_range(block); });
    std::ranges::inplace_merge(entries, entries.begin() + newer_count);
    delete_run(run);
  }
  const auto [first, last] = std::ranges::minmax(entries | std::views::transform(&LabelEntry::task));
  LabelRun run{.entry_count = std::ssize(entries), .tasks = {first, last + 1}};
  file_.prepare_cached("INSERT INTO label_runs VALUES (NULL, ?, ?, ?)").run(run.entry_count, first, last + 1);
  run.id = list_label_runs(file_).back().id;
  write_blocks(file_, run, entries);
}

void LabelWriter::delete_run(const LabelRun& run) {
  file_.prepare_cached("DELETE FROM label_blocks WHERE run = ?").run(run.id);
  file_.prepare_cached("DELETE FROM label_runs WHERE id = ?").run(run.id);
}

}  // namespace waybill
