// Tracks the members of the consumer group.
#pragma once

#include <atomic>
#include <thread>

#include "events/journal/kafka/admin.hpp"
#include "events/journal/kafka/membership_client_id.hpp"
#include "events/support/mailbox.hpp"

namespace waybill::kafka {

/// Waits until no member conflicts with `self`, and returns the members. A member conflicts if it has the
/// same name, if `self` lacks its current secret, or if it advertises no commit format. Throws if such a
/// member is alive.
std::vector<GroupMember> wait_until_joinable(Admin& admin, const KafkaSettings& settings,
                                             const GroupMember& self);

/// Polls the member list, and calls its listeners, on its own thread.
class MembershipMonitor {
 public:
  struct Listeners {
    /// One node per name, including this node, sorted by name. The list was requested after the call of
    /// `refresh` that returned `refresh_number`.
    std::function<void(std::vector<KafkaNode>, std::uint64_t refresh_number)> on_listed;
    /// A live member that joined earlier conflicts with this node.
    std::function<void(std::string)> on_rejected;
  };

  MembershipMonitor(Admin& admin, KafkaSettings settings, GroupMember self, Listeners listeners);
  ~MembershipMonitor();

  std::uint64_t refresh() {
    const std::uint64_t number = ++refresh_number_;
    signal_.wake();
    return number;
  }

 private:
  void run();

  Admin& admin_;
  const KafkaSettings settings_;
  const GroupMember self_;
  const Listeners listeners_;
  std::atomic<std::uint64_t> refresh_number_ = 0;
  Mailbox<int> signal_;
  std::thread thread_;
};

/// Returns the newest member of each name. `self` always represents its own name.
std::vector<KafkaNode> list_nodes(std::vector<GroupMember> members, const GroupMember& self);

}  // namespace waybill::kafka
