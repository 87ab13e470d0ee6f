// Splits a request from its `next_claim`, and joins their replies.
#pragma once

#include <memory>
#include <utility>

#include "actors/requests.hpp"

namespace waybill {

/// Calls `sender.send_request` for `request`, and then for its `next_claim`. Calls `reply` once both have
/// replied, which they must do on one thread.
void send_with_next_claim(auto& sender, Request request, ReplyHandler reply) {
  struct JoinedReplies {
    void complete_one_request() {
      if (--pending_count > 0) return;
      first.next_claim = std::move(next_claim);
      handler(std::move(first));
    }

    ReplyHandler handler;
    Reply first = {};
    std::unique_ptr<Reply> next_claim = {};
    int pending_count = 2;
  };
  const auto joined = std::make_shared<JoinedReplies>(std::move(reply));
  const std::unique_ptr<Request> next_claim = std::move(request.next_claim);
  sender.send_request(std::move(request), [joined](Reply result) {
    joined->first = std::move(result);
    joined->complete_one_request();
  });
  sender.send_request(std::move(*next_claim), [joined](Reply result) {
    joined->next_claim = std::make_unique<Reply>(std::move(result));
    joined->complete_one_request();
  });
}

}  // namespace waybill
