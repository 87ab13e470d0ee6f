#include "events/journal/sqlite/journal_reader.hpp"

#include <array>

#include <fmt/format.h>
#include <sqlite3.h>

#include "events/journal/sqlite/commit_row.hpp"

namespace waybill {
namespace {

/// Most frames fit in the minimum. During sequential reads, as of a backlog, the size doubles up to the
/// maximum. That saves read transactions, each of which starts with an empty page cache.
constexpr std::size_t read_bytes_min = 512, read_bytes_max = 64 << 10;

/// Converts the error, because callers attribute a corrupt-database DatabaseError to the views.
bool step_journal_query(Statement::Rows& rows) try {
  return rows.next();
} catch (const DatabaseError& error) {
  if (!error.is_corruption()) throw;
  throw CorruptionError(fmt::format("the journal is corrupt: {}", error.what()));
}

class SqliteJournalReader final : public JournalReader {
 public:
  SqliteJournalReader(const std::filesystem::path& data_directory, CommitRestorer restore_commit)
      : restore_commit_(std::move(restore_commit)),
        database_(open_journal_file(data_directory, Database::Mode::read_only)),
        select_last_row_(database_.prepare(
            "SELECT max(?1, coalesce((SELECT max(id) FROM commits WHERE id BETWEEN ?1 AND ?2), 0), "
            "coalesce((SELECT id FROM heads WHERE shard = ?3), 0))")),
        select_first_commit_(database_.prepare("SELECT first FROM trims WHERE shard = ?")),
        select_relocation_(
            database_.prepare("SELECT carrier FROM carried WHERE shard = ? AND position = ?")) {}

  ~SqliteJournalReader() override { end_read_transaction(); }

  Frame read_frame(ShardId shard, Position position) override {
    if (const auto bytes = find_buffered_frame(shard, position); !bytes.empty())
      return parse_checked_frame(bytes, shard, position);
    if (is_in_compacted_commit(shard, position)) return read_compacted_frame(shard, position);
    const CommitNumber number = get_commit_number(position);
    if (number >= cached_first_commits_.at(shard) && seek_commit(shard, number)) {
      if (!read_blob_header().is_compacted()) return read_frame_from_blob(shard, position);
      load_compacted_commit();
      return read_compacted_frame(shard, position);
    }
    if (number >= read_first_commit_number(shard)) throw make_missing_commit_error(shard, number);
    const Position relocated_position = resolve_position(shard, position);
    if (relocated_position == position) throw RedactedFrameError(shard, position);
    return read_relocated_frame(shard, position, relocated_position);
  }

  Frame read_frame_header(ShardId shard, Position position) override {
    if (!find_buffered_frame(shard, position).empty() || is_in_compacted_commit(shard, position) ||
        !seek_commit(shard, get_commit_number(position)) || read_blob_header().is_compacted() ||
        is_encoded_row(read_blob_header()) ||
        get_byte_offset(position) + sizeof(schema::FrameHeader) > get_blob_size())
      return read_frame(shard, position);
    std::string header(sizeof(schema::FrameHeader), 0);
    read_blob(header.data(), header.size(), get_byte_offset(position));
    Frame frame = parse_frame(header, position);
    frame.body = {};
    return frame;
  }

  void clear_cache() override {
    end_read_transaction();
    buffer_position_ = 0;
    compacted_commit_.reset();
  }

  ShardHead read_base(ShardId shard) override {
    end_read_transaction();
    const CommitNumber first = read_first_commit_number(shard);
    if (first == 1) return {};
    const CommitPtr oldest = read_commit(shard, first);
    if (!oldest) throw make_missing_commit_error(shard, first);
    return oldest->base();
  }

  void for_each_relocated_frame(ShardId shard, CommitNumber base,
                                const std::function<void(const Frame&)>& visit) override {
    Statement select = database_.prepare(
        "SELECT position, carrier FROM carried WHERE shard = ?1 AND position < ?2 AND +carrier >= ?2 "
        "ORDER BY position");
    for (auto rows = select.query(shard, make_position(base + 1, 0)); step_journal_query(rows);) {
      std::optional<Frame> frame;
      try {
        frame = read_relocated_frame(shard, rows.integer(0), rows.integer(1));
      } catch (const RedactedFrameError&) {
        continue;
      }
      visit(*frame);
    }
    end_read_transaction();
  }

  Position resolve_position(ShardId shard, Position position) override {
    auto row = select_relocation_.query(shard, position);
    return step_journal_query(row) ? row.integer(0) : position;
  }

  std::uint16_t read_enabled_format(ShardId shard) override {
    if (read_last_commit_number(shard) == 0) return commit_format;
    return std::max<std::int64_t>(1,
                                  query_format_2_table("SELECT format FROM formats WHERE shard = ?", shard));
  }

  Position find_pending_redaction(ShardId shard, CommitNumber last) override {
    end_read_transaction();
    const Position first =
        query_format_2_table("SELECT min(position) FROM redactions WHERE shard = ?", shard);
    return get_commit_number(first) <= last ? first : 0;
  }

  void end_read_transaction() override {
    sqlite3_blob_close(blob_);
    blob_ = nullptr;
  }

  ShardHead read_head(ShardId shard) override {
    const CommitNumber number = read_last_commit_number(shard);
    if (number == 0) return {};
    const CommitPtr last = read_commit(shard, number);
    if (!last) throw make_missing_commit_error(shard, number);
    return last->head();
  }

  CommitPtr read_commit(ShardId shard, CommitNumber number) override {
    if (!seek_commit(shard, number)) {
      if (number > read_last_commit_number(shard)) return nullptr;
      // The commit may have been stored since the first seek.
      if (!seek_commit(shard, number)) throw make_missing_commit_error(shard, number);
    }
    std::string bytes = read_whole_blob();
    end_read_transaction();
    try {
      const CommitPtr commit = Commit::open(decode_row(std::move(bytes)));
      if (commit->shard() == shard && commit->number() == number)
        return restore_commit_ && commit->header().is_compacted() ? restore_commit_(commit) : commit;
    } catch (const CorruptionError& error) {
      throw CorruptionError(fmt::format("cannot read {}: {}", describe_commit(shard, number), error.what()));
    }
    throw CorruptionError(
        fmt::format("the row of {} holds a different commit", describe_commit(shard, number)));
  }

 private:
  static std::string describe_commit(ShardId shard, CommitNumber number) {
    return fmt::format("commit {} of shard {}", number, shard);
  }

  static CorruptionError make_missing_commit_error(ShardId shard, CommitNumber number) {
    return CorruptionError(describe_commit(shard, number) + " is missing from the journal");
  }

  /// Returns an empty view unless the buffer holds the complete frame.
  std::string_view find_buffered_frame(ShardId shard, Position position) const {
    if (!is_in_buffered_commit(shard, position) ||
        get_byte_offset(position) < get_byte_offset(buffer_position_))
      return {};
    const std::size_t skipped =
        std::min(get_byte_offset(position) - get_byte_offset(buffer_position_), buffer_.size());
    const std::string_view bytes = std::string_view(buffer_).substr(skipped);
    return has_complete_frame(bytes) ? bytes : std::string_view();
  }

  bool is_in_buffered_commit(ShardId shard, Position position) const {
    return shard == buffer_shard_ && get_commit_number(position) == get_commit_number(buffer_position_);
  }

  /// The blob must be positioned at the frame's commit.
  Frame read_frame_from_blob(ShardId shard, Position position) {
    if (is_encoded_row(read_blob_header())) return read_frame_from_blocks(shard, position);
    const std::size_t offset = std::min(get_byte_offset(position), get_blob_size());
    const bool is_sequential = is_in_buffered_commit(shard, position) &&
                               offset + read_bytes_min >= get_byte_offset(buffer_position_) &&
                               offset <= get_byte_offset(buffer_position_) + buffer_.size() + read_bytes_min;
    const std::size_t read_size =
        is_sequential ? std::min(2 * buffer_.size(), read_bytes_max) : read_bytes_min;
    buffer_position_ = 0;
    buffer_.clear();
    // parse_checked_frame rejects a truncated frame.
    fill_buffer(offset, std::max(read_size, read_bytes_min));
    fill_buffer(offset, get_required_frame_size(buffer_));
    buffer_shard_ = shard;
    buffer_position_ = position;
    return parse_checked_frame(buffer_, shard, position);
  }

  Frame read_frame_from_blocks(ShardId shard, Position position) {
    const auto read_row = [this](std::size_t offset, std::size_t size) {
      row_bytes_.resize(size);
      read_blob(row_bytes_.data(), size, offset);
      return std::string_view(row_bytes_);
    };
    if (!block_table_) block_table_.emplace(read_blob_header(), get_blob_size(), read_row);
    const std::size_t offset = get_byte_offset(position);
    const std::size_t buffer_end = get_byte_offset(buffer_position_) + buffer_.size();
    const bool is_sequential = is_in_buffered_commit(shard, position) && offset >= buffer_end &&
                               offset <= buffer_end + read_bytes_min;
    const auto blocks =
        block_table_->find_blocks(offset, is_sequential ? std::min(2 * buffer_.size(), read_bytes_max) : 1);
    buffer_position_ = 0;
    buffer_.clear();
    block_table_->decode_blocks(blocks, read_row, buffer_);
    buffer_shard_ = shard;
    buffer_position_ = make_position(get_commit_number(position), blocks.front().commit_offset);
    return parse_checked_frame(find_buffered_frame(shard, position), shard, position);
  }

  /// Extends the buffer to `size` bytes, or to the end of the commit.
  void fill_buffer(std::size_t offset, std::size_t size) {
    const std::size_t buffered_size = buffer_.size();
    buffer_.resize(std::max(buffered_size, std::min(size, get_blob_size() - offset)));
    if (buffer_.size() > buffered_size)
      read_blob(buffer_.data() + buffered_size, buffer_.size() - buffered_size, offset + buffered_size);
  }

  Frame read_relocated_frame(ShardId shard, Position position, Position relocated_position) {
    const Frame envelope = read_frame(shard, relocated_position);
    if (envelope.kind != FrameKind::relocated || envelope.previous != position)
      throw make_missing_commit_error(shard, get_commit_number(position));
    return parse_relocated_frame(envelope);
  }

  const schema::CommitHeader& read_blob_header() {
    if (!blob_header_) {
      schema::CommitHeader header;
      read_blob(reinterpret_cast<char*>(&header), std::min(sizeof header, get_blob_size()), 0);
      blob_header_ = header;
    }
    return *blob_header_;
  }

  /// Its frames are not at their byte offsets, so the whole commit is read and indexed.
  void load_compacted_commit() {
    compacted_commit_ = restore_commit_ ? read_commit(shard_, number_)
                                        : Commit::open_unverified(decode_row(read_whole_blob()));
    compacted_frames_.clear();
    compacted_commit_->for_each_frame_or_gap([&](const Frame& frame) { compacted_frames_.push_back(frame); });
  }

  bool is_in_compacted_commit(ShardId shard, Position position) const {
    return compacted_commit_ && compacted_commit_->shard() == shard &&
           compacted_commit_->number() == get_commit_number(position);
  }

  Frame read_compacted_frame(ShardId shard, Position position) const {
    const auto next = std::ranges::upper_bound(compacted_frames_, position, {}, &Frame::position);
    const Frame* frame = next == compacted_frames_.begin() ? nullptr : &*std::prev(next);
    // An empty view makes the check fail.
    const bool is_found = frame && (frame->is_gap() || frame->position == position);
    parse_checked_frame(is_found ? get_frame_bytes(*frame) : "", shard, position);
    if (frame->is_gap()) throw RedactedFrameError(shard, position);
    return *frame;
  }

  /// Returns 0 if there is no row, or if the file is a backup that has format 1.
  std::int64_t query_format_2_table(std::string_view sql, ShardId shard) {
    if (!database_.query_integer("SELECT count(*) FROM sqlite_schema WHERE name = 'redactions'")) return 0;
    Statement select = database_.prepare(sql);
    auto row = select.query(shard);
    return step_journal_query(row) ? row.integer(0) : 0;
  }

  CommitNumber read_first_commit_number(ShardId shard) {
    auto row = select_first_commit_.query(shard);
    return cached_first_commits_.at(shard) = step_journal_query(row) ? row.integer(0) : 1;
  }

  CommitNumber read_last_commit_number(ShardId shard) {
    end_read_transaction();
    auto row =
        select_last_row_.query(get_commit_row_id(shard, 0), get_commit_row_id(shard + 1, 0) - 1, shard);
    return step_journal_query(row) ? row.integer(0) - get_commit_row_id(shard, 0) : 0;
  }

  /// Positions the blob at the commit. Returns false if the commit does not exist.
  bool seek_commit(ShardId shard, CommitNumber number) {
    if (blob_ && shard == shard_ && number == number_) return true;
    shard_ = shard;
    number_ = number;
    blob_header_.reset();
    block_table_.reset();
    if (blob_ && sqlite3_blob_reopen(blob_, get_commit_row_id(shard, number)) == SQLITE_OK) return true;
    // A new read transaction sees the commits that were stored since the last began.
    end_read_transaction();
    const int result = sqlite3_blob_open(database_.handle(), "main", "commits", "bytes",
                                         get_commit_row_id(shard, number), 0, &blob_);
    if (result == SQLITE_ERROR) return false;
    check_result(result);
    return true;
  }

  std::size_t get_blob_size() const { return sqlite3_blob_bytes(blob_); }

  std::string read_whole_blob() {
    std::string bytes(get_blob_size(), 0);
    read_blob(bytes.data(), bytes.size(), 0);
    return bytes;
  }

  void read_blob(char* destination, std::size_t size, std::size_t offset) {
    check_result(sqlite3_blob_read(blob_, destination, static_cast<int>(size), static_cast<int>(offset)));
  }

  void check_result(int result) try {
    if (result != SQLITE_OK) database_.check_result(result, describe_commit(shard_, number_));
  } catch (const DatabaseError& error) {
    end_read_transaction();
    if (!error.is_corruption()) throw;
    throw CorruptionError(error.what());
  }

  const CommitRestorer restore_commit_;
  Database database_;
  Statement select_last_row_;
  Statement select_first_commit_;
  Statement select_relocation_;
  std::array<CommitNumber, shard_count_max> cached_first_commits_{};
  /// While open, it holds a read transaction and caches the page numbers of its commit.
  sqlite3_blob* blob_ = nullptr;
  ShardId shard_ = 0;
  CommitNumber number_ = 0;
  std::optional<schema::CommitHeader> blob_header_;
  std::optional<BlockTable> block_table_;
  std::string row_bytes_;
  /// The bytes read last, and their location.
  std::string buffer_;
  ShardId buffer_shard_ = 0;
  Position buffer_position_ = 0;
  CommitPtr compacted_commit_;
  std::vector<Frame> compacted_frames_;
};

}  // namespace

std::unique_ptr<JournalReader> open_journal_reader(const std::filesystem::path& data_directory,
                                                   CommitRestorer restore_commit) {
  return std::make_unique<SqliteJournalReader>(data_directory, std::move(restore_commit));
}

}  // namespace waybill
