// GET /v1/nodes: lists the live nodes, with the shards that they keep and the lag of their views.
#include "actors/node/node.hpp"
#include "tools/server/api/nodes/shard_progress.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/api/routing/call.hpp"
#include "tools/server/cluster/cluster.hpp"
#include "tools/server/engine/engine_settings.hpp"

#include <ranges>

namespace waybill::api {
namespace {

constexpr Millis progress_timeout_ms = 2'000;

void write_shard_list(JsonWriter& out, ShardSet shards) {
  out.begin_array();
  for (const ShardId shard : list_shards(shards)) out.number(shard);
  out.end_array();
}

/// Collects the nodes' responses on the call's loop, and responds after the last one.
struct NodeListing {
  struct Entry {
    KafkaNode node;
    ShardSet owned, standby, catching_up;
    /// Empty if the node has not responded.
    std::vector<ShardProgress> progress;
  };

  CommitNumber find_head(ShardId shard) const {
    CommitNumber head = 0;
    for (const Entry& entry : entries) {
      if (shard < entry.progress.size()) head = std::max(head, entry.progress[shard].stored);
    }
    return head;
  }

  void write_lag(JsonWriter& out, const Entry& entry) const {
    if (entry.progress.empty()) return void(out.null());
    CommitNumber lag = 0;
    for (const ShardId shard : list_shards(entry.owned | entry.standby | entry.catching_up))
      lag += find_head(shard) - std::min(find_head(shard), entry.progress.at(shard).applied);
    out.number(lag);
  }

  void write(JsonWriter& out) const {
    out.begin_object().key("nodes").begin_array();
    for (const Entry& entry : entries) {
      out.begin_object().key("name").string(entry.node.name).key("address").string_or_null(entry.node.url);
      out.key("self").boolean(entry.node.incarnation == settings.node.incarnation);
      out.key("journal").string(settings.kafka ? "kafka" : "sqlite");
      write_shard_list(out.key("shards"), entry.owned);
      write_shard_list(out.key("standby_shards"), entry.standby);
      write_shard_list(out.key("catching_up_shards"), entry.catching_up);
      write_lag(out.key("lag"), entry);
      out.end_object();
    }
    out.end_array().end_object();
  }

  void complete_one_request() {
    if (--pending_count == 0)
      call->run_guarded([&] { call->respond_json(200, [&](JsonWriter& out) { write(out); }); });
  }

  const EngineSettings& settings;
  CallPtr call;
  std::vector<Entry> entries;
  std::size_t pending_count = 1;
};

NodeListing::Entry make_cluster_entry(const KafkaNode& node, const Membership& membership) {
  NodeListing::Entry entry{node};
  for (const auto& [shard, keepers] : std::views::enumerate(membership.keepers)) {
    entry.owned[shard] = keepers.owner == node.name;
    entry.standby[shard] = std::ranges::contains(keepers.standbys, node.name);
    entry.catching_up[shard] = std::ranges::contains(keepers.catching_up, node.name);
  }
  return entry;
}

/// It needs no journal, because the list matters most during a Kafka outage.
void list_live_nodes(const EngineSettings& settings, const CallPtr& call) {
  const ShardAccess& shards = call->shards();
  const auto listing = std::make_shared<NodeListing>(settings, call);
  const std::vector<ShardProgress> own_progress = parse_progress(format_progress(shards));
  if (!shards.cluster) {
    NodeListing::Entry& entry = listing->entries.emplace_back(
        KafkaNode{settings.node.name, settings.advertise, settings.node.incarnation});
    for (const ShardId shard : shards.node.list_owned_shards()) entry.owned.set(shard);
    entry.progress = own_progress;
    return listing->complete_one_request();
  }
  const cluster::MembershipPtr membership = shards.cluster->get_membership();
  for (const KafkaNode& node : membership->nodes) {
    listing->entries.push_back(make_cluster_entry(node, *membership));
    if (shards.cluster->is_self(node)) {
      if (!membership->is_disconnected) listing->entries.back().progress = own_progress;
      continue;
    }
    ++listing->pending_count;
    shards.cluster->call_node(
        node, {.path = cluster::progress_path, .timeout_ms = progress_timeout_ms}, {},
        shards.node.get_current_loop(),
        [listing, index = listing->entries.size() - 1](const cluster::CallResult& result) {
          if (result) listing->entries[index].progress = parse_progress(*result);
          listing->complete_one_request();
        });
  }
  listing->complete_one_request();
}

}  // namespace

void add_node_routes(Routes& routes, const EngineSettings& settings) {
  routes.push_back({"GET", "/v1/nodes", Right::read, Scope::domains,
                    std::bind_front(list_live_nodes, std::cref(settings))});
}

}  // namespace waybill::api
