// A block of the failure index: the last failure messages of some tasks with consecutive ids.
#pragma once

#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "events/task/failure_message.hpp"
#include "projections/state_store/group_table.hpp"

namespace waybill {

/// Plain bytes without padding. It repeats fields of the task's row, so that a search reads no row.
struct FailureEntry {
  TaskId task = 0;
  FailureGroupId failure_group = 0;
  Timestamp updated_at = 0;
  GroupId group = 0;
  /// Where the message begins in its block's `text`.
  std::uint32_t message_offset = 0;
};
static_assert(sizeof(FailureEntry) == 32);

/// Ends each message. It is not valid UTF-8, so no match spans two messages.
inline constexpr char message_terminator = '\xff';

/// Returns the message at `offset` of a block's `text`.
std::string_view get_block_message(std::string_view text, std::size_t offset);
/// Removes from `entries` those whose message in `text` does not contain `search_text`.
void remove_unmatched_entries(std::vector<FailureEntry>& entries, std::string_view text,
                              std::string_view search_text);

/// Stores a repeated message once.
class FailureBlockBuilder {
 public:
  /// Call it in order of id. `message` is case-folded, and must outlive the builder.
  void add_entry(FailureEntry entry, std::string_view message);
  std::size_t get_byte_count() const { return entries.size() * sizeof(FailureEntry) + text.size(); }

  std::vector<FailureEntry> entries;
  std::string text;

 private:
  absl::flat_hash_map<std::string_view, std::uint32_t> offsets_;
};

/// Returns a Bloom filter of the substrings of up to 4 bytes of `text`, an eighth of its size. Trigrams would
/// not distinguish ids, since a block has nearly every sequence of three digits.
std::string make_block_signature(std::string_view text);

/// Tests signatures for one search text.
class SignatureProbe {
 public:
  explicit SignatureProbe(std::string_view search_text);
  /// False only if the signature's block does not contain the search text.
  bool may_match(std::string_view signature) const;

 private:
  std::vector<std::uint32_t> hashes_;
};

}  // namespace waybill
