#include "actors/task/task_actor.hpp"

#include <utility>

#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>

#include "actors/runtime/caf_logger.hpp"
#include "actors/runtime/prefetch.hpp"
#include "actors/runtime/requester.hpp"
#include "events/support/assert.hpp"
#include "events/task/decide.hpp"
#include "events/task/event_packer.hpp"

namespace waybill {
namespace {

/// Enough for two of the largest claims.
constexpr std::size_t idle_actor_count_max = 2'000;

class TaskActorImpl final : public TaskActor::base {
 public:
  explicit TaskActorImpl(caf::actor_config& config) : TaskActor::base(config) {}

  void prefetch_task() const { prefetch_bytes(task_.created.data(), task_.created.size()); }

 private:
  behavior_type make_behavior() override {
    return {[this](message::Decide& message) { return respond(handle_command(message)); },
            [this](message::LogChunkStored& message) {
              if (message.task) task_ = std::move(*message.task);
              apply_log_chunk(task_.state, message.position);
              return respond({.state = task_.state});
            }};
  }

  /// Returning the decision would send it through a response promise, with two more allocations.
  caf::delegated<message::Decision> respond(message::Decision&& decision) {
    const caf::mailbox_element& request = *current_mailbox_element();
    caf::unsafe_response(this, request.sender, {}, request.mid, std::move(decision));
    return {};
  }

  message::Decision handle_command(message::Decide& message) {
    if (message.task) task_ = std::move(*message.task);
    schema::EventT event;
    message::Decision decision{decide(task_, message.command, message.context, event)};
    if (event.seq) {
      thread_local flatbuffers::FlatBufferBuilder builder;
      decision.event = pack_event(builder, event);
      if (event.type == EventType::Created) task_.created = decision.event;
      apply(task_.state, get_root<schema::Event>(decision.event), message.position);
    }
    decision.state = task_.state;
    return decision;
  }

  Task task_;
};

TaskActorImpl& get_implementation(const TaskActor& actor) {
  return static_cast<TaskActorImpl&>(*caf::actor_cast<caf::abstract_actor*>(actor));
}

/// The context of a task actor, which sends only its response, and so schedules no other actor.
class CallerExecutionUnit final : public caf::execution_unit {
 public:
  using execution_unit::execution_unit;

  void exec_later(caf::resumable*) override { WAYBILL_ASSERT(false, "a task actor scheduled another actor"); }
};

}  // namespace

TaskActorRunner::TaskActorRunner(caf::actor_system& system)
    : system_(system),
      requester_(Requester::make(system, [this](std::uint64_t, caf::type_erased_tuple& content) {
        if (content.match_elements<message::Decision>())
          response_ = std::move(content.get_mutable_as<message::Decision>(0));
      })) {}

TaskActorRunner::~TaskActorRunner() = default;

TaskActor TaskActorRunner::acquire_actor() {
  if (idle_actors_.empty()) {
    caf::actor_config config;
    TaskActor actor = system_.spawn_class<TaskActorImpl, caf::hidden + caf::lazy_init>(config);
    clear_caf_logger();
    return actor;
  }
  TaskActor actor = std::move(idle_actors_.back());
  idle_actors_.pop_back();
  return actor;
}

void TaskActorRunner::release_actor(TaskActor actor) {
  if (idle_actors_.size() < idle_actor_count_max) idle_actors_.push_back(std::move(actor));
}

void TaskActorRunner::prefetch_actors(std::span<const TaskActor* const> actors) {
  for (const TaskActor* actor : actors) prefetch_bytes(&get_implementation(*actor), sizeof(TaskActorImpl));
  for (const TaskActor* actor : actors) get_implementation(*actor).prefetch_task();
}

template <class Message>
message::Decision TaskActorRunner::send_request(const TaskActor& actor, Message&& message) {
  CallerExecutionUnit unit(&system_);
  TaskActorImpl& receiver = get_implementation(actor);
  // As a CAF broker receives its I/O events: on the caller's stack, without a pass through the mailbox.
  caf::mailbox_element_vals<Message> request(caf::strong_actor_ptr(requester_), caf::make_message_id(1),
                                             caf::mailbox_element::forwarding_stack{},
                                             std::forward<Message>(message));
  receiver.activate(&unit, request);
  // The actor must not keep a pointer to `unit`.
  receiver.context(nullptr);
  WAYBILL_ASSERT(response_, "a task actor ended without a decision");
  return *std::exchange(response_, std::nullopt);
}

message::Decision TaskActorRunner::request(const TaskActor& actor, message::Decide&& message) {
  return send_request(actor, std::move(message));
}

message::Decision TaskActorRunner::request(const TaskActor& actor, message::LogChunkStored&& message) {
  return send_request(actor, std::move(message));
}

}  // namespace waybill
