#include "projections/runtime/projector.hpp"

#include <pthread.h>

#include <spdlog/spdlog.h>

namespace waybill {
namespace {

/// Most tasks start and finish within this delay, so their rows are written only once.
constexpr std::chrono::milliseconds write_delay{500};
constexpr std::chrono::seconds write_retry_delay{2};
/// Fewer queued bytes do not wake the thread before its write deadline.
constexpr std::size_t wakeup_threshold_bytes = 256 * 1024;
/// Beyond this size, commits are not queued but read back from the journal.
constexpr std::size_t queued_bytes_max = 32 * 1024 * 1024;

}  // namespace

Projector::Projector(std::filesystem::path file, ShardId shard, Journal& journal, std::string journal_id,
                     Dispatch dispatch, RedactionListener on_redactions_folded, std::stop_token stop_token)
    : file_(std::move(file)),
      journal_(journal),
      journal_id_(std::move(journal_id)),
      shard_(shard),
      dispatch_(std::move(dispatch)),
      on_redactions_folded_(std::move(on_redactions_folded)),
      reader_(journal.open_reader()),
      prefetch_reader_(journal.open_reader()),
      stop_token_(std::move(stop_token)) {
  const auto catch_up = [this] {
    open_writer();
    fold_journal();
    commit();
  };
  try {
    is_rebuilding_ = !std::filesystem::exists(file_);
    work_.needs_rebuild = is_rebuilding_ && !std::filesystem::exists(temporary_path_);
    if (!is_rebuilding_) remove_database(temporary_path_);
    catch_up();
  } catch (const std::exception& error) {
    if (!is_views_corruption(error)) throw;
    spdlog::warn("rebuilding the views: {}", error.what());
    work_.needs_rebuild = true;
    catch_up();
  }
  stop_token_ = {};
  if (!writer_->has_time_series()) inbox_.wake();
  thread_ = std::thread([this] { run(); });
  pthread_setname_np(thread_.native_handle(), fmt::format("views-{}", shard_).c_str());
}

Projector::~Projector() { stop(); }

void Projector::stop() {
  inbox_.close();
  if (thread_.joinable()) thread_.join();
}

void Projector::enqueue_commit(CommitPtr commit) {
  const std::size_t size = commit->bytes().size();
  const std::uint64_t dequeued_bytes = dequeued_bytes_;
  const std::uint64_t queued_bytes = (enqueued_bytes_ += size) - dequeued_bytes;
  QueuedCommit message{queued_bytes > queued_bytes_max ? nullptr : std::move(commit), size};
  if (queued_bytes >= wakeup_threshold_bytes) {
    inbox_.post(std::move(message));
  } else {
    inbox_.post_deferred(std::move(message));
  }
}

template <class Request>
void Projector::post_request(Request request) {
  Message message(std::move(request));
  if (inbox_.post(std::move(message))) return;
  // NOLINTNEXTLINE(bugprone-use-after-move): a rejected message is not moved from.
  std::get<Request>(message).on_failure(make_shard_not_kept_error(shard_));
}

void Projector::submit(PendingRead read) {
  if (can_read_immediately(read.freshness)) return dispatch_(std::move(read));
  post_request(std::move(read));
}

bool Projector::can_read_immediately(Freshness freshness) const {
  const std::uint64_t written_bytes = written_bytes_;
  const std::uint64_t unwritten_bytes = enqueued_bytes_ - written_bytes;
  if (is_disk_failing_ || is_rebuilding_ || is_corrupt_) return false;
  // With a large backlog a write follows soon, so the file is recent.
  return unwritten_bytes == 0 ||
         (freshness == Freshness::recent && unwritten_bytes >= wakeup_threshold_bytes);
}

void Projector::submit(PendingCount count) { post_request(std::move(count)); }
void Projector::flush(std::function<void()> done) { inbox_.post(FlushRequest{std::move(done)}); }
void Projector::add_observer(EventObserver observer) { inbox_.post_deferred(std::move(observer)); }

void Projector::report_corruption(std::uint64_t generation) {
  const std::scoped_lock lock(rebuild_mutex_);
  if (generation != generation_) return;
  is_corrupt_ = is_rebuild_requested_ = true;
  inbox_.wake();
}

bool Projector::rebuild_and_wait(std::uint64_t generation) {
  std::unique_lock lock(rebuild_mutex_);
  const std::uint64_t failure_count = failure_count_;
  lock.unlock();
  report_corruption(generation);
  lock.lock();
  rebuild_ended_.wait(lock, [&] { return generation_ != generation || failure_count_ != failure_count; });
  return generation_ != generation;
}

std::size_t Projector::lag_bytes() const {
  const std::uint64_t folded = folded_bytes_;
  return enqueued_bytes_ - folded;
}

void Projector::run() {
  for (bool is_stopping = false; !is_stopping;) {
    // Read before popping, so that every message that preceded `stop` is still processed.
    is_stopping = inbox_.is_closed();
    wait_for_work();
    if (is_stopping) write_deadline_ = Time{};
    process_work_with_recovery();
  }
  background_rebuild_.reset();
}

void Projector::wait_for_work() {
  if (!write_deadline_) inbox_.wait_for_message();
  const Time now = std::chrono::steady_clock::now();
  const Time deadline = write_deadline_.value_or(now + write_delay);
  for (Message& message : inbox_.pop_all(deadline - now)) add_to_work(std::move(message));
  if (dequeued_bytes_ != written_bytes_) write_deadline_ = deadline;
  const std::scoped_lock lock(rebuild_mutex_);
  work_.needs_rebuild |= std::exchange(is_rebuild_requested_, false);
}

void Projector::add_to_work(Message message) {
  if (auto* queued = std::get_if<QueuedCommit>(&message)) {
    dequeued_bytes_ += queued->size;
    work_.is_behind |= !queued->commit;
    if (queued->commit) work_.commits.push_back(std::move(queued->commit));
  } else if (auto* read = std::get_if<PendingRead>(&message)) {
    work_.reads.push_back(std::move(*read));
  } else if (auto* count = std::get_if<PendingCount>(&message)) {
    work_.counts.push_back(std::move(*count));
  } else if (auto* flush = std::get_if<FlushRequest>(&message)) {
    work_.is_behind = true;
    work_.flushes.push_back(std::move(*flush));
  } else {
    observers_.push_back(std::get<EventObserver>(std::move(message)));
  }
}

void Projector::process_work_with_recovery() {
  for (int attempt_count = 1;; ++attempt_count) {
    try {
      return process_work();
    } catch (const std::exception& error) {
      writer_.reset();
      write_deadline_ = std::chrono::steady_clock::now() + write_retry_delay;
      if (attempt_count == 2) return fail_pending_requests(error);
      if (is_views_corruption(error)) {
        spdlog::warn("rebuilding the views: {}", error.what());
        is_corrupt_ = work_.needs_rebuild = true;
      } else if (!is_disk_failing_.exchange(true)) {
        spdlog::error("cannot write the views, and will retry: {}", error.what());
      }
    }
  }
}

void Projector::process_work() {
  // Moved out first, so that a failure to open the writer does not retain them. `open_writer` reads them
  // back.
  const std::vector<CommitPtr> commits = std::exchange(work_.commits, {});
  if (!writer_ || work_.needs_rebuild) open_writer();
  for (const CommitPtr& commit : commits) {
    const CommitNumber head = writer_->head(shard_).number;
    if (commit->number() == head + 1) fold(*commit);
    work_.is_behind |= commit->number() > head + 1;
  }
  if (work_.is_behind) fold_journal();
  // While writes fail the lag grows, which applies back-pressure to the shards.
  if (!is_disk_failing_) folded_bytes_ = dequeued_bytes_.load();

  for (const PendingCount& count : std::exchange(work_.counts, {})) {
    writer_->counts().for_each_count(count.filter.to_group_predicate(), count.visit);
    count.done();
  }

  const bool is_due = write_deadline_ && std::chrono::steady_clock::now() >= *write_deadline_;
  const bool is_requested = is_rebuilding_ || !work_.reads.empty() || !work_.flushes.empty();
  if (is_due || (is_requested && !is_disk_failing_)) {
    commit();
    for (const FlushRequest& flush : std::exchange(work_.flushes, {})) flush.done();
  }
  dispatch_reads();
  advance_background_rebuild();
}

/// A rebuild can fail, and be resumed, after its temporary file has been renamed to `file_`.
bool Projector::is_using_temporary_file() const { return is_rebuilding_ && !std::filesystem::exists(file_); }

void Projector::open_writer() {
  writer_.reset();
  if (work_.needs_rebuild) {
    background_rebuild_.reset();
    remove_database(file_);
    create_views_file(temporary_path_, journal_id_);
    work_.needs_rebuild = false;
    is_rebuilding_ = true;
  }
  writer_.emplace(is_using_temporary_file() ? temporary_path_ : file_, *reader_, journal_.shard_count(),
                  journal_id_);
  if (writer_->file().prepare_cached("SELECT 1 FROM shards WHERE shard <> ?").query(shard_).next())
    throw CorruptViewsError(fmt::format("{} has other shards than shard {}", file_.string(), shard_));
  // A rebuild is too large for memory.
  if (is_disk_failing_ && !is_rebuilding_) writer_->disable_cache_spill();
  work_.is_behind = true;
}

void Projector::fold_journal() {
  writer_->fold_journal(shard_, reader_->read_head(shard_).number, *prefetch_reader_,
                        [this](const Commit& commit) { fold(commit); });
  work_.is_behind = false;
}

void Projector::fold(const Commit& commit) {
  if (stop_token_.stop_requested()) throw std::runtime_error("the replay was cancelled");
  const bool is_new = commit.number() > observed_commit_;
  if (is_new) observed_commit_ = commit.number();
  writer_->fold(commit, is_new ? std::span(observers_) : std::span<EventObserver>());
  if (!write_deadline_) write_deadline_ = std::chrono::steady_clock::now() + write_delay;
  if (!writer_->is_full()) return;
  if (is_disk_failing_ && !is_rebuilding_) return writer_->stage();
  writer_->commit();
  if (!is_rebuilding_) publish_progress();
}

void Projector::publish_progress() {
  ++transaction_count_;
  applied_commit_ = writer_->head(shard_).number;
  // Until it is reported, the erasure stays pending.
  if (writer_->has_old_message_pages()) return;
  // Reported only now, because folding a Removal reads the removed frames.
  const CommitNumber last = writer_->get_last_redaction(shard_);
  if (std::exchange(reported_redaction_, last) != last) on_redactions_folded_(shard_, last);
}

void Projector::commit() {
  writer_->commit();
  if (is_using_temporary_file()) install_temporary_file();
  write_deadline_.reset();
  if (writer_->has_old_message_pages()) write_deadline_ = std::chrono::steady_clock::now() + write_delay;
  folded_bytes_ = dequeued_bytes_.load();
  if (is_rebuilding_) {
    const std::scoped_lock lock(rebuild_mutex_);
    ++generation_;
    is_rebuilding_ = is_corrupt_ = is_rebuild_requested_ = false;
    rebuild_ended_.notify_all();
  }
  publish_progress();
  // Last, because it lets reads bypass this thread.
  written_bytes_ = dequeued_bytes_.load();
  if (is_disk_failing_.exchange(false)) {
    spdlog::info("the views can be written again");
    open_writer();
  }
}

void Projector::install_temporary_file() {
  writer_.reset();
  replace_database(temporary_path_, file_);
  writer_.emplace(file_, *reader_, journal_.shard_count(), journal_id_);
}

void Projector::advance_background_rebuild() {
  if (writer_->has_time_series() || is_disk_failing_ || inbox_.is_closed()) return;
  if (!background_rebuild_) {
    spdlog::info("rebuilding the time series in the background; charts are unavailable until it ends");
    background_rebuild_.emplace(
        temporary_path_, shard_, journal_, journal_id_, [this] { return get_applied_commit(); },
        [this] { inbox_.wake(); });
    return;
  }
  if (!background_rebuild_->is_ready()) return;
  commit();
  const bool is_finished = background_rebuild_->finish();
  background_rebuild_.reset();
  // The next iteration starts a new rebuild.
  if (!is_finished) return inbox_.wake();
  is_rebuilding_ = true;
  install_temporary_file();
  commit();
  spdlog::info("the time series are rebuilt");
}

void Projector::dispatch_reads() {
  if (is_disk_failing_ && !work_.reads.empty()) writer_->stage();
  for (PendingRead& read : std::exchange(work_.reads, {})) {
    if (!is_disk_failing_) {
      dispatch_(std::move(read));
    } else {
      read.run(writer_->file(), *reader_, [this] { report_corruption(generation_); });
    }
  }
}

void Projector::fail_pending_requests(const std::exception& error) {
  const RequestError request_error = to_request_error(error);
  for (const PendingRead& read : std::exchange(work_.reads, {})) read.on_failure(request_error);
  for (const PendingCount& count : std::exchange(work_.counts, {})) count.on_failure(request_error);
  const std::scoped_lock lock(rebuild_mutex_);
  ++failure_count_;
  rebuild_ended_.notify_all();
}

}  // namespace waybill
