#include "events/commit/redaction.hpp"

#include <ranges>
#include <vector>

#include <fmt/format.h>

#include "events/commit/erasable_bytes.hpp"
#include "events/commit/frame_hash.hpp"
#include "events/support/buffers.hpp"

namespace waybill {
namespace {

/// Writes a copy of a commit from its frames, and from the hashes of those that it omits.
class CommitCopier {
 public:
  explicit CommitCopier(const Commit& source)
      : source_(source), bytes_(as_bytes(source.header())), is_compacted_(source.header().format() == 1) {}

  /// Returns the frame's bytes in the copy.
  std::span<char> add_frame(const Frame& frame) {
    close_gap(frame.position);
    const std::size_t offset = bytes_.size();
    return std::span(bytes_.append(get_frame_bytes(frame))).subspan(offset);
  }

  void add_hashes(std::string_view hashes) { gap_hashes_.append(hashes); }

  CommitPtr finish() {
    const Position end = source_.for_each_frame_or_gap([](const Frame&) {});
    if (bytes_.size() == sizeof(schema::CommitHeader) && !gap_hashes_.empty()) {
      append_gap(FrameKind::root, as_bytes(sha256(gap_hashes_)), end);
    } else {
      close_gap(end);
    }
    return Commit::open_unverified(set_compacted(std::move(bytes_), is_compacted_));
  }

  static std::string set_compacted(std::string bytes, bool is_compacted) {
    bytes.replace(is_compacted_offset, 1, 1, char{is_compacted});
    return bytes;
  }

 private:
  void close_gap(Position end) {
    if (!gap_hashes_.empty()) append_gap(FrameKind::gap, std::exchange(gap_hashes_, {}), end);
  }

  void append_gap(FrameKind kind, std::string_view body, Position end) {
    append_frame(bytes_, schema::FrameHeader(0, body.size(), end, kind, SlotContent::none, false), body);
    is_compacted_ = true;
  }

  const Commit& source_;
  std::string bytes_;
  std::string gap_hashes_;
  bool is_compacted_;
};

bool has_only_root(const Commit& commit) {
  const std::string_view frames = commit.bytes().substr(sizeof(schema::CommitHeader));
  return !frames.empty() && parse_frame(frames, 0).kind == FrameKind::root;
}

/// One entry for each frame that the commit was sealed with. A removed frame is a gap with one hash.
std::vector<Frame> list_sealed_frames(const Commit& commit) {
  std::vector<Frame> frames;
  commit.for_each_frame_or_gap([&](Frame frame) {
    if (!frame.is_gap()) return frames.push_back(frame);
    for (std::string_view hashes = frame.body; !hashes.empty(); hashes.remove_prefix(sizeof(Sha256))) {
      frame.body = hashes.substr(0, sizeof(Sha256));
      frames.push_back(frame);
    }
  });
  return frames;
}

}  // namespace

bool is_journal_redaction(const Frame& frame) {
  if (frame.kind != FrameKind::redaction) return false;
  const auto& redaction = get_root<schema::Redaction>(frame.body);
  return !redaction.is_partial() && !redaction.is_for_archive();
}

CommitPtr redact_commit(const CommitPtr& commit, absl::FunctionRef<FrameAction(const Frame&)> choose_action) {
  if (has_only_root(*commit)) return commit;
  const CommitPtr source = add_slots(commit);
  CommitCopier copy(*source);
  source->for_each_frame_or_gap([&](const Frame& frame) {
    if (frame.is_gap()) return copy.add_hashes(frame.body);
    const FrameAction action = choose_action(frame);
    if (action == FrameAction::remove) return copy.add_hashes(as_bytes(compute_frame_hash(frame)));
    const std::span<char> bytes = copy.add_frame(frame);
    if (action == FrameAction::erase) erase_frame(bytes);
  });
  return copy.finish();
}

CommitPtr merge_commits(const CommitPtr& left, const CommitPtr& right) {
  const std::array sources{add_slots(left), add_slots(right)};
  // A format 1 copy does not prove its own hash, so the digests are compared too.
  if (left->head().hash != right->head().hash ||
      sources[0]->compute_digest() != sources[1]->compute_digest()) {
    throw CorruptionError(
        fmt::format("two copies of commit {} of shard {} differ", left->number(), left->shard()));
  }
  if (has_only_root(*left)) return right;
  if (has_only_root(*right)) return left;
  CommitCopier copy(*sources[0]);
  for (const auto& [first, second] :
       std::views::zip(list_sealed_frames(*sources[0]), list_sealed_frames(*sources[1]))) {
    const Frame& fuller = first.is_gap() || (first.is_erased() && !second.is_gap()) ? second : first;
    if (fuller.is_gap()) {
      copy.add_hashes(fuller.body);
    } else {
      copy.add_frame(fuller);
    }
  }
  return copy.finish();
}

CommitPtr add_slots(const CommitPtr& commit) {
  if (commit->header().format() != 1 || commit->header().is_compacted()) return commit;
  // Unlike the commit's own hash, this one is stored nowhere, so the salts are lost with the erased bytes.
  const Sha256 seed = sha256(commit->bytes());
  std::string bytes(as_bytes(commit->header()));
  commit->for_each_frame([&](const Frame& frame) {
    if (!is_well_formed(frame.kind, frame.body) || list_erasable_ranges(frame.kind, frame.body).empty()) {
      bytes.append(get_frame_bytes(frame));
      return;
    }
    const Sha256 salt = sha256(std::string(as_bytes(seed)).append(as_bytes(frame.position)));
    append_frame(
        bytes, schema::FrameHeader(0, frame.body.size(), frame.previous, frame.kind, SlotContent::salt, true),
        frame.body, as_bytes(salt));
  });
  return Commit::open_unverified(CommitCopier::set_compacted(std::move(bytes), true));
}

Sha256 extend_format_1_digest(const Sha256& digest, const CommitPtr& commit) {
  return extend_format_1_digest(digest, commit->head().hash, add_slots(commit)->compute_digest());
}

Sha256 extend_format_1_digest(const Sha256& digest, const Sha256& commit_hash, const Sha256& commit_digest) {
  return sha256(as_bytes(std::array{digest, commit_hash, commit_digest}));
}

}  // namespace waybill
