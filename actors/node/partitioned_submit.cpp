#include "actors/node/partitioned_submit.hpp"

#include <map>
#include <utility>

#include <fmt/format.h>

namespace waybill {
namespace {

using SubmitParts = std::map<ShardId, schema::SubmitT>;

SubmitParts split_submit(const Placement& placement, std::uint64_t turn, schema::SubmitT& submit) {
  SubmitParts parts;
  for (std::uint32_t index = 0; index < submit.tasks.size(); ++index) {
    try {
      schema::SubmitT& part = parts[route_submission(placement, *submit.tasks[index], turn)];
      part.describe = submit.describe;
      part.tasks.push_back(std::move(submit.tasks[index]));
      part.indexes.push_back(index);
    } catch (const RequestError& error) {
      if (submit.describe) throw;
      throw error.add_path_prefix(fmt::format("tasks[{}].", index));
    }
  }
  return parts;
}

/// Runs on the loop that started it.
class SplitBatch : public std::enable_shared_from_this<SplitBatch> {
 public:
  SplitBatch(Node& node, const Request& request, SubmitParts parts, ReplyHandler reply)
      : node_(node),
        domain_(request.domain),
        by_(request.by),
        parts_(std::move(parts)),
        reply_(std::move(reply)) {
    result_.ids.resize(request.body.AsSubmit()->tasks.size());
  }

  void send_parts(bool is_dry_run) {
    pending_count_ = parts_.size();
    for (auto& [shard, part] : parts_) {
      part.dry_run = is_dry_run;
      part.is_admitted = !is_dry_run;
      auto on_reply = [self = shared_from_this(), is_dry_run, indexes = part.indexes](Reply reply) {
        self->handle_reply(is_dry_run, indexes, reply);
      };
      node_.send_request(shard,
                         make_request(domain_, by_, is_dry_run ? schema::SubmitT(part) : std::move(part)),
                         std::move(on_reply));
    }
  }

 private:
  void handle_reply(bool is_dry_run, const std::vector<std::uint32_t>& indexes, Reply& reply) {
    for (std::size_t index = 0; index < reply.ids.size(); ++index)
      result_.ids[indexes[index]] = reply.ids[index];
    if (!problem_) problem_ = std::move(reply.problem);
    if (--pending_count_) return;
    if (!problem_) return is_dry_run ? send_parts(false) : reply_(std::move(result_));
    if (is_dry_run) return reply_(make_error_reply(to_request_error(*problem_)));
    // A 4xx would state that nothing was stored.
    reply_(make_error_reply(
        {ErrorKind::unavailable, "partly_stored",
         "other shards may have stored their part of the batch, but one failed: " + problem_->detail}));
  }

  Node& node_;
  const std::string domain_, by_;
  SubmitParts parts_;
  const ReplyHandler reply_;
  std::size_t pending_count_ = 0;
  Reply result_;
  std::unique_ptr<schema::ProblemT> problem_;
};

}  // namespace

void send_partitioned_submit(Node& node, const Placement& placement, std::uint64_t turn, Request request,
                             ReplyHandler reply) {
  SubmitParts parts;
  try {
    parts = split_submit(placement, turn, *request.body.AsSubmit());
  } catch (const RequestError& error) {
    return reply(make_error_reply(error));
  }
  if (parts.empty()) return reply({});
  if (parts.size() > 1)
    return std::make_shared<SplitBatch>(node, request, std::move(parts), std::move(reply))->send_parts(true);
  auto& [shard, part] = *parts.begin();
  node.send_request(shard, make_request(request.domain, request.by, std::move(part)), std::move(reply));
}

}  // namespace waybill
