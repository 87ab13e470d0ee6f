// A thread-safe client of the HTTP API, authenticated as one user.
#pragma once

#include <string>
#include <vector>

#include "tests/support/http.hpp"
#include "tests/support/process.hpp"

namespace waybill::test {

class Api {
 public:
  /// An empty `bearer_token` sends no Authorization header.
  Api(std::string base_url, std::string bearer_token)
      : url(std::move(base_url)), token(std::move(bearer_token)) {}

  /// Returns a client of the same server that uses `other_token`.
  Api with_token(std::string other_token) const { return {url, std::move(other_token)}; }
  /// Creates `domain` and a user with `role` in it. Returns a client for that user.
  Api create_user(const std::string& name, const std::string& domain, const std::string& role) const;

  /// `request.url` is a path with an optional query.
  HttpReply send(HttpRequest request) const;
  HttpReply get(const std::string& path) const { return send({"GET", path}); }
  HttpReply post(const std::string& path, const JsonBody& body = "{}") const {
    return send({"POST", path, body.text});
  }
  HttpReply put(const std::string& path, const JsonBody& body = "{}") const {
    return send({"PUT", path, body.text});
  }
  HttpReply remove(const std::string& path) const { return send({"DELETE", path}); }

  // The functions below throw, with the reply in the message, unless the status is 2xx.

  /// Returns the task's id.
  std::string submit(const JsonBody& task) const;
  Json get_task(const std::string& id) const;
  std::string get_status(const std::string& id) const { return get_string(get_task(id), "/status"); }
  /// Returns the task once it has `status`. Throws on timeout.
  Json wait_for_status(const std::string& id, const std::string& status) const;
  /// Returns every task that matches `filter`, such as `service=a&status=DONE`, newest first.
  std::vector<Json> list_tasks(const std::string& filter = "") const;
  std::vector<Json> list_events(const std::string& id) const;
  /// Returns the task's event types, such as `Created Attempted Succeeded`.
  std::string get_history(const std::string& id) const;

  /// Waits for one attempt and returns it. `fields` are added to the claim.
  Json claim(const std::string& service, const boost::json::object& fields = {}) const;
  /// Claims all available attempts without waiting.
  std::vector<Json> claim_available(const std::string& service) const;
  /// Returns the report's result. `fields` are added to the report.
  Json report(const Json& attempt, const std::string& status, const boost::json::object& fields = {}) const;

  /// Returns the options that run `waybill ARGUMENTS` against this server.
  ProcessOptions make_cli_options(Strings arguments, std::string input = {}) const;
  ProcessResult run_cli(Strings arguments, std::string input = {}) const {
    return run_process(make_cli_options(std::move(arguments), std::move(input)));
  }

  std::string url;
  std::string token;
};

}  // namespace waybill::test
