#include "events/journal/kafka/kafka_journal.hpp"

#include <pthread.h>

#include <algorithm>
#include <future>

#include <spdlog/spdlog.h>

#include "events/journal/kafka/account_follower.hpp"
#include "events/journal/kafka/assignment_exchange.hpp"
#include "events/journal/kafka/consumer_group.hpp"
#include "events/journal/kafka/end_offset_finder.hpp"
#include "events/journal/kafka/local_shards.hpp"
#include "events/journal/kafka/membership.hpp"
#include "events/journal/kafka/publisher.hpp"
#include "events/journal/kafka/rewriter.hpp"
#include "events/journal/kafka/topics.hpp"
#include "events/journal/sqlite/journal_reader.hpp"

namespace waybill {
namespace kafka {
namespace {

class KafkaJournal final : public ClusterJournal {
 public:
  explicit KafkaJournal(KafkaJournalOptions options)
      : options_(std::move(options)),
        admin_(options_.kafka),
        mirror_(options_.kafka, admin_, options_.data_directory, options_.shard_count,
                make_wakeup_callback()),
        initial_shards_(mirror_.get_complete_shards()),
        local_shards_(mirror_, options_),
        invalidations_(open_invalidation_producer()),
        ownership_(options_.kafka, mirror_, make_wakeup_callback(), invalidations_ != nullptr),
        end_offset_finder_(admin_, options_.kafka, shard_count(), invalidations_ != nullptr),
        rewriter_(options_.kafka, admin_, options_.data_directory),
        self_{options_.self, mirror_.identity().id} {
    auto task_topic_creation = std::async(std::launch::async, [this] {
      // Consumers can then subscribe before the first task.
      ensure_task_topic(admin_, options_.kafka, default_domain);
    });
    ensure_assignment_topic(admin_, options_.kafka);
    assignments_.emplace(options_, shard_count(), make_wakeup_callback());
    task_topic_creation.get();
    publisher_.emplace(options_.kafka, admin_, options_.data_directory, shard_count(),
                       options_.record_content);
    wait_until_joinable(admin_, options_.kafka, self_);
    catch_up();
    // Other nodes may have joined meanwhile.
    initial_members_ = wait_until_joinable(admin_, options_.kafka, self_);
    self_.joined_at = system_clock().now();
    group_.emplace(options_.kafka, format_client_id(self_), make_wakeup_callback());
  }

  ~KafkaJournal() override { stop(); }

  ShardId shard_count() const override { return mirror_.shard_count(); }
  ShardSet get_initial_shards() const override { return initial_shards_; }
  bool is_exclusive() const override { return false; }
  std::unique_ptr<JournalReader> open_reader() override {
    return open_journal_reader(options_.data_directory);
  }

  void start(JournalListener& listener) override {
    ownership_.start(listener);
    thread_ = std::thread([this] { run(); });
    pthread_setname_np(thread_.native_handle(), "journal");
  }

  void stop() override {
    mailbox_.close();
    if (thread_.joinable()) thread_.join();
    accounts_.reset();
    for (const auto& work : mailbox_.pop_all({})) work(false);
  }

  void append(std::uint64_t term, CommitPtr commit) override {
    post([this, term, commit = std::move(commit)](bool is_running) {
      if (is_running) ownership_.append(term, commit);
    });
  }

  void sync(ShardSet shards, std::function<void(bool)> done) override {
    end_offset_finder_.request_end_offsets(
        (shards & mirror_.get_all_shards()).set(account_shard),
        [this, shards, done = std::move(done)](const Offsets& end_offsets) {
          post([this, shards, done, end_offsets](bool is_running) {
            if (!is_running || end_offsets.empty()) return done(false);
            ownership_.extend_read_targets(end_offsets);
            pending_syncs_.push_back({shards, end_offsets, now() + sync_timeout, done});
            has_pending_syncs_ = true;
          });
        });
  }

  bool has_published(ShardId shard, std::string_view domain, CommitNumber number) override {
    return publisher_->has_published(shard, domain, number);
  }

  void apply_redactions(ShardId shard, CommitNumber last) override {
    post([this, shard, last](bool is_running) {
      if (!is_running || !local_shards_.get_readable_shards()[shard]) return;
      redaction_limits_[shard] = last;
      has_redactions_ = true;
    });
  }

  std::optional<Millis> get_redaction_delay() const override { return rewriter_.compute_time_limit(); }

  std::size_t count_blocked_topics() const override { return publisher_->count_blocked_topics(); }

  void set_shard_ready(ShardId shard) override {
    post_if_running([this, shard] { local_shards_.set_shard_ready(shard); });
  }

  void delete_shard(ShardId shard) override {
    post_if_running([this, shard] { local_shards_.delete_shard(shard); });
  }

  void release_shards() override {
    post_if_running([this] { is_leaving_ = true; });
  }

 private:
  static constexpr std::chrono::milliseconds poll_interval{100}, checkpoint_poll_interval{2};
  static constexpr std::chrono::seconds sync_timeout{3};
  static constexpr std::chrono::seconds shutdown_append_timeout{1};
  static constexpr std::chrono::seconds progress_interval{5};

  /// Runs on the journal's thread. After that thread has ended, runs on any thread with `is_running` false.
  using Work = std::function<void(bool is_running)>;

  struct PendingSync {
    ShardSet shards;
    Offsets end_offsets;
    Time deadline;
    std::function<void(bool)> done;
  };

  std::function<void()> make_wakeup_callback() {
    return [this] { mailbox_.wake(); };
  }

  void post(Work work) {
    if (!mailbox_.post(std::move(work))) work(false);  // NOLINT(bugprone-use-after-move)
  }

  void post_if_running(std::function<void()> action) {
    post([action = std::move(action)](bool is_running) {
      if (is_running) action();
    });
  }

  std::function<void(std::string)> make_failure_callback() {
    return [this](std::string cause) { post_if_running([this, cause] { background_error_ = cause; }); };
  }

  std::unique_ptr<BarrierProducer> open_invalidation_producer() {
    const int replica_count = get_journal_replica_count(admin_, options_.kafka);
    if (replica_count == 1) return nullptr;
    ensure_barrier_topic(admin_, options_.kafka, replica_count);
    return std::make_unique<BarrierProducer>(options_.kafka, get_barrier_topic(options_.kafka));
  }

  /// Must precede the acknowledgement of `commits`.
  void invalidate_barriers(const std::vector<CommitPtr>& commits) {
    if (!invalidations_) return;
    const ShardSet shards = ownership_.get_shards_to_invalidate(commits);
    try {
      if (shards.any()) invalidations_->write_invalidation(shards);
    } catch (const std::runtime_error& error) {
      ownership_.revoke_shards(shards, error.what());
    }
  }

  void catch_up() {
    Time last_logged_at = now();
    const auto log_progress = [&](std::uint64_t done, std::uint64_t total) {
      if (now() < last_logged_at + progress_interval) return;
      last_logged_at = now();
      spdlog::info("copying the journal from Kafka: {} of {} commits", done, total);
    };
    mirror_.catch_up(admin_, initial_shards_, log_progress);
    mirror_.mark_complete(initial_shards_);
    const auto wake_syncs = [this] {
      if (has_pending_syncs_) mailbox_.wake();
    };
    accounts_.emplace(
        options_.kafka, admin_, options_.data_directory, mirror_.identity(), log_progress,
        AccountFollower::Listeners{options_.on_account_change, wake_syncs, make_failure_callback()});
  }

  void run() {
    std::string failure;
    try {
      join_cluster();
      for (std::chrono::milliseconds timeout{}; !mailbox_.is_closed();) timeout = run_once(timeout);
      const Time deadline = now() + shutdown_append_timeout;
      for (run_once({}); ownership_.is_appending() && now() < deadline; run_once({})) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    } catch (const std::exception& error) {
      failure = error.what();
      ownership_.revoke_all(failure);
    }
    mailbox_.close();
    for (const auto& work : mailbox_.pop_all({})) work(false);
    for (const PendingSync& sync : pending_syncs_) sync.done(false);
    if (!failure.empty() && options_.on_failure) options_.on_failure(failure);
    rewriter_.update(mirror_, {});
    // Leave the group first, because the other nodes wait for the rebalance.
    group_.reset();
    publisher_->stop();
    membership_monitor_.reset();
  }

  void join_cluster() {
    set_nodes(list_nodes(initial_members_, self_));
    publish_status();
    group_->join();
    const auto on_listed = [this](std::vector<KafkaNode> nodes, std::uint64_t refresh_number) {
      post_if_running([this, nodes = std::move(nodes), refresh_number] {
        set_nodes(nodes);
        completed_refresh_number_ = refresh_number;
      });
    };
    membership_monitor_.emplace(admin_, options_.kafka, self_,
                                MembershipMonitor::Listeners{on_listed, make_failure_callback()});
  }

  void set_nodes(const std::vector<KafkaNode>& nodes) {
    nodes_ = nodes;
    assignments_->set_nodes(nodes);
    is_membership_stale_ = true;
  }

  /// Waits at most `timeout` for work. Returns the timeout for the next call.
  std::chrono::milliseconds run_once(std::chrono::milliseconds timeout) {
    for (const auto& work : mailbox_.pop_all(timeout)) work(true);
    if (!background_error_.empty()) throw std::runtime_error(background_error_);

    ownership_.poll_delivery_reports();
    const bool is_bulk_work_paused = (local_shards_.is_copying() || mirror_.get_deleting_shards().any()) &&
                                     mirror_.is_checkpoint_running();
    bool is_busy = mirror_.poll_records(0);
    if (!is_bulk_work_paused) is_busy |= mirror_.poll_copied_records();
    const std::vector<CommitPtr> commits = mirror_.flush();
    invalidate_barriers(commits);
    for (const CommitPtr& commit : commits) {
      if (local_shards_.get_readable_shards()[commit->shard()]) ownership_.notify_stored(commit);
    }
    local_shards_.complete_catch_ups();
    poll_cluster();
    publish_membership();
    apply_plan();
    complete_syncs();
    publish_status();
    if (group_->is_coordinator() && completed_refresh_number_ >= required_refresh_number_)
      assignments_->publish_plan();
    if (!is_bulk_work_paused) is_busy |= delete_next_slice();
    is_busy |= apply_next_redactions();
    mirror_.maintain_wal();
    return is_busy               ? std::chrono::milliseconds{}
           : is_bulk_work_paused ? checkpoint_poll_interval
                                 : poll_interval;
  }

  void poll_cluster() {
    const bool has_rebalanced = group_->poll();
    const auto [has_new_plan, has_foreign_plan] = assignments_->poll_records();
    is_membership_stale_ |= has_new_plan || group_->is_disconnected() != membership_.is_disconnected;
    // A coordinator that sees another node's plan may have been expelled from the group without knowing it.
    if (has_rebalanced || (has_foreign_plan && group_->is_coordinator()))
      required_refresh_number_ = membership_monitor_->refresh();
    if (group_->is_disconnected()) local_shards_.mark_behind();
  }

  void publish_membership() {
    if (!std::exchange(is_membership_stale_, false)) return;
    Membership membership{nodes_, assignments_->list_keepers(), group_->is_disconnected()};
    if (membership == membership_) return;
    membership_ = std::move(membership);
    if (options_.on_membership_changed) options_.on_membership_changed(membership_);
  }

  /// A plan names nodes, so a restarted node resumes its shards without waiting for the group.
  void apply_plan() {
    const AssignmentExchange::OwnShards& planned = assignments_->get_own_shards();
    local_shards_.add_shards(planned.kept);
    // This node's first commit would fence the previous owner's last ones, and fail their requests.
    const ShardSet awaited_shards = assignments_->get_shards_active_elsewhere() & ~ownership_.assignment();
    ownership_.set_assignment(planned.owned & local_shards_.get_ready_shards() & ~awaited_shards);
    begin_handovers();
    ownership_.reconcile_ownership(local_shards_.get_readable_shards(), rewriter_.get_active_shards());
    rewriter_.update(mirror_, ownership_.assignment());
    for (const ShardId shard : list_shards(ownership_.assignment()))
      publisher_->set_head(shard, mirror_.partition(shard).head.number);
    publisher_->set_shards(ownership_.assignment());
    const ShardSet dropped_shards = planned.dropped & ~ownership_.get_shards_with_term();
    if (options_.close_shards)
      closed_shards_ = options_.close_shards(dropped_shards & local_shards_.get_readable_shards());
    local_shards_.remove_shards(dropped_shards & ~closed_shards_);
    request_end_offsets(ownership_);
    if (!group_->is_disconnected()) request_end_offsets(local_shards_);
  }

  void begin_handovers() {
    for (const auto& [shard, term] : ownership_.begin_handovers()) {
      if (!options_.on_handover) {
        ownership_.complete_handover(shard, term);
        continue;
      }
      options_.on_handover(shard, [this, shard, term] {
        post_if_running([this, shard, term] { ownership_.complete_handover(shard, term); });
      });
    }
  }

  void request_end_offsets(auto& requester) {
    const ShardSet shards = requester.begin_end_offset_requests();
    if (shards.none()) return;
    end_offset_finder_.request_end_offsets(shards, [this, &requester, shards](const Offsets& end_offsets) {
      post_if_running(
          [&requester, shards, end_offsets] { requester.handle_end_offsets(shards, end_offsets); });
    });
  }

  void publish_status() {
    assignments_->publish_status({self_.node.name, self_.node.incarnation,
                                  local_shards_.get_ready_shards() & ~closed_shards_,
                                  local_shards_.get_stored_shards(), is_leaving_,
                                  ownership_.assignment() | ownership_.get_shards_with_term()});
  }

  /// These two return whether more work may be ready.
  bool delete_next_slice() {
    // The applier truncates the write-ahead log, which still has the deleted pages.
    const bool has_completed_shard = mirror_.delete_next_slice();
    has_redactions_ |= has_completed_shard;
    return has_completed_shard || mirror_.get_deleting_shards().any();
  }

  bool apply_next_redactions() {
    std::erase_if(redaction_limits_,
                  [&](const auto& limit) { return !local_shards_.get_readable_shards()[limit.first]; });
    const auto redaction_delay = has_redactions_ ? mirror_.apply_redactions(redaction_limits_) : std::nullopt;
    has_redactions_ = redaction_delay.has_value();
    return redaction_delay == std::chrono::milliseconds{};
  }

  void complete_syncs() {
    std::erase_if(pending_syncs_, [&](const PendingSync& sync) {
      const bool is_readable = (sync.shards & ~local_shards_.get_readable_shards()).none();
      const bool has_reached = is_readable &&
                               accounts_->get_next_offset() >= sync.end_offsets[account_shard] &&
                               std::ranges::all_of(list_shards(sync.shards), [&](ShardId shard) {
                                 return mirror_.partition(shard).next_offset >= sync.end_offsets[shard];
                               });
      if (is_readable && !has_reached && now() < sync.deadline) return false;
      sync.done(has_reached);
      return true;
    });
    has_pending_syncs_ = !pending_syncs_.empty();
  }

  const KafkaJournalOptions options_;
  Mailbox<Work> mailbox_;
  Admin admin_;
  Mirror mirror_;
  const ShardSet initial_shards_;
  LocalShards local_shards_;
  /// Dropped, but still in use. They are not reported as ready, so that a plan can assign them again.
  ShardSet closed_shards_;
  /// Null if the journal has one replica.
  std::unique_ptr<BarrierProducer> invalidations_;
  ShardOwnership ownership_;
  EndOffsetFinder end_offset_finder_;
  Rewriter rewriter_;
  RedactionLimits redaction_limits_;
  bool has_redactions_ = false;
  GroupMember self_;
  std::vector<GroupMember> initial_members_;
  std::optional<AssignmentExchange> assignments_;
  std::atomic<bool> has_pending_syncs_ = false;
  std::optional<AccountFollower> accounts_;
  std::optional<Publisher> publisher_;
  std::optional<ConsumerGroup> group_;
  std::optional<MembershipMonitor> membership_monitor_;

  std::vector<PendingSync> pending_syncs_;
  std::vector<KafkaNode> nodes_;
  /// `nodes_` is current once the membership monitor has completed the required refresh.
  std::uint64_t required_refresh_number_ = 0, completed_refresh_number_ = 0;
  Membership membership_;
  bool is_membership_stale_ = true;
  /// From the membership monitor or the account follower.
  std::string background_error_;
  bool is_leaving_ = false;
  std::thread thread_;
};

}  // namespace
}  // namespace kafka

std::unique_ptr<ClusterJournal> open_kafka_journal(KafkaJournalOptions options) {
  return std::make_unique<kafka::KafkaJournal>(std::move(options));
}

}  // namespace waybill
