// Lets code that is not an actor send requests to actors and receive their responses.
#pragma once

#include <functional>

#include <caf/actor_cast.hpp>
#include <caf/actor_system.hpp>
#include <caf/mailbox_element.hpp>
#include <caf/make_actor.hpp>
#include <caf/monitorable_actor.hpp>

namespace waybill {

/// A sender address without a mailbox: a response is handled on the responder's stack, without a pass through
/// the scheduler. It lives as long as a response is outstanding.
class Requester final : public caf::monitorable_actor {
 public:
  /// `content` is the response or, if the actor has ended without one, a caf::error.
  using Handler = std::function<void(std::uint64_t request_id, caf::type_erased_tuple& content)>;

  Requester(caf::actor_config& config, Handler handler)
      : monitorable_actor(config), handler_(std::move(handler)) {}

  static caf::strong_actor_ptr make(caf::actor_system& system, Handler handler) {
    caf::actor_config config;
    return caf::make_actor<Requester, caf::strong_actor_ptr>(system.next_actor_id(), system.node(), &system,
                                                             config, std::move(handler));
  }

  /// `request_id` is not 0.
  template <class Actor, class Message>
  static void send(const caf::strong_actor_ptr& requester, const Actor& receiver, std::uint64_t request_id,
                   Message&& message) {
    receiver->eq_impl(caf::make_message_id(request_id), requester, nullptr, std::forward<Message>(message));
  }

  void enqueue(caf::mailbox_element_ptr response, caf::execution_unit*) override {
    handler_(response->mid.request_id().integer_value(), response->content());
  }

 private:
  Handler handler_;
};

}  // namespace waybill
