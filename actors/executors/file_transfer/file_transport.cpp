#include "actors/executors/file_transfer/file_transport.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <list>
#include <thread>

#include <pthread.h>

#include "actors/executors/file_transfer/file_uploader.hpp"

namespace waybill::delivery {
namespace {

/// How long an idle login is kept for the partner's next document.
constexpr std::chrono::seconds file_session_idle_timeout{10};

/// A thread with one login. It exits after `file_session_idle_timeout` without an assignment.
class FileSession {
 public:
  FileSession(const TransportContext& transport_context, const ReportSink& sink, Assignment& first)
      : transport_context_(transport_context), sink_(sink), settings_(first.partner) {
    const std::lock_guard lock(mutex_);
    thread_ = std::thread([this] { run(); });
    assignment_ = std::move(first);
  }

  ~FileSession() {
    close();
    thread_.join();
  }

  /// Moves from `assignment` and returns true if this session is idle and has the same partner settings.
  bool try_assign(Assignment& assignment) {
    const std::lock_guard lock(mutex_);
    if (assignment_ || is_closing_ || assignment.partner != settings_) return false;
    assignment_ = std::move(assignment);
    changed_.notify_one();
    return true;
  }

  void stop(TaskId task, std::uint64_t token, StopReason reason) {
    const std::lock_guard lock(mutex_);
    if (!assignment_ || assignment_->attempt.task != task || assignment_->attempt.token != token ||
        stop_reason_ == reason)
      return;
    stop_reason_ = reason;
    // After `abandon` another attempt may already be using the same remote files.
    canceller_.cancel(/*allows_cleanup=*/reason == StopReason::interrupt);
  }

  void close() {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
    canceller_.cancel();
    changed_.notify_one();
  }

  bool has_ended() const { return has_ended_; }

 private:
  void run() {
    pthread_setname_np(pthread_self(), "file-delivery");
    std::unique_lock lock(mutex_);
    while (changed_.wait_for(lock, file_session_idle_timeout, [&] { return assignment_ || is_closing_; }) &&
           !is_closing_) {
      lock.unlock();
      const Millis start_time = system_clock().steady();
      std::vector reports{upload(*assignment_)};
      lock.lock();
      if (is_closing_) break;
      if (stop_reason_ && reports[0].status != schema::ReportStatus::success) {
        std::string evidence = std::move(reports[0].evidence);
        reports[0] = make_stopped_report(assignment_->attempt, *stop_reason_);
        reports[0].evidence = std::move(evidence);
        if (uploader_) reports[0].message += uploader_->remaining_files_note();
      }
      reports[0].transport_time_ms = system_clock().steady() - start_time;
      // Becomes idle before reporting, since the report triggers the next assignment.
      assignment_.reset();
      stop_reason_.reset();
      canceller_.reset();
      lock.unlock();
      sink_(std::move(reports));
      lock.lock();
    }
    is_closing_ = true;
    lock.unlock();
    uploader_.reset();
    has_ended_ = true;
  }

  schema::ReportT upload(const Assignment& assignment) {
    try {
      if (!uploader_) uploader_.emplace(assignment, transport_context_, canceller_);
      return uploader_->upload(assignment);
    } catch (const std::exception& error) {
      schema::ReportT report = make_report(assignment.attempt, schema::ReportStatus::fail, error.what());
      report.cause = schema::FailureCause::unavailable;
      return report;
    }
  }

  const TransportContext& transport_context_;
  const ReportSink& sink_;
  const std::shared_ptr<const schema::PartnerT> settings_;
  Canceller canceller_;
  std::optional<FileUploader> uploader_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Assignment> assignment_;
  std::optional<StopReason> stop_reason_;
  bool is_closing_ = false;
  std::atomic<bool> has_ended_ = false;
  std::thread thread_;
};

class FileTransport final : public Executor {
 public:
  explicit FileTransport(const TransportContext& transport_context) : transport_context_(transport_context) {}

  ~FileTransport() override {
    for (FileSession& session : sessions_) session.close();
  }

  void set_report_sink(ReportSink sink) override { sink_ = std::move(sink); }

  void start(std::vector<Assignment> assignments) override {
    const std::lock_guard lock(mutex_);
    sessions_.remove_if([](const FileSession& session) { return session.has_ended(); });
    for (Assignment& assignment : assignments) {
      if (std::ranges::any_of(sessions_,
                              [&](FileSession& session) { return session.try_assign(assignment); }))
        continue;
      try {
        sessions_.emplace_back(transport_context_, sink_, assignment);
      } catch (const std::system_error& error) {
        sink_({make_report(assignment.attempt, schema::ReportStatus::fail,
                           std::string("cannot start a thread for the upload: ") + error.what())});
      }
    }
  }

  void stop(TaskId task, std::uint64_t token, StopReason reason) override {
    const std::lock_guard lock(mutex_);
    for (FileSession& session : sessions_) session.stop(task, token, reason);
  }

 private:
  const TransportContext& transport_context_;
  ReportSink sink_;
  std::mutex mutex_;
  std::list<FileSession> sessions_;
};

}  // namespace

std::unique_ptr<Executor> make_file_transport(const TransportContext& transport_context) {
  return std::make_unique<FileTransport>(transport_context);
}

}  // namespace waybill::delivery
