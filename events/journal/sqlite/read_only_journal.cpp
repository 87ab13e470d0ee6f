#include "events/journal/sqlite/read_only_journal.hpp"

#include "events/journal/sqlite/journal_reader.hpp"
#include "events/support/immutable_directory.hpp"

namespace waybill {
namespace {

class ReadOnlyJournal final : public Journal {
 public:
  explicit ReadOnlyJournal(const std::filesystem::path& data_directory)
      : data_directory_(data_directory),
        immutable_directory_(data_directory),
        shard_count_(read_journal_identity(data_directory).shard_count) {
    require_all_shards(data_directory);
  }

  ShardId shard_count() const override { return shard_count_; }
  bool is_exclusive() const override { return true; }
  void start(JournalListener&) override {}
  void stop() override {}
  /// No term is ever current.
  void append(std::uint64_t, CommitPtr) override {}
  void sync(ShardSet, std::function<void(bool)> done) override { done(true); }
  std::unique_ptr<JournalReader> open_reader() override { return open_journal_reader(data_directory_); }

 private:
  const std::filesystem::path data_directory_;
  const ImmutableDirectory immutable_directory_;
  const ShardId shard_count_;
};

}  // namespace

std::unique_ptr<Journal> open_read_only_journal(const std::filesystem::path& data_directory) {
  return std::make_unique<ReadOnlyJournal>(data_directory);
}

}  // namespace waybill
