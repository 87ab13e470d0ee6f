#include "events/journal/sqlite/redaction_applier.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <sqlite3.h>

#include "events/commit/frame_hash.hpp"
#include "events/commit/redaction.hpp"
#include "events/journal/sqlite/block_codec.hpp"
#include "events/journal/sqlite/commit_row.hpp"
#include "events/journal/sqlite/journal_file.hpp"
#include "events/journal/sqlite/journal_reader.hpp"
#include "events/journal/sqlite/page_scrubber.hpp"
#include "events/support/buffers.hpp"

namespace waybill {
namespace {

/// Bounds one transaction, which delays new commits.
constexpr std::size_t redaction_batch_bytes_max = 4 << 20;
constexpr int redactions_per_job_max = 64;
constexpr std::chrono::milliseconds truncation_retry_delay{250};

/// A stored commit, opened for writing in place.
class CommitBlob {
 public:
  CommitBlob(Database& database, ShardId shard, CommitNumber number) : database_(database) {
    check_result(sqlite3_blob_open(database.handle(), "main", "commits", "bytes",
                                   get_commit_row_id(shard, number),
                                   /*flags=*/1, &blob_));
  }
  CommitBlob(const CommitBlob&) = delete;
  ~CommitBlob() { sqlite3_blob_close(blob_); }

  std::size_t get_size() const { return sqlite3_blob_bytes(blob_); }

  /// Stops at the end of the row.
  std::string read(std::size_t offset, std::size_t size) {
    offset = std::min(offset, get_size());
    std::string bytes(std::min(size, get_size() - offset), 0);
    check_result(
        sqlite3_blob_read(blob_, bytes.data(), static_cast<int>(bytes.size()), static_cast<int>(offset)));
    return bytes;
  }

  void write(std::size_t offset, std::string_view bytes) {
    check_result(
        sqlite3_blob_write(blob_, bytes.data(), static_cast<int>(bytes.size()), static_cast<int>(offset)));
  }

 private:
  void check_result(int result) const { database_.check_result(result, "erasing a frame"); }

  Database& database_;
  sqlite3_blob* blob_ = nullptr;
};

/// Writes only the pages of the erased frames. Returns the number of bytes that it has processed.
std::size_t erase_in_raw_row(CommitBlob& blob, ShardId shard, std::span<const Position> positions) {
  std::size_t byte_count = 0;
  for (const Position position : positions) {
    const std::size_t offset = get_byte_offset(position);
    std::string frame =
        blob.read(offset, get_required_frame_size(blob.read(offset, sizeof(schema::FrameHeader))));
    parse_checked_frame(frame, shard, position);
    if (erase_frame(frame)) blob.write(offset, frame);
    byte_count += std::max<std::size_t>(frame.size(), journal_page_bytes);
  }
  return byte_count;
}

/// The same for the blocks of the erased frames, whose `positions` are sorted. Returns nullopt if a block
/// outgrows its space, because the digests are longer than the erased bytes.
std::optional<std::size_t> erase_in_encoded_row(CommitBlob& blob, const schema::CommitHeader& header,
                                                std::span<const Position> positions) {
  std::string row_bytes;
  const auto read_row = [&](std::size_t offset, std::size_t size) {
    return std::string_view(row_bytes = blob.read(offset, size));
  };
  const BlockTable table(header, blob.get_size(), read_row);
  std::size_t byte_count = 0;
  while (!positions.empty()) {
    const Block block = table.find_blocks(get_byte_offset(positions.front())).front();
    std::string frames;
    table.decode_blocks({&block, 1}, read_row, frames);
    bool is_changed = false;
    for (std::size_t offset = 0; offset < frames.size();) {
      const Position position = make_position(header.number(), block.commit_offset + offset);
      // `encode_block` parses every frame, so the kept ones are checked too.
      const Frame frame =
          parse_checked_frame(std::string_view(frames).substr(offset), header.shard(), position);
      const std::size_t size = get_frame_bytes(frame).size();
      for (; !positions.empty() && positions.front() == position; positions = positions.subspan(1))
        is_changed |= erase_frame(std::span(frames).subspan(offset, size));
      offset += size;
    }
    if (!positions.empty() && get_byte_offset(positions.front()) < block.commit_offset + block.frames_size) {
      throw CorruptionError(fmt::format("commit {} of shard {} has no frame at byte {}", header.number(),
                                        header.shard(), get_byte_offset(positions.front())));
    }
    byte_count += std::max<std::size_t>(frames.size(), journal_page_bytes);
    if (!is_changed) continue;
    std::string encoded;
    encode_block(frames, block.commit_offset, encoded);
    if (encoded.size() > block.encoded_size) return std::nullopt;
    encoded.resize(block.encoded_size);
    blob.write(block.row_offset, encoded);
  }
  return byte_count;
}

}  // namespace

RedactionApplier::RedactionApplier(Database& database, WriteAheadLog& wal,
                                   const std::filesystem::path& data_directory)
    : database_(database), wal_(wal), reader_(open_journal_reader(data_directory)) {}

std::optional<std::chrono::milliseconds> RedactionApplier::apply_next_batch(
    const RedactionLimits& limits, const std::function<void()>& before_checkpoint) {
  if (job_) {
    advance_job(*job_, before_checkpoint);
    if (!job_->commits.empty()) return std::chrono::milliseconds{};
    applied_[job_->shard] = job_->last_redaction;
    has_old_pages_ = true;
    job_.reset();
  }
  if (has_old_pages_ && std::chrono::steady_clock::now() >= next_truncation_at_ &&
      !complete_applied_redactions())
    next_truncation_at_ = std::chrono::steady_clock::now() + truncation_retry_delay;
  for (const auto& [shard, limit] : limits) {
    if ((job_ = load_job(shard, limit))) return std::chrono::milliseconds{};
  }
  return has_old_pages_ ? std::optional(truncation_retry_delay) : std::nullopt;
}

void RedactionApplier::forget_shard(ShardId shard) {
  if (job_ && job_->shard == shard) job_.reset();
  applied_.erase(shard);
  failed_.erase(shard);
  reader_->clear_cache();
}

std::optional<RedactionApplier::Job> RedactionApplier::load_job(ShardId shard, CommitNumber limit) {
  Job job{shard};
  Statement select = database_.prepare(
      "SELECT position FROM redactions WHERE shard = ? AND position > ? AND position < ? ORDER BY position "
      "LIMIT ?");
  for (auto rows = select.query(shard, applied_[shard], make_position(limit + 1, 0), redactions_per_job_max);
       rows.next();) {
    job.last_redaction = rows.integer(0);
    try {
      add_redaction(job, job.last_redaction);
    } catch (const CorruptionError& error) {
      report_corruption(shard, job.last_redaction, error);
    }
  }
  reader_->end_read_transaction();
  return job.last_redaction ? std::optional(std::move(job)) : std::nullopt;
}

void RedactionApplier::add_redaction(Job& job, Position position) {
  while (position) {
    const Frame frame = reader_->read_frame(job.shard, position);
    const auto redaction = unpack<schema::Redaction>(frame.body);
    for (const Position erased : redaction.erased)
      job.commits[get_commit_number(erased)].erased.push_back(erased);
    for (const PositionRange& removed : redaction.removed)
      job.commits[get_commit_number(removed.begin())].removed.push_back(removed);
    position = frame.previous;
  }
}

void RedactionApplier::advance_job(Job& job, const std::function<void()>& before_checkpoint) {
  Transaction transaction(database_);
  auto next = job.commits.begin();
  for (std::size_t byte_count = 0; next != job.commits.end() && byte_count < redaction_batch_bytes_max;
       ++next) {
    try {
      byte_count += apply_changes(job.shard, next->first, next->second);
    } catch (const CorruptionError& error) {
      report_corruption(job.shard, applied_[job.shard] + 1, error);
    }
  }
  database_.execute("PRAGMA incremental_vacuum");
  wal_.schedule_checkpoint();
  before_checkpoint();
  transaction.commit();
  job.commits.erase(job.commits.begin(), next);
  wal_.maintain();
}

std::size_t RedactionApplier::apply_changes(ShardId shard, CommitNumber number, CommitChanges& changes) {
  std::ranges::sort(changes.erased);
  if (changes.removed.empty()) {
    CommitBlob blob(database_, shard, number);
    std::string header = blob.read(0, sizeof(schema::CommitHeader));
    header.resize(sizeof(schema::CommitHeader));
    if (const auto& fields = *reinterpret_cast<const schema::CommitHeader*>(header.data());
        fields.format() != 1 && !fields.is_compacted()) {
      if (!is_encoded_row(fields)) return erase_in_raw_row(blob, shard, changes.erased);
      if (const auto byte_count = erase_in_encoded_row(blob, fields, changes.erased)) return *byte_count;
    }
  }
  return rewrite_commit(shard, number, changes);
}

std::size_t RedactionApplier::rewrite_commit(ShardId shard, CommitNumber number,
                                             const CommitChanges& changes) {
  const CommitPtr commit = reader_->read_commit(shard, number);
  const PositionSet removed(changes.removed);
  bool is_changed = false;
  const CommitPtr redacted = redact_commit(commit, [&](const Frame& frame) {
    const bool is_erased =
        frame.slot == SlotContent::salt && std::ranges::binary_search(changes.erased, frame.position);
    const FrameAction action = removed.contains(frame.extent) ? FrameAction::remove
                               : is_erased                    ? FrameAction::erase
                                                              : FrameAction::keep;
    is_changed |= action != FrameAction::keep;
    return action;
  });
  if (is_changed) {
    // Unlike an UPDATE, a DELETE merges the leaf pages that become sparse.
    database_.prepare("DELETE FROM commits WHERE id = ?").run(get_commit_row_id(shard, number));
    std::string buffer;
    database_.prepare("INSERT INTO commits VALUES (?, ?)")
        .run(get_commit_row_id(shard, number), Bytes{encode_row(*redacted, buffer)});
  }
  // A small commit costs more in statements than in bytes.
  return std::max<std::size_t>(commit->bytes().size(), journal_page_bytes / 4);
}

void RedactionApplier::report_corruption(ShardId shard, Position redaction, const CorruptionError& error) {
  spdlog::error("cannot complete an erasure or a cleanup: {}", error.what());
  failed_.try_emplace(shard, redaction);
}

bool RedactionApplier::complete_applied_redactions() {
  if (!wal_.truncate()) return false;
  // Cached pages still have the unused space that the checkpoint has zeroed in the file.
  database_.execute("PRAGMA shrink_memory");
  Transaction transaction(database_);
  for (const auto& [shard, last] : applied_) {
    database_.prepare("DELETE FROM redactions WHERE shard = ? AND position <= ?")
        .run(shard, failed_.contains(shard) ? failed_.at(shard) - 1 : last);
  }
  transaction.commit();
  has_old_pages_ = false;
  return true;
}

}  // namespace waybill
