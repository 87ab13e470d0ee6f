#include "events/journal/sqlite/embedded_journal.hpp"

#include <pthread.h>

#include <algorithm>
#include <map>
#include <thread>
#include <variant>

#include <spdlog/spdlog.h>

#include "events/journal/sqlite/commit_store.hpp"
#include "events/journal/sqlite/journal_reader.hpp"
#include "events/support/mailbox.hpp"

namespace waybill {
namespace {

class EmbeddedJournal final : public Journal {
 public:
  EmbeddedJournal(const std::filesystem::path& data_directory, ShardId shard_count)
      : data_directory_(data_directory),
        store_(std::make_unique<CommitStore>(data_directory, shard_count)),
        shards_(store_->identity().shard_count) {
    const auto commits = open_reader();
    for (ShardId shard = 0; shard < shards_.size(); ++shard) shards_[shard].head = commits->read_head(shard);
  }

  ~EmbeddedJournal() override { stop(); }

  ShardId shard_count() const override { return shards_.size(); }
  bool is_exclusive() const override { return true; }
  std::unique_ptr<JournalReader> open_reader() override { return open_journal_reader(data_directory_); }
  /// Every acknowledged commit has already passed through `on_stored`.
  void sync(ShardSet, std::function<void(bool)> done) override { done(true); }

  void start(JournalListener& listener) override {
    listener_ = &listener;
    writer_ = std::thread([this] { run(); });
    pthread_setname_np(writer_.native_handle(), "journal");
  }

  void stop() override {
    mailbox_.close();
    if (writer_.joinable()) writer_.join();
  }

  void append(std::uint64_t term, CommitPtr commit) override {
    mailbox_.post(Append{term, std::move(commit)});
  }
  void apply_redactions(ShardId shard, CommitNumber last) override {
    mailbox_.post(RedactionLimit{shard, last});
  }

 private:
  static constexpr std::chrono::milliseconds retry_delay_min{20};
  static constexpr std::chrono::milliseconds retry_delay_max{1'000};
  /// Each failure revokes every shard, so it is not retried at once.
  static constexpr std::chrono::seconds redaction_retry_delay{30};

  struct Append {
    std::uint64_t term;
    CommitPtr commit;
  };

  struct RedactionLimit {
    ShardId shard;
    CommitNumber last;
  };

  struct Shard {
    std::uint64_t term = 0;
    /// The last commit reported to the listener.
    ShardHead head;
  };

  void run() {
    assign_all_shards();
    std::vector<Append> appends;
    for (bool is_stopping = false; !is_stopping; appends.clear()) {
      // Read before popping, so that every append that preceded `stop` is still written.
      is_stopping = mailbox_.is_closed();
      for (auto& message : redaction_due_
                               ? mailbox_.pop_all(*redaction_due_ - std::chrono::steady_clock::now())
                               : mailbox_.pop_all()) {
        if (const auto* limit = std::get_if<RedactionLimit>(&message)) {
          redaction_limits_[limit->shard] = limit->last;
          redaction_due_ = std::chrono::steady_clock::now();
        } else {
          appends.push_back(std::get<Append>(std::move(message)));
        }
      }
      if (!appends.empty()) write_batch(appends);
      if (!is_stopping && redaction_due_ && *redaction_due_ <= std::chrono::steady_clock::now())
        apply_next_redactions();
    }
  }

  void apply_next_redactions() {
    std::optional<std::chrono::milliseconds> delay = redaction_retry_delay;
    try {
      delay = store_->apply_redactions(redaction_limits_);
    } catch (const DatabaseError& error) {
      recover(error.what());
    }
    redaction_due_ = delay.transform([](auto wait) { return std::chrono::steady_clock::now() + wait; });
  }

  void write_batch(std::vector<Append>& appends) {
    batch_.clear();
    std::vector<ShardId> fenced_shards;
    for (auto& [term, commit] : appends) {
      Shard& shard = shards_.at(commit->shard());
      if (term == 0 || term != shard.term) continue;
      if (commit->follows(get_pending_head(commit->shard()))) {
        batch_.push_back(std::move(commit));
      } else {
        shard.term = 0;
        fenced_shards.push_back(commit->shard());
      }
    }
    try {
      store_->store(batch_);
    } catch (const DatabaseError& error) {
      return recover(error.what());
    }
    for (const CommitPtr& commit : batch_) notify_stored(commit);
    for (const ShardId shard : fenced_shards) {
      listener_->on_revoked(shard, "a commit did not follow the shard's head");
      assign_shard(shard);
    }
    store_->maintain_wal();
  }

  ShardHead get_pending_head(ShardId shard) const {
    const auto last = std::ranges::find(batch_.rbegin(), batch_.rend(), shard, &Commit::shard);
    return last == batch_.rend() ? shards_[shard].head : (*last)->head();
  }

  void notify_stored(const CommitPtr& commit) {
    shards_[commit->shard()].head = commit->head();
    listener_->on_stored(commit);
  }

  void assign_shard(ShardId shard) {
    shards_[shard].term = ++last_term_;
    listener_->on_assigned(shard, last_term_, shards_[shard].head);
  }

  void assign_all_shards() {
    for (ShardId shard = 0; shard < shards_.size(); ++shard) assign_shard(shard);
  }

  void recover(const std::string& cause) {
    spdlog::error("the journal cannot be written, so writes are rejected until it recovers: {}", cause);
    for (ShardId shard = 0; shard < shards_.size(); ++shard) {
      shards_[shard].term = 0;
      listener_->on_revoked(shard, "the journal cannot be written: " + cause);
    }
    for (auto delay = retry_delay_min; !reopen_store(); delay = std::min(2 * delay, retry_delay_max)) {
      if (mailbox_.wait_for_close(delay)) return;
    }
    spdlog::info("the journal can be written again");
    assign_all_shards();
  }

  bool reopen_store() try {
    // The old connection closes after the new one has opened. SQLite then keeps its WAL index, and does not
    // recover pages whose fsync failed and which may never reach the disk.
    store_ = std::make_unique<CommitStore>(data_directory_, shard_count());
    store_->probe_free_space(commit_bytes_max);
    const auto commits = open_reader();
    for (ShardId shard = 0; shard < shards_.size(); ++shard) {
      while (const CommitPtr commit = commits->read_commit(shard, shards_[shard].head.number + 1))
        notify_stored(commit);
    }
    return true;
  } catch (const std::runtime_error& error) {
    spdlog::debug("the journal still cannot be written: {}", error.what());
    return false;
  }

  const std::filesystem::path data_directory_;
  JournalListener* listener_ = nullptr;

  // Only the writer thread uses these.
  std::unique_ptr<CommitStore> store_;
  std::vector<Shard> shards_;
  std::vector<CommitPtr> batch_;
  std::uint64_t last_term_ = 0;
  RedactionLimits redaction_limits_;
  std::optional<std::chrono::steady_clock::time_point> redaction_due_;

  Mailbox<std::variant<Append, RedactionLimit>> mailbox_;
  std::thread writer_;
};

}  // namespace

std::unique_ptr<Journal> open_embedded_journal(const std::filesystem::path& data_directory,
                                               ShardId shard_count) {
  return std::make_unique<EmbeddedJournal>(data_directory, shard_count);
}

}  // namespace waybill
