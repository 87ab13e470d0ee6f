// The dependencies of a node and its shards.
#pragma once

#include <functional>
#include <string>

#include "actors/executors/executor.hpp"
#include "actors/requests.hpp"
#include "actors/runtime/loop.hpp"
#include "events/account/placement.hpp"
#include "events/journal/format_migration.hpp"
#include "events/journal/journal.hpp"
#include "events/message/subscription_index.hpp"
#include "events/state_store/state_store.hpp"

namespace caf {
class actor_system;
}

namespace waybill {

/// A live node of the installation.
struct Member {
  std::string name;
  /// host:port
  std::string address;
  /// The highest commit format that it reads.
  std::uint16_t format = commit_format;
};

/// The other nodes of a cluster. Thread-safe.
class Peers {
 public:
  virtual ~Peers() = default;
  /// Sends the request to the shard's owner once. The error code is `no_owner_code` only if the request
  /// cannot have been stored; the node then tries again. Calls `reply` on `loop`.
  virtual void forward(ShardId shard, const Request& request, Loop& loop, ReplyHandler reply) = 0;
};

/// Throws a RequestError unless a schedule may now submit the task in `domain`, in the name of the user `by`.
using RunGuard =
    std::function<void(const std::string& domain, const std::string& by, const schema::SubmissionT&)>;

struct ActorLoop {
  Loop& loop;
  /// Runs its actors on `loop`.
  caf::actor_system& actors;
};

/// Everything that it refers to outlives the node, and its functions are thread-safe.
struct NodeContext {
  const ActorLoop& get_loop(ShardId shard) const { return loops[get_loop_index(shard)]; }
  std::size_t get_loop_index(ShardId shard) const { return shard % loops.size(); }
  Loop& get_main_loop() const { return loops.front().loop; }

  std::vector<ActorLoop> loops;
  /// Runs and then destroys a function off the loops. All must have ended before the node is destroyed.
  std::function<void(std::move_only_function<void()>)> run_in_background;
  /// Also answers for a domain that does not exist.
  std::function<PlacementPtr(std::string_view domain)> get_placement;
  const Clock& clock;
  Journal& journal;
  StateStores& state_stores;
  /// Sends documents to partners. Every loop calls it.
  Executor& deliveries;
  /// Null on one machine.
  Peers* peers = nullptr;
  /// Called for each stored commit after `state_stores` has received it and before any reply, on the
  /// journal's thread. May be empty.
  std::function<void(const CommitPtr&)> on_stored;
  /// May be empty.
  RunGuard guard_run;
  /// Throws std::runtime_error unless `deliveries` can decrypt the partner's credentials. May be empty.
  std::function<void(const Entity& partner)> check_credentials;
  /// Returns the partner's settings with its credentials under the active secret, or null if they are
  /// already. May be empty.
  std::function<std::unique_ptr<schema::PartnerT>(const Entity& partner)> reencrypt_credentials;
  /// Called for a shard that has format 1, with the number of its last commit.
  std::function<FormatMigration(ShardId, CommitNumber head)> plan_migration;
  /// Returns the status of this node's consumer for a source. Only DescribeSource needs it.
  std::function<schema::SourceStatusT(std::string_view name)> describe_source;
  /// Polls the directory of a partner that has `poll`, until the result is destroyed. May be empty.
  std::function<std::shared_ptr<void>(const Entity& partner)> start_poll;
  /// Returns null unless the service is stored. Follow each change with `Node::update_service`. May be empty.
  std::function<std::shared_ptr<const Entity>(std::string_view domain, std::string_view name)> find_service;
  /// Returns the sorted names of the services that subscribe to a message. May be empty.
  std::function<std::vector<std::string>(std::string_view domain, std::string_view type, Attributes)>
      list_subscribed_services;
  /// The node keeps its copy of the shard until the result is destroyed. May be empty.
  std::function<std::shared_ptr<void>(ShardId)> pin_shard;
};

}  // namespace waybill
