#include "tools/server/cluster/cluster.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include <spdlog/spdlog.h>

#include "events/support/buffers.hpp"

namespace waybill::cluster {
namespace {

/// Added to a claim's `wait_ms`. Longer than the owner's timeout for Kafka.
constexpr Millis forward_timeout_ms = 20'000;
/// A node that left gracefully still responds; a frozen node never does.
constexpr Millis departure_grace_ms = 1'000;
constexpr Millis pending_calls_timeout_ms = 3'000, pending_calls_check_ms = 5;
constexpr Millis warning_interval_ms = 10'000;
/// Shorter than a group session.
constexpr Millis account_lease_ms = 1'000;

Reply make_unreachable_owner_reply() {
  return make_error_reply(
      {ErrorKind::unavailable, std::string(no_owner_code), "the shard's owner cannot be reached"});
}

}  // namespace

const KafkaNode* find_node(const Membership& membership, std::string_view name) {
  const auto found = std::ranges::find(membership.nodes, name, &KafkaNode::name);
  return found == membership.nodes.end() ? nullptr : &*found;
}

Cluster::Cluster(Loop& main_loop, const Clock& clock, std::uint64_t incarnation, const Keyring& keyring,
                 std::filesystem::path trusted_certificates)
    : clock_(clock),
      incarnation_(incarnation),
      keyring_(keyring),
      tickets_(keyring),
      departure_timer_(main_loop.make_timer([this] { cancel_calls_to_departed_nodes(); })),
      pending_calls_timer_(main_loop.make_timer([this] { check_pending_calls(); })),
      account_lease_timer_(main_loop.make_timer([this] { extend_account_lease(); })),
      link_(std::move(trusted_certificates)) {
  main_loop.post([this] { extend_account_lease(); });
}

MembershipPtr Cluster::get_membership() const {
  const std::lock_guard lock(mutex_);
  return membership_;
}

void Cluster::set_membership(Membership membership) {
  {
    const std::lock_guard lock(mutex_);
    membership_ = std::make_shared<const Membership>(std::move(membership));
  }
  cancel_calls_to_departed_nodes();
}

void Cluster::forward(ShardId shard, const Request& request, Loop& loop, ReplyHandler reply) {
  const schema::ClaimT* claim = request.body.AsClaim();
  if (claim && !claim->incarnation && is_draining_) {
    return reply(make_error_reply(
        {ErrorKind::unavailable, "draining", "this node is shutting down and starts no more attempts"}));
  }
  const MembershipPtr membership = get_membership();
  const KafkaNode* node =
      shard < membership->keepers.size() ? find_node(*membership, membership->keepers[shard].owner) : nullptr;
  // A node that is disconnected from Kafka may have missed the revocation of the caller's rights.
  if (!node || is_self(*node) || membership->is_disconnected) return reply(make_unreachable_owner_reply());

  CallOptions options{request_path, shard, forward_timeout_ms + (claim ? claim->wait_ms : 0)};
  if (claim && claim->wait_ms && claim->incarnation) options.is_awaited = false;
  if (claim && claim->wait_ms && !claim->incarnation) {
    options.on_drain = [this, &loop, shard, domain = request.domain, waiter = claim->waiter] {
      forward(shard, make_request(domain, {}, schema::CancelClaimT{.waiter = waiter}), loop,
              [](const Reply&) {});
    };
  }
  call_node(*node, std::move(options), pack(request), loop,
            [reply = std::move(reply)](const CallResult& result) {
              if (result) return reply(unpack<schema::Reply>(*result));
              if (!result.error().may_have_run) return reply(make_unreachable_owner_reply());
              reply(make_error_reply({ErrorKind::unavailable, "owner_lost",
                                      result.error().detail + "; the request may have been stored"}));
            });
}

std::uint64_t Cluster::call_node(const KafkaNode& node, CallOptions options, std::string_view body,
                                 Loop& loop, std::function<void(CallResult)> on_result) {
  const Ticket ticket{incarnation_, node.incarnation, ++last_serial_, options.shard,
                      keyring_.find_shared_secret({node.secret_fingerprints})};
  {
    const std::lock_guard lock(mutex_);
    calls_[ticket.serial] = {node.incarnation, options.is_awaited, std::move(options.on_drain)};
  }
  auto on_outcome = [this, &loop, node, ticket,
                     on_result = std::move(on_result)](PeerLink::Outcome outcome) mutable {
    loop.post([this, node = std::move(node), ticket, on_result = std::move(on_result),
               outcome = std::move(outcome)] {
      on_result(read_outcome(node, ticket, outcome));
      const std::lock_guard lock(mutex_);
      calls_.erase(ticket.serial);
    });
  };
  link_.post({ticket.serial, node.url + std::string(options.path),
              fmt::format("{}: {}", ticket_header, tickets_.encode(ticket)),
              tickets_.seal(ticket, Tickets::Part::request, body), options.timeout_ms,
              std::move(on_outcome)});
  return ticket.serial;
}

CallResult Cluster::read_outcome(const KafkaNode& node, const Ticket& ticket,
                                 const PeerLink::Outcome& outcome) {
  if (outcome.status == 200) {
    if (auto body = tickets_.open(ticket, Tickets::Part::response, outcome.body)) return std::move(*body);
  }
  const std::string cause =
      outcome.status == 200   ? "the response is not from a node of this cluster"
      : outcome.status == 401 ? "it rejects this node's ticket; set the same WAYBILL_SECRET on both"
      : outcome.status == 421 ? "a different node listens at that URL; check its --advertise"
      : outcome.status        ? fmt::format("it returned HTTP status {}", outcome.status)
                              : outcome.body;
  std::string detail = fmt::format("the request to node {} at {} failed: {}", node.name, node.url, cause);
  const std::lock_guard lock(mutex_);
  if (!outcome.is_cancelled &&
      (!last_warning_at_ || clock_.steady() > *last_warning_at_ + warning_interval_ms)) {
    last_warning_at_ = clock_.steady();
    spdlog::warn("{}", detail);
  }
  const bool is_rejected = outcome.status == 401 || outcome.status == 421 ||
                           (outcome.status == 503 && outcome.body.contains("\"starting\""));
  return std::unexpected(CallFailure{std::move(detail), outcome.was_sent && !is_rejected});
}

void Cluster::cancel_calls_to_departed_nodes() {
  const std::lock_guard lock(mutex_);
  bool has_orphaned_calls = false;
  for (auto& [serial, call] : calls_) {
    if (std::ranges::contains(membership_->nodes, call.to, &KafkaNode::incarnation)) {
      call.orphaned_at.reset();
      continue;
    }
    has_orphaned_calls = true;
    if (!call.orphaned_at) call.orphaned_at = clock_.steady();
    if (clock_.steady() >= *call.orphaned_at + departure_grace_ms) link_.cancel(serial);
  }
  if (has_orphaned_calls) departure_timer_->schedule_in(departure_grace_ms / 4);
}

void Cluster::renew_account_lease(Millis started_at) {
  account_lease_expires_at_ = started_at + account_lease_ms;
}

void Cluster::extend_account_lease() {
  const Millis now = system_clock().steady();
  if (now < account_lease_expires_at_ && !get_membership()->is_disconnected) renew_account_lease(now);
  account_lease_timer_->schedule_in(account_lease_ms / 4);
}

void Cluster::drain() {
  is_draining_ = true;
  std::unique_lock lock(mutex_);
  const auto calls = calls_;
  lock.unlock();
  for (const auto& [serial, call] : calls) {
    if (call.on_drain) call.on_drain();
  }
}

void Cluster::wait_for_pending_calls(std::function<void()> done) {
  on_calls_finished_ = std::move(done);
  pending_calls_deadline_ = clock_.steady() + pending_calls_timeout_ms;
  pending_calls_timer_->schedule_in(0);
}

void Cluster::check_pending_calls() {
  std::unique_lock lock(mutex_);
  const bool is_waiting = std::ranges::any_of(calls_ | std::views::values, &PendingCall::is_awaited);
  lock.unlock();
  if (is_waiting && clock_.steady() < pending_calls_deadline_)
    return pending_calls_timer_->schedule_in(pending_calls_check_ms);
  std::exchange(on_calls_finished_, nullptr)();
}

}  // namespace waybill::cluster
