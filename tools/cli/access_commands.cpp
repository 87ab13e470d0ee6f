// waybill user and waybill domain
#include <iostream>
#include <set>

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "events/support/json/names.hpp"
#include "events/support/json/writer.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/output.hpp"

namespace waybill::cli {
namespace {

std::string make_access_path(std::string_view plural, const Arguments& arguments) {
  return "/v1/" + std::string(plural) + "/" + client::escape_path_segment(arguments.get_string("NAME"));
}

int print_user(const Arguments& arguments, const json::SharedValue& user) {
  print_object(arguments, user);
  if (!arguments.is_json_output() && user["token"].is_string())
    std::cerr << "Save the token now: it is not shown again.\n";
  return 0;
}

void write_expiry_option(JsonWriter& out, const Arguments& arguments) {
  if (!arguments.has("--expires")) return;
  const std::string text = arguments.get_string("--expires");
  out.key("token_expires_at");
  if (absl::EqualsIgnoreCase(text, "never")) {
    out.null();
  } else if (const auto lifetime = parse_duration(text)) {
    out.time(add_saturating(system_clock().now(), *lifetime));
  } else if (const auto time = parse_time(text)) {
    out.time(*time);
  } else {
    throw UsageError("--expires " + describe_invalid_time(text) +
                     "; or give a duration such as 90d, or never");
  }
}

int put_user(const Arguments& arguments, client::ApiClient& api) {
  std::map<std::string, std::set<std::string>> roles_by_domain;
  for (const auto& [domain, roles] : arguments.get_pairs("--role")) {
    for (const auto role : absl::StrSplit(roles, ',')) roles_by_domain[domain].emplace(role);
  }
  std::string body;
  JsonWriter out(body);
  out.begin_object().key("roles").begin_object();
  for (const auto& [domain, roles] : roles_by_domain) {
    out.key(domain).begin_array();
    for (const std::string& role : roles) out.string(role);
    out.end_array();
  }
  write_expiry_option(out.end_object().member_if_set("partner", arguments.get_string("--partner")),
                      arguments);
  out.end_object();
  // Not retried: the response to a retry would not contain the token.
  const auto reply = api.send({.method = "PUT", .path = make_access_path("users", arguments), .body = body});
  return print_user(arguments, client::parse_response_body(reply.body));
}

int rotate_user_token(const Arguments& arguments, client::ApiClient& api) {
  std::string body;
  JsonWriter out(body);
  write_expiry_option(out.begin_object(), arguments);
  out.end_object();
  return print_user(arguments, api.post(make_access_path("users", arguments) + "/rotate", body));
}

int revoke_user_token(const Arguments& arguments, client::ApiClient& api) {
  return print_user(arguments, api.post(make_access_path("users", arguments) + "/revoke"));
}

/// `list`, `show` and `delete`.
void add_list_show_delete_commands(Command& parent, const std::string& plural,
                                   const std::string& example_name, std::vector<std::string> columns) {
  const std::string& noun = parent.name;
  parent.add_subcommand("list", "List the " + plural)
      .add_example("waybill " + noun + " list")
      .set_client_action(
          [plural, columns = std::move(columns)](const Arguments& arguments, client::ApiClient& api) {
            print_list(arguments, plural, api.list("/v1/" + plural, plural), columns);
            return 0;
          });
  parent.add_subcommand("show", "Show a " + noun)
      .add_argument("NAME", "The " + noun)
      .add_example("waybill " + noun + " show " + example_name)
      .set_client_action([plural](const Arguments& arguments, client::ApiClient& api) {
        print_object(arguments, api.get(make_access_path(plural, arguments)));
        return 0;
      });
  parent.add_subcommand("delete", "Delete a " + noun)
      .add_argument("NAME", "The " + noun)
      .add_example("waybill " + noun + " delete " + example_name)
      .set_client_action([plural, noun](const Arguments& arguments, client::ApiClient& api) {
        api.remove(make_access_path(plural, arguments));
        print_deleted(arguments, noun);
        return 0;
      });
}

const Registration access_commands(Section::access, [](Command& program) {
  const std::string expiry_help =
      "When the token expires: a duration such as 90d, an RFC 3339 time, or never (default: no change)";
  Command& user = program.add_subcommand("user", "Manage users, their roles and their tokens");
  user.add_subcommand("put", "Add a user and print the token, or replace a user's roles")
      .add_argument("NAME", "The user")
      .add_option("--role", "DOMAIN=ROLE",
                  "viewer, worker, submitter, operator, auditor, admin or partner; a list gives several",
                  Cardinality::at_least_one)
      .add_option("--partner", "NAME", "With the role partner: the partner whose portal the token opens")
      .add_option("--expires", "TIME", expiry_help)
      .add_example("waybill user put ann --role sales=operator --role default=viewer")
      .add_example("waybill user put bob --role sales=submitter,auditor --expires 90d")
      .add_example("waybill user put acme-portal --role default=partner --partner acme")
      .set_client_action(put_user);
  add_list_show_delete_commands(user, "users", "ann",
                                {"name", "roles", "partner", "revoked", "token_expires_at", "updated_at"});
  user.add_subcommand("rotate", "Replace a user's token, and print the new one")
      .add_argument("NAME", "The user")
      .add_option("--expires", "TIME", expiry_help)
      .add_example("waybill user rotate ann")
      .add_example("waybill user rotate bob --expires 90d")
      .set_client_action(rotate_user_token);
  user.add_subcommand("revoke", "Revoke a user's token")
      .add_argument("NAME", "The user")
      .add_example("waybill user revoke ann")
      .set_client_action(revoke_user_token);
  user.add_subcommand("me", "Show the current token's user and roles")
      .add_example("waybill user me")
      .set_client_action([](const Arguments& arguments, client::ApiClient& api) {
        return print_user(arguments, api.get("/v1/me"));
      });

  Command& domain = program.add_subcommand("domain", "Manage the domains that isolate teams");
  domain.add_subcommand("put", "Add a domain, or replace its settings")
      .add_argument("NAME", "Letters, digits, - and _")
      .add_flag("--publish-output", "Publish each task's output with its final event")
      .add_example("waybill domain put sales")
      .add_example("waybill domain put sales --publish-output")
      .set_client_action([](const Arguments& arguments, client::ApiClient& api) {
        print_object(arguments,
                     api.put(make_access_path("domains", arguments),
                             fmt::format(R"({{"publish_output":{}}})", arguments.has("--publish-output"))));
        return 0;
      });
  add_list_show_delete_commands(domain, "domains", "sales",
                                {"name", "shard", "publish_output", "created_at"});
});

}  // namespace
}  // namespace waybill::cli
