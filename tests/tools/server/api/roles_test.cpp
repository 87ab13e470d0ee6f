#include <set>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "tests/support/end_to_end.hpp"
#include "tools/server/api/routes.hpp"
#include "tools/server/engine/engine.hpp"

namespace waybill::test {
BOOST_AUTO_TEST_SUITE(roles)

struct Operation {
  std::string method, path, minimum_role;
  std::set<std::string> parameters;
};

std::vector<Operation> read_documented_operations() {
  const ProcessResult converted =
      run_process({{"tools/python", "-c",
                    "import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.stdin)['paths']))"},
                   {},
                   {},
                   read_file("schemas/openapi.yaml")});
  const Json paths = parse_json(converted.out.empty() ? converted.err : converted.out);
  std::vector<Operation> operations;
  for (const auto& [path, methods] : paths.as_object()) {
    for (const auto& [method, operation] : methods.as_object()) {
      if (method == "parameters") continue;
      operations.push_back(
          {absl::AsciiStrToUpper(std::string(method)), path, get_string(operation, "/x-role")});
      const Json parameters = get_value(operation, "/parameters");
      if (parameters.is_null()) continue;
      for (const Json& parameter : parameters.as_array()) {
        if (get_value(parameter, "/in") == "query")
          operations.back().parameters.insert(get_string(parameter, "/name"));
      }
    }
  }
  return operations;
}

std::string format_signature(const Operation& operation) {
  return operation.method + " " + operation.path + "?" + absl::StrJoin(operation.parameters, "&");
}

BOOST_AUTO_TEST_CASE(routes_match_openapi_file) {
  const TempDirectory directory;
  Engine engine({.data = directory.path()});
  const http::Server listener({.listen = "127.0.0.1:0"}, [](const auto&) {});
  std::set<std::string> served, documented;
  for (const api::Route& route : api::make_routes(engine, {}, listener)) {
    const bool dashboard_file = route.right == Right::none && (route.path == "/" || route.path.contains('.'));
    Operation operation{std::string(route.method), route.path};
    // OpenAPI cannot describe a parameter prefix such as `attribute.`.
    for (const std::string_view name : route.parameters) {
      if (!name.ends_with('.')) operation.parameters.emplace(name);
    }
    if (!dashboard_file) served.insert(format_signature(operation));
  }
  for (const Operation& operation : read_documented_operations())
    documented.insert(format_signature(operation));
  for (const std::string& route : served)
    BOOST_TEST(documented.erase(route) == 1U, route << " is not documented");
  for (const std::string& route : documented) BOOST_ERROR(route << " is not served");
}

/// The roles that each `x-role` allows, according to docs/access.md.
const std::map<std::string, std::set<std::string>> allowed_roles = {
    {"viewer", {"viewer", "worker", "submitter", "operator", "auditor", "admin"}},
    {"worker", {"worker", "operator", "admin"}},
    {"submitter", {"submitter", "operator", "admin"}},
    {"operator", {"operator", "admin"}},
    {"auditor", {"auditor", "admin"}},
    {"admin", {"admin"}},
    {"partner", {"partner"}},
    {"administrator", {}}};

BOOST_FIXTURE_TEST_CASE(each_route_allows_exactly_its_documented_roles, Server) {
  std::map<std::string, Api> users;
  for (const std::string& role : allowed_roles.at("viewer"))
    users.emplace(role, create_user("a-" + role, "team", role));
  const Api other_domain_admin = create_user("stranger", "default", "admin");
  const Api other_domain_auditor = create_user("other-auditor", "default", "auditor");
  const Api worker_and_auditor = with_token(
      get_string(put("/v1/users/two-roles", R"({"roles":{"team":["worker","auditor"]}})").ok(), "/token"));
  put("/v1/partners/x?domain=team", R"({"url":"https://partner.invalid"})").ok();
  const Api partner = with_token(
      get_string(put("/v1/users/a-partner", R"({"roles":{"team":"partner"},"partner":"x"})").ok(), "/token"));
  const std::string id = get_string(post("/v1/tasks?domain=team", R"({"service":"a"})").ok(), "/id");

  for (const auto& [method, pattern, minimum_role, parameters] : read_documented_operations()) {
    BOOST_TEST_INFO_SCOPE(method << ' ' << pattern);
    const std::string path = absl::StrReplaceAll(pattern, {{"{id}", id}, {"{name}", "x"}}) + "?domain=team";
    // The unknown parameter is rejected only after authorization, so an authorized request changes nothing.
    const auto probe_status = [&, &method = method](const Api& api) {
      return api.send({method, path + "&probe="}).status;
    };
    if (minimum_role == "none") {
      // This server has no settings `[oidc]`.
      const int expected_status = pattern.starts_with("/v1/sign-on/") ? 404 : 200;
      // The probe has no AS2 ids.
      BOOST_TEST(probe_status(with_token("")) == (pattern == "/as2" ? 400 : expected_status));
      continue;
    }
    const bool is_portal_route = minimum_role == "partner";
    BOOST_TEST((probe_status(with_token("")) == 401 && probe_status(with_token("wb_wrong")) == 401 &&
                probe_status(*this) == (is_portal_route ? 403 : 400)));
    for (const auto& [role, api] : users)
      BOOST_TEST(probe_status(api) == (allowed_roles.at(minimum_role).contains(role) ? 400 : 403), role);
    const auto& allowed = allowed_roles.at(minimum_role);
    BOOST_TEST(probe_status(worker_and_auditor) ==
               (allowed.contains("worker") || allowed.contains("auditor") ? 400 : 403));
    // An auditor changes nothing: it can only read, compute a preview and sign out.
    const bool is_open_to_all_users = pattern == "/v1/me" || pattern == "/v1/sign-out";
    if (allowed.contains("auditor") && !is_open_to_all_users)
      BOOST_TEST((method == "GET" || pattern == "/v1/schedules/preview"));
    const bool is_inbound_route = pattern == "/v1/partners/{name}/inbound";
    BOOST_TEST(probe_status(partner) ==
               (is_portal_route || is_open_to_all_users || is_inbound_route ? 400 : 403));
    for (const Api& outsider : {other_domain_admin, other_domain_auditor})
      BOOST_TEST(probe_status(outsider) == (minimum_role == "administrator" || is_portal_route ? 403
                                            : is_open_to_all_users                             ? 400
                                                                                               : 404));
  }
}

BOOST_AUTO_TEST_SUITE_END()
}  // namespace waybill::test
