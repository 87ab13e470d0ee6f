// Sends this node's requests to the other nodes of the cluster.
#pragma once

#include <atomic>
#include <expected>
#include <map>
#include <mutex>

#include "actors/node/node.hpp"
#include "events/journal/kafka/kafka_journal.hpp"
#include "tools/server/cluster/peer_link.hpp"
#include "tools/server/cluster/tickets.hpp"

namespace waybill::cluster {

/// Accepts a Request for the ticket's shard, and responds with a Reply.
inline constexpr std::string_view request_path = "/internal/request";
/// Accepts a ShardCall for the ticket's shard, and responds with a ShardResponse.
inline constexpr std::string_view shard_call_path = "/internal/shard";
/// Responds with each shard's last stored commit and last applied commit, separated by spaces.
inline constexpr std::string_view progress_path = "/internal/progress";
/// Responds once the node has every acknowledged change of a user, a domain or a service.
inline constexpr std::string_view account_sync_path = "/internal/accounts";

using MembershipPtr = std::shared_ptr<const Membership>;

/// Null unless the node is live.
const KafkaNode* find_node(const Membership& membership, std::string_view name);

/// A call to another node that got no response.
struct CallFailure {
  /// Names the node and the cause.
  std::string detail;
  bool may_have_run = false;
};
using CallResult = std::expected<std::string, CallFailure>;

/// Thread-safe.
class Cluster final : public Peers {
 public:
  struct CallOptions {
    std::string_view path;
    ShardId shard = 0;
    /// 0 waits until the node responds, or leaves the cluster.
    Millis timeout_ms = 0;
    /// False if the call must not delay this node's shutdown.
    bool is_awaited = true;
    /// Called when this node drains.
    std::function<void()> on_drain;
  };

  /// Its timers run on `main_loop`.
  Cluster(Loop& main_loop, const Clock& clock, std::uint64_t incarnation, const Keyring& keyring,
          std::filesystem::path trusted_certificates);

  MembershipPtr get_membership() const;
  /// Call it on the main loop.
  void set_membership(Membership membership);
  bool is_self(const KafkaNode& node) const { return node.incarnation == incarnation_; }
  Tickets& tickets() { return tickets_; }

  void forward(ShardId shard, const Request& request, Loop& loop, ReplyHandler reply) override;
  /// Calls `on_result` on `loop`. Returns the serial for `cancel_call`.
  std::uint64_t call_node(const KafkaNode& node, CallOptions options, std::string_view body, Loop& loop,
                          std::function<void(CallResult)> on_result);
  /// The call fails, unless it has ended.
  void cancel_call(std::uint64_t serial) { link_.cancel(serial); }

  /// A change of an account is acknowledged without a node that has left the cluster. So a node trusts its
  /// account cache only while it holds this lease, which expires if it is frozen or disconnected from Kafka.
  bool has_account_lease() const { return system_clock().steady() < account_lease_expires_at_; }
  /// For a successful `Journal::sync` that began at `started_at`, by `system_clock().steady()`.
  void renew_account_lease(Millis started_at);

  /// Cancels the workers' claims that wait on other nodes, and rejects new ones.
  void drain();
  /// Call it on the main loop. Calls `done` there when no client is waiting for another node's response, or
  /// after 3 seconds.
  void wait_for_pending_calls(std::function<void()> done);

 private:
  struct PendingCall {
    std::uint64_t to;
    bool is_awaited;
    std::function<void()> on_drain;
    /// When the target node was first missing from the membership.
    std::optional<Millis> orphaned_at;
  };

  CallResult read_outcome(const KafkaNode& node, const Ticket& ticket, const PeerLink::Outcome& outcome);
  void cancel_calls_to_departed_nodes();
  void check_pending_calls();
  void extend_account_lease();

  const Clock& clock_;
  const std::uint64_t incarnation_;
  const Keyring& keyring_;
  Tickets tickets_;
  std::atomic<std::uint64_t> last_serial_ = 0;
  std::atomic<bool> is_draining_ = false;
  std::atomic<Millis> account_lease_expires_at_ = 0;
  /// Guards the next three members.
  mutable std::mutex mutex_;
  MembershipPtr membership_ = std::make_shared<const Membership>();
  std::map<std::uint64_t, PendingCall> calls_;
  std::optional<Millis> last_warning_at_;
  std::function<void()> on_calls_finished_;
  Millis pending_calls_deadline_ = 0;
  std::unique_ptr<Timer> departure_timer_;
  std::unique_ptr<Timer> pending_calls_timer_;
  std::unique_ptr<Timer> account_lease_timer_;
  PeerLink link_;
};

}  // namespace waybill::cluster
