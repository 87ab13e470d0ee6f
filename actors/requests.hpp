// Requests to shards and their replies. schemas/request.fbs says what each means.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "events/support/request_error.hpp"
#include "schemas/request_generated.h"

namespace waybill {

using Request = schema::RequestT;
using Reply = schema::ReplyT;
/// Called once.
using ReplyHandler = std::function<void(Reply)>;

/// The problem code of a request that reached no owner of its shard, and so was not stored.
inline constexpr std::string_view no_owner_code = "no_owner";

template <class Body>
Request make_request(std::string domain, std::string by, Body body) {
  Request request;
  request.domain = std::move(domain);
  request.by = std::move(by);
  request.body.Set(std::move(body));
  return request;
}

inline std::unique_ptr<schema::ProblemT> make_problem(const RequestError& error) {
  return std::make_unique<schema::ProblemT>(schema::ProblemT{.kind = std::to_underlying(error.kind),
                                                             .code = error.code,
                                                             .detail = error.what(),
                                                             .field = error.field});
}

inline Reply make_error_reply(const RequestError& error) {
  Reply reply;
  reply.problem = make_problem(error);
  return reply;
}

inline RequestError to_request_error(const schema::ProblemT& problem) {
  return {ErrorKind{problem.kind}, problem.code, problem.detail, problem.field};
}

/// Returns the attempts of a claim's reply to their shard, unstarted. That uses no retry.
inline schema::ReportsT make_returns(const Reply& claim_reply) {
  schema::ReportsT returns;
  for (const auto& attempt : claim_reply.attempts) {
    auto& report = *returns.reports.emplace_back(std::make_unique<schema::ReportT>());
    report.task = attempt->task;
    report.token = attempt->token;
    report.status = schema::ReportStatus::returned;
  }
  return returns;
}

inline Reply make_entity_reply(const schema::EntityT& entity, bool is_created = false) {
  Reply reply;
  reply.entity = std::make_unique<schema::EntityT>(entity);
  reply.created = is_created;
  return reply;
}

}  // namespace waybill
