#include "tools/server/engine/polling/poll_scheduler.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <limits>
#include <map>
#include <mutex>
#include <thread>
#include <variant>

#include <absl/strings/ascii.h>
#include <pthread.h>
#include <spdlog/spdlog.h>

#include "actors/node/node.hpp"
#include "events/support/job_threads.hpp"
#include "events/support/mailbox.hpp"
#include "projections/entities/account_cache.hpp"
#include "tools/server/engine/engine_settings.hpp"
#include "tools/server/engine/polling/directory_poller.hpp"

namespace waybill {
namespace {

/// For each domain, so that one's unresponsive servers delay no other's polls.
constexpr int domain_polls_max = 16;
constexpr std::chrono::milliseconds poll_check_interval{50};
/// For a message that differs only in a number, such as a duration, which must not cost a commit in each
/// poll.
constexpr Millis poll_error_update_ms = 60'000;

/// The due time of a partner whose poll is running.
constexpr Millis poll_running_time = std::numeric_limits<Millis>::max();

std::string remove_digits(std::string text) {
  std::erase_if(text, absl::ascii_isdigit);
  return text;
}

/// One version of a partner's settings, for as long as its shard has them.
class PolledPartner {
 public:
  PolledPartner(Entity partner, ShardId shard, Node& node, const delivery::TransportContext& transports)
      : partner_(std::move(partner)),
        shard_(shard),
        node_(node),
        poller_(partner_, transports, canceller_, std::bind_front(&PolledPartner::send_request, this)) {}

  const std::string& domain() const { return partner_.domain; }
  void cancel() { canceller_.cancel(); }
  bool is_cancelled() { return canceller_.is_cancelled(); }
  bool is_running() const { return due_at_ == poll_running_time; }
  Millis due_at() const { return due_at_; }
  bool is_shard_loaded() const { return node_.owns_shard(shard_); }
  void set_due_time(Millis due_at) { due_at_ = due_at; }

  void run_poll() {
    pthread_setname_np(pthread_self(), "poll");
    const DirectoryPoller::Result result = poller_.poll();
    const Millis now = system_clock().steady();
    // A new file need not wait for a long interval to be claimed, or then to be removed. Two rechecks suffice
    // for that, and more would let a busy directory override `interval_ms`.
    const schema::PollT& settings = *partner_.partner->poll;
    const bool needs_recheck =
        (result.has_unstable_file && recheck_count_ == 0) || (result.has_new_claim && recheck_count_ < 2);
    recheck_count_ = needs_recheck ? recheck_count_ + 1 : 0;
    // Until a poll has tried to remove the files, it cannot show that a stored error about one has ended.
    if (recorded_error_ || !needs_recheck || !result.error.empty()) record_error(result.error, now);
    due_at_ =
        now + (needs_recheck ? std::min(settings.interval_ms, settings.stable_ms) : settings.interval_ms);
  }

 private:
  /// Waits while the shard is overloaded, which slows the download.
  Reply send_request(const Request& request) {
    const auto replies = std::make_shared<Mailbox<Reply>>();
    bool is_pending = false;
    while (!is_cancelled()) {
      if (!std::exchange(is_pending, true))
        node_.send_local_request(shard_, request,
                                 [replies](Reply reply) { replies->post(std::move(reply)); });
      std::optional<Reply> reply = replies->pop(poll_check_interval);
      if (!reply) continue;
      if (!reply->problem) return std::move(*reply);
      if (ErrorKind{reply->problem->kind} != ErrorKind::overloaded) throw to_request_error(*reply->problem);
      std::this_thread::sleep_for(poll_check_interval);
      is_pending = false;
    }
    throw std::runtime_error("the poll was cancelled");
  }

  void record_error(const std::string& error, Millis now) {
    const bool is_throttled = recorded_error_ && remove_digits(*recorded_error_) == remove_digits(error) &&
                              now < recorded_at_ + poll_error_update_ms;
    if (error == recorded_error_ || is_throttled || is_cancelled()) return;
    if (!error.empty())
      spdlog::warn("the poll of partner {} of domain {} failed: {}", partner_.name, partner_.domain, error);
    schema::ChangeEntityT change;
    change.verb = ChangeType::poll;
    change.reason = error;
    change.entity = std::make_unique<Entity>();
    change.entity->subject = EntityType::partner;
    change.entity->name = partner_.name;
    try {
      send_request(make_request(partner_.domain, std::string(by_server), std::move(change)));
      recorded_error_ = error;
      recorded_at_ = now;
    } catch (const std::runtime_error&) {
      // The shard may have stored it, so the next result is sent in any case.
      recorded_error_.reset();
    }
  }

  const Entity partner_;
  const ShardId shard_;
  Node& node_;
  delivery::Canceller canceller_;
  DirectoryPoller poller_;
  /// On the steady clock.
  std::atomic<Millis> due_at_ = 0;
  Millis recorded_at_ = 0;
  std::optional<std::string> recorded_error_;
  /// The consecutive polls that have been scheduled early.
  int recheck_count_ = 0;
};

}  // namespace

class PollScheduler::Impl {
 public:
  Impl(const EngineSettings& settings, Node& node, const AccountCache& accounts)
      : node_(node),
        accounts_(accounts),
        transports_{
            delivery::CredentialVault(settings.node.keyring),
            delivery::AddressPolicy(settings.allowed_networks, settings.partner_connections.egress_proxy),
            {},
            settings.partner_connections.max_age_ms} {}

  std::shared_ptr<void> start_poll(const Entity& entity) {
    const auto partner = std::make_shared<PolledPartner>(
        entity, accounts_.get_placement(entity.domain)->home_shard, node_, transports_);
    const std::lock_guard lock(mutex_);
    if (wakeups_.is_closed()) return nullptr;
    if (!thread_.joinable()) thread_ = std::thread(&Impl::run, this);
    partners_.push_back(partner);
    wakeups_.wake();
    return {nullptr, [partner](void*) { partner->cancel(); }};
  }

  void request_stop() {
    const std::lock_guard lock(mutex_);
    wakeups_.close();
    for (const auto& partner : partners_) partner->cancel();
  }

  void stop() {
    request_stop();
    if (thread_.joinable()) thread_.join();
    jobs_.stop();
  }

 private:
  void run() {
    pthread_setname_np(pthread_self(), "poll-scheduler");
    while (!wakeups_.is_closed()) wakeups_.pop_all(std::chrono::milliseconds(start_due_polls()));
  }

  /// Returns how long nothing will be due, unless a poll ends or a partner is added.
  Millis start_due_polls() {
    const std::lock_guard lock(mutex_);
    std::erase_if(partners_,
                  [](const auto& partner) { return !partner->is_running() && partner->is_cancelled(); });
    std::map<std::string_view, int> running_counts;
    std::multimap<Millis, std::shared_ptr<PolledPartner>> due_partners;
    const Millis now = system_clock().steady();
    Millis idle_ms = 60'000;
    for (const auto& partner : partners_) {
      const Millis due_at = partner->due_at();
      running_counts[partner->domain()] += due_at == poll_running_time;
      if (due_at <= now && partner->is_shard_loaded()) {
        due_partners.emplace(due_at, partner);
      } else {
        // Nothing signals that a shard has been loaded.
        idle_ms = std::min(idle_ms, due_at > now ? due_at - now : poll_check_interval.count());
      }
    }
    for (const auto& [due_at, partner] : due_partners) {
      if (++running_counts[partner->domain()] > domain_polls_max || start_job(partner)) continue;
      idle_ms = std::min<Millis>(idle_ms, 1'000);
    }
    return idle_ms;
  }

  bool start_job(const std::shared_ptr<PolledPartner>& partner) try {
    partner->set_due_time(poll_running_time);
    jobs_.start_job([this, partner](const std::stop_token&) {
      partner->run_poll();
      wakeups_.wake();
    });
    return true;
  } catch (const std::system_error& error) {
    spdlog::error("cannot start a thread for a poll: {}", error.what());
    partner->set_due_time(system_clock().steady() + 1'000);
    return false;
  }

  Node& node_;
  const AccountCache& accounts_;
  const delivery::TransportContext transports_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<PolledPartner>> partners_;
  Mailbox<std::monostate> wakeups_;
  JobThreads jobs_;
  /// Started for the first partner.
  std::thread thread_;
};

PollScheduler::PollScheduler(const EngineSettings& settings, Node& node, const AccountCache& accounts)
    : impl_(std::make_unique<Impl>(settings, node, accounts)) {}

PollScheduler::~PollScheduler() { stop(); }

std::shared_ptr<void> PollScheduler::start_poll(const Entity& partner) { return impl_->start_poll(partner); }

void PollScheduler::request_stop() { impl_->request_stop(); }

void PollScheduler::stop() { impl_->stop(); }

}  // namespace waybill
