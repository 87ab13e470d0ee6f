#include "events/commit/commit.hpp"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>

#include "events/commit/erasable_bytes.hpp"
#include "events/commit/frame_hash.hpp"
#include "events/support/random.hpp"

namespace waybill {
namespace {

using schema::CommitHeader;

constexpr std::size_t salt_bytes = 16;
/// Salts are generated this many at a time, since each call to the generator has a fixed cost.
constexpr std::size_t salts_per_batch = 256;

bool is_all_zeros(std::string_view bytes) { return bytes.find_first_not_of('\0') == std::string_view::npos; }

}  // namespace

Sha256 chain_hash(const Sha256& previous, const Sha256& digest) {
  return sha256(as_bytes(std::array{previous, digest}));
}

CommitPtr Commit::open_unverified(std::string bytes) {
  if (bytes.size() < sizeof(CommitHeader))
    throw CorruptionError(fmt::format("a commit is truncated at {} bytes", bytes.size()));
  CommitPtr commit(new Commit(std::move(bytes)));
  if (commit->header().format() > commit_format) {
    throw CorruptionError(
        fmt::format("commit {} of shard {} has format {}, and this waybill reads up to {}; upgrade it",
                    commit->number(), commit->shard(), commit->header().format(), commit_format));
  }
  for (auto remaining = commit->bytes().substr(sizeof(CommitHeader)); !remaining.empty();) {
    if (!has_complete_frame(remaining)) commit->throw_corruption("a frame runs past its end");
    remaining.remove_prefix(get_required_frame_size(remaining));
  }
  return commit;
}

CommitPtr Commit::open(std::string bytes) {
  CommitPtr commit = open_unverified(std::move(bytes));
  const CommitHeader& header = commit->header();
  const Sha256 stored_hash = to_sha256(header.hash());
  if (header.format() == 1 && !header.is_compacted()) {
    if (stored_hash != sha256(commit->bytes().substr(sizeof(Sha256))))
      commit->throw_corruption("it does not match its hash");
    commit->for_each_frame_or_gap([&](const Frame& frame) {
      if (frame.kind > FrameKind::trim || frame.slot != SlotContent::none)
        commit->throw_corruption("it has a frame that format 1 does not define");
    });
    return commit;
  }
  commit->check_frames();
  if (header.format() != 1 &&
      stored_hash != chain_hash(to_sha256(header.previous()), commit->compute_digest()))
    commit->throw_corruption("it does not match its hash");
  return commit;
}

void Commit::check_frames() const {
  bool has_gap = false;
  for_each_frame_or_gap([&](const Frame& frame) {
    const std::string_view frame_bytes = get_frame_bytes(frame);
    parse_checked_frame(frame_bytes, shard(), frame.position);
    if (frame.kind > FrameKind::MAX || frame.slot > SlotContent::MAX)
      throw_corruption(fmt::format("it has a frame of the unknown kind {}", static_cast<int>(frame.kind)));
    has_gap |= frame.is_gap();
    const bool is_whole_commit = sizeof(CommitHeader) + frame_bytes.size() == bytes_.size();
    const bool is_valid =
        frame.kind == FrameKind::root  ? is_whole_commit && frame.body.size() == sizeof(Sha256)
        : frame.kind == FrameKind::gap ? !frame.body.empty() && frame.body.size() % sizeof(Sha256) == 0
        : frame.is_erased() ? frame.kind != FrameKind::payload || is_all_zeros(frame.body)
                            : frame.slot == SlotContent::none || is_well_formed(frame.kind, frame.body);
    if (!is_valid || frame.extent.end() <= frame.position ||
        get_commit_number(frame.extent.end()) != number())
      throw_corruption(fmt::format("the frame at byte {} is malformed", get_byte_offset(frame.position)));
  });
  if (header().format() != 1 && bytes_[is_compacted_offset] != char{has_gap})
    throw_corruption("its header does not match its frames");
}

void Commit::throw_corruption(std::string_view cause) const {
  throw CorruptionError(fmt::format("commit {} of shard {} is corrupt: {}", number(), shard(), cause));
}

Sha256 Commit::compute_root() const {
  Sha256Stream root;
  std::optional<Sha256> stored_root;
  for_each_frame_or_gap([&](const Frame& frame) {
    if (frame.kind == FrameKind::root) {
      std::memcpy(stored_root.emplace().data(), frame.body.data(), sizeof(Sha256));
    } else if (frame.kind == FrameKind::gap) {
      root.add(frame.body);
    } else {
      root.add(as_bytes(compute_frame_hash(frame)));
    }
  });
  return stored_root.value_or(root.finish());
}

Sha256 Commit::compute_digest() const {
  std::string fields(as_bytes(header()).substr(2 * sizeof(Sha256)));
  fields[is_compacted_offset - 2 * sizeof(Sha256)] = 0;
  const Position end = for_each_frame_or_gap([](const Frame&) {});
  return sha256(fields.append(as_bytes(end)).append(as_bytes(compute_root())));
}

ShardHead Commit::head() const { return {number(), to_sha256(header().hash()), header().last_task()}; }

ShardHead Commit::base() const {
  return {number() - 1, to_sha256(header().previous()), header().last_task()};
}

bool Commit::follows(const ShardHead& head) const {
  return number() == head.number + 1 && to_sha256(header().previous()) == head.hash;
}

void Commit::require_follows(const ShardHead& head) const {
  if (follows(head)) return;
  throw CorruptionError(fmt::format("commit {} of shard {} does not follow commit {} in the hash chain",
                                    number(), shard(), head.number));
}

CommitBuilder::CommitBuilder(ShardId shard, ShardId shard_count, std::uint64_t writer, const ShardHead& head)
    : shard_(shard),
      shard_count_(shard_count),
      writer_(writer),
      head_(head),
      bytes_(sizeof(CommitHeader), 0) {}

Position CommitBuilder::add(FrameKind kind, std::string_view body, Position previous) {
  const std::size_t offset = bytes_.size();
  const bool is_erasable = !list_erasable_ranges(kind, body).empty();
  const schema::FrameHeader header(0, body.size(), previous, kind,
                                   is_erasable ? SlotContent::salt : SlotContent::none, false);
  if (offset + get_frame_size(header) > commit_bytes_max)
    throw std::length_error("a commit exceeds its size limit");
  append_frame(bytes_, header, body, is_erasable ? generate_salt() : "");
  return make_position(number(), offset);
}

std::string_view CommitBuilder::generate_salt() {
  if (used_random_bytes_ == random_bytes_.size()) {
    random_bytes_ = generate_random_bytes(salts_per_batch * salt_bytes);
    used_random_bytes_ = 0;
  }
  return std::string_view(random_bytes_)
      .substr(std::exchange(used_random_bytes_, used_random_bytes_ + salt_bytes), salt_bytes);
}

CommitPtr CommitBuilder::seal(Timestamp now, TaskId last_task) {
  const CommitHeader header({}, to_stored_hash(head_.hash), commit_format, shard_, shard_count_, false,
                            number(), now, writer_, last_task);
  std::memcpy(bytes_.data(), &header, sizeof header);
  // A copy has no spare capacity, and leaves this buffer grown for the next commit.
  const std::shared_ptr<Commit> commit(new Commit(bytes_));
  std::ranges::copy(as_bytes(chain_hash(head_.hash, commit->compute_digest())), commit->bytes_.begin());
  bytes_.resize(sizeof header);
  head_ = commit->head();
  return commit;
}

}  // namespace waybill
