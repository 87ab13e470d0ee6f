#include "tools/server/export/proof.hpp"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include "events/commit/redaction.hpp"
#include "events/support/buffers.hpp"

namespace waybill::bundle {
namespace {

constexpr std::size_t cached_commits_max = 128;
/// The slots of a format 1 commit, and the hashes of small frames, make a copy larger than its original.
constexpr std::size_t record_bytes_max = 4 * commit_bytes_max;

/// `bytes` has the size of a Value.
template <class Value>
Value copy_value(std::string_view bytes) {
  Value value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace

Proof::Proof(std::unique_ptr<std::istream> input, HeadVisitor visit_head)
    : input_(std::move(input)), commits_(cached_commits_max) {
  read_records(visit_head);
  if (needs_barrier_) throw CorruptionError("no format barrier matches its format 1 commits");
  check_tasks();
}

void Proof::read_records(HeadVisitor visit_head) {
  const std::int64_t file_size = input_->seekg(0, std::ios::end).tellg();
  input_->seekg(0);
  std::int64_t offset = 0;
  Sha256Stream checksum;
  const auto read_hashed_bytes = [&](std::size_t size) {
    std::string bytes = read_bytes(size);
    checksum.add(bytes);
    offset += size;
    return bytes;
  };

  const auto header = copy_value<ProofHeader>(read_hashed_bytes(sizeof(ProofHeader)));
  if (header.magic != proof_magic) throw CorruptionError("it is not a proof");
  if (header.format != bundle_format) {
    throw CorruptionError(
        fmt::format("it has format {}, and this waybill reads only {}", header.format, bundle_format));
  }
  format_1_digest_ = header.format_1_digest;

  do {
    const auto size = copy_value<std::uint32_t>(read_hashed_bytes(sizeof(std::uint32_t)));
    if (size > record_bytes_max) throw CorruptionError(fmt::format("a record has {} bytes", size));
    std::string record = read_hashed_bytes(size);
    if (frames_ && size == sizeof(Sha256)) {
      head_ = {head_.number + 1, chain_hash(head_.hash, copy_value<Sha256>(record))};
      has_format_2_commit_ = true;
    } else if (frames_ && size == sizeof(Format1Record)) {
      add_format_1_commit(copy_value<Format1Record>(record));
    } else {
      add_commit(archive::open_partial_commit(std::move(record)), {std::uint64_t(offset - size), size});
    }
    visit_head(shard_, head_);
  } while (offset + std::int64_t{sizeof checksum_} < file_size);

  checksum_ = checksum.finish();
  if (read_bytes(sizeof checksum_) != as_bytes(checksum_))
    throw CorruptionError("it does not match its checksum");
}

void Proof::add_commit(const CommitPtr& commit, RecordLocation location) {
  if (!frames_) {
    shard_ = commit->shard();
    head_ = commit->base();
    frames_.emplace(shard_, std::bind_front(&Proof::load_commit, this));
  }
  if (commit->shard() != shard_ || !commit->follows(head_) ||
      !records_.emplace(commit->number(), location).second)
    throw CorruptionError(fmt::format("commit {} does not follow commit {}", commit->number(), head_.number));
  frames_->add_commit(*commit);
  if (commit->header().format() == 1)
    return add_format_1_commit({commit->head().hash, commit->compute_digest()});

  head_ = commit->head();
  has_format_2_commit_ = true;
  commit->for_each_frame([&](const Frame& frame) {
    if (frame.kind != FrameKind::format_barrier) return;
    const schema::Hash* digest = get_root<schema::FormatBarrier>(frame.body).format_1_digest();
    if (digest && to_sha256(*digest) == format_1_digest_) needs_barrier_ = false;
  });
}

void Proof::add_format_1_commit(const Format1Record& record) {
  // A format 1 record states its own hash, so it would disconnect the earlier commits from the head.
  if (has_format_2_commit_) throw CorruptionError("a format 1 commit follows a format 2 commit");
  head_ = {head_.number + 1, record.hash};
  format_1_digest_ = extend_format_1_digest(format_1_digest_, record.hash, record.digest);
  needs_barrier_ = true;
}

void Proof::check_tasks() {
  tasks_ = frames_->fold_tasks();
  if (tasks_.empty()) throw CorruptionError("it has no task");
  absl::flat_hash_set<Position> erased;
  for (const Position position : frames_->list_positions(FrameKind::redaction)) {
    const auto redaction = unpack<schema::Redaction>(frames_->read_frame(shard_, position).body);
    erased.insert(redaction.erased.begin(), redaction.erased.end());
  }
  for (const auto& [id, task] : tasks_)
    frames_->check_task_data(task, [&](Position position) { return erased.contains(position); });
}

CommitPtr Proof::load_commit(CommitNumber number) {
  return commits_.get_or_load(number, [&] {
    const RecordLocation& record = records_.at(number);
    input_->seekg(record.offset);
    return Commit::open_unverified(read_bytes(record.size));
  });
}

std::string Proof::read_bytes(std::size_t size) {
  std::string bytes(size, 0);
  if (!input_->read(bytes.data(), size)) throw CorruptionError("it is truncated");
  return bytes;
}

}  // namespace waybill::bundle
