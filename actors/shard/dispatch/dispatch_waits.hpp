// Finds why a dispatch queue does not start a task that is ready.
#pragma once

#include "actors/shard/dispatch/claims.hpp"

namespace waybill {

class DispatchWaits {
 public:
  DispatchWaits(const ShardTime& time, DispatchQueues& queues, const Claims& claims)
      : time_(time), queues_(queues), claims_(claims) {}

  void set_members(std::vector<Member> members) { members_ = std::move(members); }
  Reply handle_request(const schema::DescribeWaitsT& request) const;
  schema::WaitReasonT find_reason(const schema::WaitQueryT& query) const;

 private:
  std::optional<schema::WaitReasonT> find_limit_reason(DispatchQueue& queue,
                                                       std::string_view fairness_key) const;

  const ShardTime& time_;
  DispatchQueues& queues_;
  const Claims& claims_;
  std::vector<Member> members_;
};

}  // namespace waybill
