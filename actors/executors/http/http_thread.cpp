#include "actors/executors/http/http_thread.hpp"

#include <algorithm>
#include <deque>
#include <thread>
#include <variant>

#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>
#include <pthread.h>

#include "actors/executors/http/http_partner.hpp"
#include "events/support/mailbox.hpp"

namespace waybill::delivery {
namespace {

constexpr Millis http_cleanup_interval_ms = 10'000;
/// Replies are read between iterations, so a burst for many partners on one fast server reuses a few
/// connections instead of opening one each. The first outcomes are also stored while the remaining requests
/// are sent.
constexpr int starts_per_iteration_max = 32;
/// A handshake takes about this much CPU time, but only once the server has answered. Without this interval
/// between starts, a burst's handshakes would all be in flight before the first of them slowed the loop down.
constexpr Millis handshake_interval_ms = 2;
/// The interval while the thread cannot keep up with the handshakes in flight.
constexpr Millis overload_handshake_interval_ms = 50;

class HttpThread final : public Executor {
 public:
  HttpThread(const TransportContext& transport_context, std::size_t idle_connection_count_max)
      : shared_(transport_context, idle_connection_count_max) {}

  ~HttpThread() override {
    mailbox_.close();
    shared_.multi.wake();
    if (thread_.joinable()) thread_.join();
  }

  void set_report_sink(ReportSink sink) override {
    sink_ = std::move(sink);
    thread_ = std::thread([this] { run(); });
  }

  void start(std::vector<Assignment> assignments) override { post(std::move(assignments)); }

  void stop(TaskId task, std::uint64_t token, StopReason reason) override { post(Stop{task, token, reason}); }

 private:
  struct Stop {
    TaskId task;
    std::uint64_t token;
    StopReason reason;
  };

  struct PartnerQueue {
    explicit PartnerQueue(HttpThread& thread) : entry([this, &thread] { return thread.start_next(*this); }) {}

    std::deque<Assignment> unstarted;
    /// Null before the first start, and if the settings are unusable.
    std::unique_ptr<HttpPartner> partner;
    FairQueue::Entry entry;
  };

  using Message = std::variant<std::vector<Assignment>, Stop>;

  /// The thread waits in epoll rather than on the mailbox.
  void post(Message message) {
    mailbox_.post(std::move(message));
    shared_.multi.wake();
  }

  void handle_messages() {
    for (Message& message : mailbox_.pop_all(std::chrono::seconds(0))) {
      if (const Stop* stop = std::get_if<Stop>(&message)) {
        cancel_delivery(*stop);
      } else {
        for (Assignment& assignment : std::get<std::vector<Assignment>>(message)) {
          PartnerQueue& queue = partners_.try_emplace(assignment.partner.get(), *this).first->second;
          queue.unstarted.push_back(std::move(assignment));
          starts_.push(queue.entry);
        }
      }
    }
  }

  void run() {
    pthread_setname_np(pthread_self(), "http-delivery");
    while (!mailbox_.is_closed()) {
      handle_messages();
      shared_.pools.reuse_released();
      for (int count = 0; count < starts_per_iteration_max && !starts_.empty(); ++count) starts_.run_next();
      absl::erase_if(signing_, [](HttpPartner* partner) {
        if (partner->has_pending_signatures()) partner->sign_next_chunk();
        return !partner->has_pending_signatures();
      });
      start_handshake();
      shared_.multi.run_once(get_wait_timeout_ms());
      if (!shared_.reports.empty()) sink_(std::exchange(shared_.reports, {}));
      release_idle_resources();
    }
  }

  /// At most one for each iteration, so that open connections are served between handshakes.
  void start_handshake() {
    if (shared_.handshakes.empty() || get_handshake_delay_ms() > 0) return;
    last_handshake_time_ = system_clock().steady();
    shared_.handshakes.run_next();
  }

  Millis get_handshake_delay_ms() const {
    const Millis interval_ms =
        shared_.multi.has_deferred_sockets() ? overload_handshake_interval_ms : handshake_interval_ms;
    return std::max<Millis>(last_handshake_time_ + interval_ms - system_clock().steady(), 0);
  }

  Millis get_wait_timeout_ms() const {
    if (!starts_.empty() || !signing_.empty() || !shared_.reports.empty()) return 0;
    return shared_.handshakes.empty() ? http_cleanup_interval_ms : get_handshake_delay_ms();
  }

  /// Returns whether `queue` has more assignments.
  bool start_next(PartnerQueue& queue) {
    Assignment& assignment = queue.unstarted.front();
    schema::ReportT failure = make_report(assignment.attempt, schema::ReportStatus::fail);
    try {
      if (!queue.partner) queue.partner = std::make_unique<HttpPartner>(assignment, shared_);
      HttpPartner& partner = *queue.partner;
      partner.start(std::move(assignment));
      if (partner.has_pending_signatures()) signing_.insert(&partner);
    } catch (const std::exception& error) {
      failure.message = error.what();
      // The partner's settings are unusable, whatever the document.
      failure.cause = schema::FailureCause::unavailable;
      shared_.reports.push_back(std::move(failure));
    }
    queue.unstarted.pop_front();
    return !queue.unstarted.empty();
  }

  void cancel_delivery(const Stop& stop) {
    for (auto& [settings, queue] : partners_) {
      if (queue.partner) queue.partner->stop(stop.task, stop.token, stop.reason);
      if (queue.unstarted.empty()) continue;
      const auto unstarted = std::ranges::find_if(queue.unstarted, [&](const Assignment& assignment) {
        return assignment.attempt.task == stop.task && assignment.attempt.token == stop.token;
      });
      if (unstarted == queue.unstarted.end()) continue;
      shared_.reports.push_back(make_stopped_report(unstarted->attempt, stop.reason));
      queue.unstarted.erase(unstarted);
      if (queue.unstarted.empty()) queue.entry.unlink();
    }
  }

  void release_idle_resources() {
    const Millis now = system_clock().steady();
    if (now - last_cleanup_time_ < http_cleanup_interval_ms) return;
    last_cleanup_time_ = now;
    absl::erase_if(partners_, [&](const auto& entry) {
      const PartnerQueue& queue = entry.second;
      if (!queue.unstarted.empty() || signing_.contains(queue.partner.get())) return false;
      return !queue.partner || queue.partner->release_idle_resources();
    });
    shared_.pools.remove_unused();
  }

  HttpThreadState shared_;
  FairQueue starts_;
  /// An HttpPartner or an assignment keeps its settings alive, so only an empty entry's key can be reused.
  absl::node_hash_map<const schema::PartnerT*, PartnerQueue> partners_;
  Millis last_handshake_time_ = 0;
  absl::flat_hash_set<HttpPartner*> signing_;
  Millis last_cleanup_time_ = system_clock().steady();
  ReportSink sink_;

  Mailbox<Message> mailbox_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Executor> make_http_thread(const TransportContext& transport_context,
                                           std::size_t idle_connection_count_max) {
  return std::make_unique<HttpThread>(transport_context, idle_connection_count_max);
}

}  // namespace waybill::delivery
