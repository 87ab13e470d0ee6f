// Loads and unloads one shard as the journal assigns and revokes its ownership.
#pragma once

#include <atomic>
#include <map>

#include "actors/shard/shard_actor.hpp"

namespace waybill {

/// Only `is_loaded` may be called off the shard's loop.
class ShardSupervisor {
 public:
  struct Hooks {
    std::function<void(const std::shared_ptr<void>& shard_pin, std::vector<Assignment>)> deliver;
    std::function<void(const StopRequest&)> stop;
    /// The shard has begun to accept requests.
    std::function<void()> on_opened;
    std::function<void(ShardId, Request, ReplyHandler)> send_request;
    std::function<ServiceMapPtr()> get_services;
  };

  ShardSupervisor(ShardId id, const NodeSettings& settings, const NodeContext& context, Hooks hooks);
  ~ShardSupervisor();

  /// Null unless the shard is loaded.
  ShardHandle* handle() const { return handle_.get(); }
  bool accepts_requests() const { return handle_ && !is_handing_over_; }
  bool is_loaded() const { return is_loaded_; }
  /// Whether this node owns the shard. It may not be loaded yet.
  bool is_assigned() const { return term_ != 0; }
  /// Why the shard was last unloaded, or empty.
  const std::string& last_error() const { return last_error_; }

  void set_members(std::vector<Member> members);
  /// See Shard.
  void update_service(const std::string& domain, const std::string& name);
  void drain();
  /// Accepts no more requests in this term, and calls `done` once the pending ones have been answered.
  void begin_handover(std::function<void()> done);

  /// See JournalListener.
  void handle_assigned(std::uint64_t term, const ShardHead& head);
  void handle_revoked(const std::string& reason);
  void handle_stored(CommitPtr commit);

 private:
  /// A shard is loaded off its loop, which a large backlog would otherwise stall.
  struct Load;

  void load();
  void start_load();
  void finish_load(std::uint64_t generation);
  ShardContext make_context();
  void fail(const std::string& reason);
  void unload(const std::string& reason);

  const ShardId id_;
  const NodeSettings& settings_;
  const NodeContext& context_;
  Loop& loop_;
  const Hooks hooks_;
  /// 0 unless the shard is assigned.
  std::uint64_t term_ = 0;
  ShardHead head_;
  std::unique_ptr<ShardHandle> handle_;
  std::atomic<bool> is_loaded_ = false;
  /// Incremented by each load and unload, so that a stale load is discarded.
  std::uint64_t generation_ = 0;
  /// By generation. Owned here, because a shard must not outlive its actor system in a stopped loop's queue.
  std::map<std::uint64_t, std::unique_ptr<Load>> loads_;
  std::string last_error_;
  std::vector<Member> members_;
  bool is_draining_ = false;
  bool is_handing_over_ = false;
  std::unique_ptr<Timer> reload_timer_;
};

}  // namespace waybill
