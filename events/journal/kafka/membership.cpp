#include "events/journal/kafka/membership.hpp"

#include <algorithm>
#include <span>

#include <spdlog/spdlog.h>

#include "events/journal/kafka/consumer_group.hpp"

namespace waybill::kafka {
namespace {

constexpr std::chrono::milliseconds unstable_poll_interval{250};
constexpr std::chrono::milliseconds stable_poll_interval{3'000};

struct MemberList {
  std::vector<GroupMember> members;
  /// No rebalance is in progress. During one, dead members do not always time out.
  bool is_stable = true;
};

// Not rd_kafka_DescribeConsumerGroups, which can abort the process when it times out (librdkafka #4605).
std::optional<MemberList> list_members(const Client& client, const KafkaSettings& settings) {
  const rd_kafka_group_list* found = nullptr;
  const auto error = rd_kafka_list_groups(client.get(), get_group_name(settings).c_str(), &found, 1'500);
  // A partial answer lacks only the brokers that are down.
  if (error && error != RD_KAFKA_RESP_ERR__PARTIAL) return std::nullopt;
  const Owned<const rd_kafka_group_list, rd_kafka_group_list_destroy> groups(found);
  if (error && groups->group_cnt == 0) return std::nullopt;

  MemberList member_list;
  for (const auto& group : std::span(groups->groups, groups->group_cnt)) {
    if (group.err) return std::nullopt;
    member_list.is_stable = std::string_view(group.state) == "Stable";
    for (const auto& kafka_member : std::span(group.members, group.member_cnt)) {
      if (auto member = parse_client_id(kafka_member.client_id))
        member_list.members.push_back(std::move(*member));
    }
  }
  return member_list;
}

/// rd_kafka_list_groups queries every broker that its client has ever seen, and fails if one rejects the
/// connection. After a failure this class creates a new client, which sees only the live brokers.
class MemberLister {
 public:
  MemberLister(const Admin& admin, const KafkaSettings& settings) : admin_(admin), settings_(settings) {}

  std::optional<MemberList> list() {
    if (std::exchange(failed_, true)) {
      replacement_client_.emplace(settings_, Client::Role{.type = RD_KAFKA_PRODUCER});
      if (!replacement_client_->fetch_metadata(nullptr, 1'500)) return std::nullopt;
    }
    auto member_list = list_members(replacement_client_ ? *replacement_client_ : admin_.client(), settings_);
    failed_ = !member_list;
    return member_list;
  }

 private:
  const Admin& admin_;
  const KafkaSettings& settings_;
  std::optional<Client> replacement_client_;
  bool failed_ = false;
};

auto get_join_order(const GroupMember& member) {
  return std::pair(member.joined_at, member.node.incarnation);
}

/// A member that this node cannot run beside.
struct Conflict {
  KafkaNode node;
  std::string reason;
  /// Both nodes can use the journal until one exits.
  bool is_duplicate_name = false;
};

/// Returns a conflict with a member that joined before `self`, preferring one that is not a duplicate name.
std::optional<Conflict> find_conflict(std::vector<GroupMember> members, const GroupMember& self) {
  std::ranges::sort(members, {}, get_join_order);
  std::optional<Conflict> duplicate_name;
  for (const GroupMember& member : members) {
    if (get_join_order(member) >= get_join_order(self)) break;
    const KafkaNode& node = member.node;
    if (node.name == self.node.name && !duplicate_name) {
      duplicate_name = {node,
                        fmt::format("a live node at {} is named {} already; choose another name with --node",
                                    node.url, node.name),
                        true};
    }
    if (member.mirror_id == self.mirror_id) continue;
    if (!member.advertises_format) {
      return Conflict{node, fmt::format("node {} at {} runs an older waybill, which "
                                        "cannot run beside this version; stop all nodes, then start each "
                                        "with this version",
                                        node.name, node.url)};
    }
    // The members may be using that secret already, for stored credentials and for calls between nodes.
    if (!std::ranges::contains(self.node.secret_fingerprints, node.secret_fingerprints.front())) {
      return Conflict{node,
                      fmt::format("node {} at {} has a different WAYBILL_SECRET; set the same value on every "
                                  "node or, during a rotation, set WAYBILL_SECRET to the new secret and "
                                  "WAYBILL_SECRET_PREVIOUS to the old one",
                                  node.name, node.url)};
    }
  }
  return duplicate_name;
}

/// Distinguishes a live conflicting member from a dead one, which leaves the group within a session timeout.
class LiveConflictDetector {
 public:
  explicit LiveConflictDetector(const KafkaSettings& settings)
      : liveness_timeout_(get_session_timeout(settings) + std::chrono::seconds(1)) {}

  /// Throws once the same member has conflicted, in a stable group, for longer than a session timeout.
  void observe(const std::optional<Conflict>& conflict, bool is_stable) {
    const std::uint64_t incarnation = conflict && is_stable ? conflict->node.incarnation : 0;
    if (std::exchange(incarnation_, incarnation) != incarnation) first_seen_at_ = now();
    if (incarnation && now() >= first_seen_at_ + liveness_timeout_)
      throw std::runtime_error(conflict->reason);
  }

 private:
  const std::chrono::milliseconds liveness_timeout_;
  std::uint64_t incarnation_ = 0;
  Time first_seen_at_;
};

}  // namespace

std::vector<KafkaNode> list_nodes(std::vector<GroupMember> members, const GroupMember& self) {
  std::ranges::sort(members, {}, get_join_order);
  members.push_back(self);
  std::map<std::string, KafkaNode> by_name;
  for (const GroupMember& member : members) by_name[member.node.name] = member.node;
  std::vector<KafkaNode> nodes;
  for (auto& [name, node] : by_name) nodes.push_back(std::move(node));
  return nodes;
}

std::vector<GroupMember> wait_until_joinable(Admin& admin, const KafkaSettings& settings,
                                             const GroupMember& self) {
  LiveConflictDetector detector(settings);
  MemberLister lister(admin, settings);
  bool has_logged = false;
  for (const Time deadline = now() + 10 * get_session_timeout(settings); now() < deadline;
       std::this_thread::sleep_for(unstable_poll_interval)) {
    auto member_list = lister.list();
    if (!member_list) continue;
    std::vector<GroupMember> others = member_list->members;
    std::erase_if(others, [&](const GroupMember& member) { return member.mirror_id == self.mirror_id; });
    const auto conflict = find_conflict(std::move(others), self);
    if (!conflict) return std::move(member_list->members);
    if (!std::exchange(has_logged, true)) {
      spdlog::info("this node cannot run beside node {} at {}; waiting for its session to expire",
                   conflict->node.name, conflict->node.url);
    }
    detector.observe(conflict, member_list->is_stable);
  }
  throw std::runtime_error(
      fmt::format("cannot list the members of consumer group {}", get_group_name(settings)));
}

MembershipMonitor::MembershipMonitor(Admin& admin, KafkaSettings settings, GroupMember self,
                                     Listeners listeners)
    : admin_(admin),
      settings_(std::move(settings)),
      self_(std::move(self)),
      listeners_(std::move(listeners)),
      thread_([this] { run(); }) {}

MembershipMonitor::~MembershipMonitor() {
  signal_.close();
  thread_.join();
}

void MembershipMonitor::run() try {
  LiveConflictDetector detector(settings_);
  MemberLister lister(admin_, settings_);
  for (bool is_stable = false; !signal_.is_closed();
       signal_.pop_all(is_stable ? stable_poll_interval : unstable_poll_interval)) {
    const std::uint64_t refresh_number = refresh_number_;
    const auto member_list = lister.list();
    is_stable = false;
    // A list without this node predates its join, or comes from a coordinator that is starting.
    const auto is_self = [&](const GroupMember& member) { return member.node == self_.node; };
    if (!member_list || std::ranges::none_of(member_list->members, is_self)) {
      detector.observe(std::nullopt, false);
      continue;
    }
    // The members that were dead before this node joined have left, so this one joined concurrently.
    const auto conflict = find_conflict(member_list->members, self_);
    if (conflict && !conflict->is_duplicate_name) throw std::runtime_error(conflict->reason);
    detector.observe(conflict, member_list->is_stable);
    is_stable = member_list->is_stable && !conflict;
    listeners_.on_listed(list_nodes(member_list->members, self_), refresh_number);
  }
} catch (const std::exception& error) {
  listeners_.on_rejected(error.what());
}

}  // namespace waybill::kafka
