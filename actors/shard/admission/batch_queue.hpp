// Queued batches of new tasks, served round-robin by domain. Claims and reports have priority over them, so
// that a loaded shard finishes tasks before it admits more.
#pragma once

#include <deque>
#include <map>

#include "actors/requests.hpp"

namespace waybill {

class BatchQueue {
 public:
  struct Batch {
    Request request;
    ReplyHandler reply;
    std::size_t bytes = 0;
    std::size_t task_count = 0;
  };

  void push(Batch batch) {
    const auto [entry, is_new] = batches_by_domain_.try_emplace(batch.request.domain);
    entry->second.push_back(std::move(batch));
    if (is_new) round_robin_.push_back(entry);
  }

  Batch& front() { return round_robin_.front()->second.front(); }
  void pop() {
    const auto entry = round_robin_.front();
    round_robin_.pop_front();
    entry->second.pop_front();
    if (entry->second.empty()) {
      batches_by_domain_.erase(entry);
    } else {
      round_robin_.push_back(entry);
    }
  }

  bool empty() const { return round_robin_.empty(); }

 private:
  using BatchesByDomain = std::map<std::string, std::deque<Batch>>;

  BatchesByDomain batches_by_domain_;
  std::deque<BatchesByDomain::iterator> round_robin_;
};

}  // namespace waybill
