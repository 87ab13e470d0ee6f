// The CAF actor of one task. It owns the task's state, and decides every event of the task.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "actors/interfaces.hpp"

namespace waybill {

/// Runs the task actors of one shard on the shard's own stack. An actor has replied when a call returns, so a
/// step that involves several tasks is never interleaved with another.
class TaskActorRunner {
 public:
  explicit TaskActorRunner(caf::actor_system& system);
  TaskActorRunner(const TaskActorRunner&) = delete;
  ~TaskActorRunner();

  /// Reuses a released actor if there is one, since spawning and ending one costs more than a decision.
  TaskActor acquire_actor();
  void release_actor(TaskActor actor);
  static void prefetch_actors(std::span<const TaskActor* const> actors);
  /// These two throw if the actor has failed.
  message::Decision request(const TaskActor& actor, message::Decide&& message);
  message::Decision request(const TaskActor& actor, message::LogChunkStored&& message);

 private:
  template <class Message>
  message::Decision send_request(const TaskActor& actor, Message&& message);

  caf::actor_system& system_;
  std::optional<message::Decision> response_;
  caf::strong_actor_ptr requester_;
  std::vector<TaskActor> idle_actors_;
};

}  // namespace waybill
