#include "tools/server/audit/redaction_check.hpp"

#include <fmt/format.h>

#include "events/commit/position_set.hpp"
#include "events/commit/redaction.hpp"
#include "events/support/buffers.hpp"

namespace waybill::audit {

void RedactionCheck::add_commit(const CommitPtr& commit) {
  const std::size_t redacted_count = removed_.size() + erased_.size();
  commit->for_each_frame_or_gap([&](const Frame& frame) {
    if (frame.is_gap()) removed_.push_back(frame.extent);
    if (frame.is_erased()) erased_.push_back(frame.position);
    if (frame.kind != FrameKind::format_barrier) return;
    const schema::Hash* digest = get_root<schema::FormatBarrier>(frame.body).format_1_digest();
    if (!digest) return;
    if (to_sha256(*digest) != format_1_digest_) {
      throw CorruptionError(
          fmt::format("the journal was rewritten: the format 1 commits of shard {} differ from those that "
                      "commit {} has recorded",
                      commit->shard(), commit->number()));
    }
    unproven_commit_ = 0;
  });
  add_orders(*commit);
  if (commit->header().format() != 1) return;
  format_1_digest_ = extend_format_1_digest(format_1_digest_, commit);
  if (!commit->header().is_compacted()) return;
  if (redacted_count == removed_.size() + erased_.size()) {
    throw CorruptionError(fmt::format("commit {} of shard {} is corrupt: it does not match its hash",
                                      commit->number(), commit->shard()));
  }
  if (!unproven_commit_) unproven_commit_ = commit->number();
}

void RedactionCheck::add_orders(const Commit& commit) {
  commit.for_each_frame([&](const Frame& frame) {
    if (frame.kind != FrameKind::redaction) return;
    const auto redaction = unpack<schema::Redaction>(frame.body);
    if (redaction.is_for_archive) return;
    ordered_removals_.append_range(redaction.removed);
    ordered_erasures_.append_range(redaction.erased);
  });
}

void RedactionCheck::finish(ShardId shard) {
  const auto fail = [&](Position position, std::string_view change) {
    throw CorruptionError(
        fmt::format("the journal was rewritten: the frame at byte {} of commit {} of shard {} was {}",
                    get_byte_offset(position), get_commit_number(position), shard, change));
  };
  if (unproven_commit_) {
    throw CorruptionError(fmt::format(
        "the journal was rewritten: commit {} of shard {} was changed in format 1", unproven_commit_, shard));
  }
  const PositionSet removable(std::move(ordered_removals_));
  for (const PositionRange& range : removed_) {
    if (!removable.contains(range)) fail(range.begin(), "removed, but by no cleanup");
  }
  std::ranges::sort(ordered_erasures_);
  for (const Position position : erased_) {
    if (!std::ranges::binary_search(ordered_erasures_, position)) fail(position, "erased, but by no erasure");
  }
}

}  // namespace waybill::audit
