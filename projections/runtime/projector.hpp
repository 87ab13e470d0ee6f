// The thread that folds one shard's commits into its views.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>
#include <thread>
#include <variant>

#include "events/support/mailbox.hpp"
#include "projections/runtime/background_rebuild.hpp"
#include "projections/runtime/pending_read.hpp"
#include "projections/runtime/redaction_listener.hpp"
#include "projections/runtime/view_writer.hpp"

namespace waybill {

/// Thread-safe. While the disk is full, it folds in memory and runs reads on its own connection.
class Projector {
 public:
  using Dispatch = std::function<void(PendingRead)>;

  /// Replays the commits that `file` lacks before it returns. `dispatch` receives each read once the file is
  /// fresh enough for it. The projector only reads `journal`. The replay throws once
  /// `stop_token` is stopped.
  Projector(std::filesystem::path file, ShardId shard, Journal& journal, std::string journal_id,
            Dispatch dispatch, RedactionListener on_redactions_folded, std::stop_token stop_token);
  ~Projector();
  /// Writes every enqueued commit, and leaves the file open.
  void stop();

  void enqueue_commit(CommitPtr commit);
  /// These three wait for every commit enqueued before them, unless a read has Freshness::recent. After
  /// `stop`, a read or a count fails, and a flush is dropped.
  void submit(PendingRead read);
  void submit(PendingCount count);
  void flush(std::function<void()> done);
  void add_observer(EventObserver observer);

  const std::filesystem::path& file() const { return file_; }
  /// Incremented when a rebuilt file has replaced the old one.
  std::uint64_t generation() const { return generation_; }
  /// Requests a rebuild, unless the file has been replaced since `generation`.
  void report_corruption(std::uint64_t generation);
  /// Also waits for the rebuild. Returns false if it failed.
  bool rebuild_and_wait(std::uint64_t generation);
  /// True from the detection of corruption until a rebuild has succeeded.
  bool is_corrupt() const { return is_corrupt_; }

  /// Incremented with each transaction, before `get_applied_commit` advances.
  std::uint64_t transaction_count() const { return transaction_count_; }
  CommitNumber get_applied_commit() const { return applied_commit_; }
  std::size_t lag_bytes() const;

 private:
  using Time = std::chrono::steady_clock::time_point;

  struct QueuedCommit {
    /// Null if the queue was too long to hold it. It is then read back from the journal.
    CommitPtr commit;
    std::size_t size;
  };
  struct FlushRequest {
    std::function<void()> done;
  };
  using Message = std::variant<QueuedCommit, PendingRead, PendingCount, FlushRequest, EventObserver>;

  /// Dequeued but not yet completed.
  struct Work {
    std::vector<CommitPtr> commits;
    /// The journal may have commits that are not in `commits`.
    bool is_behind = false;
    bool needs_rebuild = false;
    std::vector<PendingRead> reads;
    std::vector<PendingCount> counts;
    std::vector<FlushRequest> flushes;
  };

  template <class Request>
  void post_request(Request request);
  bool can_read_immediately(Freshness freshness) const;
  void run();
  void wait_for_work();
  void add_to_work(Message message);
  void process_work_with_recovery();
  void process_work();
  bool is_using_temporary_file() const;
  void open_writer();
  void fold_journal();
  void fold(const Commit& commit);
  void publish_progress();
  void commit();
  void install_temporary_file();
  void advance_background_rebuild();
  void dispatch_reads();
  void fail_pending_requests(const std::exception& error);

  const std::filesystem::path file_;
  /// The file of a rebuild. If `file_` is missing at startup, the rebuild resumes from it.
  const std::filesystem::path temporary_path_ = std::filesystem::path(file_).replace_extension("new");
  Journal& journal_;
  const std::string journal_id_;
  const ShardId shard_;
  const Dispatch dispatch_;
  const RedactionListener on_redactions_folded_;
  Mailbox<Message> inbox_;

  /// Guards the next two members, and makes checking `generation_` and requesting a rebuild one step.
  std::mutex rebuild_mutex_;
  bool is_rebuild_requested_ = false;
  std::uint64_t failure_count_ = 0;
  std::condition_variable rebuild_ended_;

  std::atomic<std::uint64_t> generation_ = 0, transaction_count_ = 0;
  /// The total size of the commits that have passed each stage.
  std::atomic<std::uint64_t> enqueued_bytes_ = 0, dequeued_bytes_ = 0, folded_bytes_ = 0, written_bytes_ = 0;
  std::atomic<bool> is_corrupt_ = false, is_rebuilding_ = false, is_disk_failing_ = false;
  std::atomic<CommitNumber> applied_commit_ = 0;

  // Only the projector's thread uses the remaining members.
  std::unique_ptr<JournalReader> reader_, prefetch_reader_;
  std::optional<ViewWriter> writer_;
  std::optional<BackgroundRebuild> background_rebuild_;
  Work work_;
  std::vector<EventObserver> observers_;
  CommitNumber observed_commit_ = 0, reported_redaction_ = 0;
  /// Set only during the constructor.
  std::stop_token stop_token_;
  std::optional<Time> write_deadline_;
  std::thread thread_;
};

}  // namespace waybill
