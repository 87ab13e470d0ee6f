#include "projections/state_store/label_runs.hpp"

#include <algorithm>
#include <ranges>

#include "events/support/hash.hpp"
#include "projections/state_store/array_encoding.hpp"

namespace waybill {
namespace {

/// Four blocks fill a page.
constexpr std::size_t block_entries_max = 124;

std::int64_t compute_block_checksum(const LabelRun& run, Bytes block) {
  return static_cast<std::int64_t>(fast_hash(block.bytes, run.id));
}

/// From the columns `checksum, entries`.
LabelEntries decode_label_block(const LabelRun& run, const Statement::Rows& row) {
  if (row.integer(0) != compute_block_checksum(run, {row.bytes(1)}))
    throw CorruptViewsError("a block of the table label_blocks is corrupt");
  return decode_array<LabelEntries>(row.bytes(1));
}

LabelEntries query_label_block(Statement& select, const LabelRun& run, LabelEntry key) {
  auto row = select.query(run.id, key.label, key.task);
  return row.next() ? decode_label_block(run, row) : LabelEntries{};
}

}  // namespace

std::vector<LabelRun> list_label_runs(ViewFile& file) {
  std::vector<LabelRun> runs;
  for (auto rows = file.prepare_cached("SELECT * FROM label_runs ORDER BY id").query(); rows.next();)
    runs.emplace_back(rows.integer(0), rows.integer(1), IdRange(rows.integer(2), rows.integer(3)));
  return runs;
}

LabelEntries read_block_at(ViewFile& file, const LabelRun& run, LabelEntry key) {
  return query_label_block(
      file.prepare_cached(
          "SELECT checksum, entries FROM label_blocks WHERE run = ? AND (label, task) <= (?, ?) "
          "ORDER BY label DESC, task DESC"),
      run, key);
}

LabelEntries read_block_after(ViewFile& file, const LabelRun& run, LabelEntry key) {
  return query_label_block(
      file.prepare_cached(
          "SELECT checksum, entries FROM label_blocks WHERE run = ? AND (label, task) > (?, ?) "
          "ORDER BY label, task"),
      run, key);
}

void for_each_block(ViewFile& file, const LabelRun& run, absl::FunctionRef<void(const LabelEntries&)> visit) {
  auto rows =
      file.prepare_cached("SELECT checksum, entries FROM label_blocks WHERE run = ? ORDER BY label, task")
          .query(run.id);
  while (rows.next()) visit(decode_label_block(run, rows));
}

void write_blocks(ViewFile& file, const LabelRun& run, std::span<const LabelEntry> entries) {
  Statement& insert = file.prepare_cached("INSERT INTO label_blocks VALUES (?, ?, ?, ?, ?)");
  for (const std::span block : entries | std::views::chunk(block_entries_max)) {
    const Bytes bytes = encode_array(block);
    insert.run(run.id, block.front().label, block.front().task, compute_block_checksum(run, bytes), bytes);
  }
}

void check_label_runs(ViewFile& file) {
  // Sums of hashes compare the two sets without sorting them.
  std::uint64_t difference = 0;
  for (auto rows = file.prepare_cached("SELECT id, labels FROM tasks").query(); rows.next();) {
    for (const LabelHash label : decode_labels(rows.bytes(1)))
      difference += fast_hash(as_bytes(LabelEntry(label, rows.integer(0))), 0);
  }
  bool is_consistent = true;
  for (const LabelRun& run : list_label_runs(file)) {
    LabelEntry previous{INT64_MIN, 0};
    for_each_block(file, run, [&](const LabelEntries& block) {
      for (const LabelEntry& entry : block) {
        difference -= fast_hash(as_bytes(entry), 0);
        is_consistent &= std::exchange(previous, entry) < entry && entry.task >= run.tasks.first &&
                         entry.task < run.tasks.end;
      }
    });
  }
  if (difference || !is_consistent)
    throw CorruptViewsError("the table label_blocks differs from the labels in the table tasks");
}

}  // namespace waybill
