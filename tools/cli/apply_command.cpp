#include <algorithm>
#include <set>

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "events/support/json/writer.hpp"
#include "tools/cli/apply_file.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/output.hpp"
#include "tools/server/config/toml_file.hpp"

namespace waybill::cli {
namespace {

/// The change that `apply` makes to one partner, queue, service or schedule.
struct ApplyStep {
  Declaration declaration;
  /// create, update, keep or delete.
  std::string action;
  /// The settings that differ.
  std::vector<std::string> fields;
  /// The server does not return credentials, so they cannot be compared and are always sent.
  bool sets_credentials = false;
  /// The header that makes the PUT fail if the entity has changed since the plan.
  std::string precondition = "If-None-Match: *";
};

/// Kind and name.
using EntityNames = std::set<std::pair<std::string, std::string>>;

std::string make_declaration_path(const Declaration& declaration) {
  return "/v1/" + declaration.kind + "/" + client::escape_path_segment(declaration.name);
}

/// Prefixes the server's error with the declaration's TOML path, from which the line number is found.
RequestError add_declaration_path(const RequestError& request_error, const Declaration& declaration) {
  const std::string detail = request_error.what();
  const bool names_field =
      !json::SharedValue(declaration.json)[detail.substr(0, detail.find_first_of(" .["))].is_null();
  return make_invalid_request(fmt::format("{}.{}{}{}", declaration.kind, declaration.name,
                                          names_field ? "." : " is refused: ", detail));
}

EntityNames list_existing_names(client::ApiClient& api) {
  // Without a domain, the list would include every domain.
  const client::Query query =
      api.connection().domain.empty() ? client::Query{{"domain", "default"}} : client::Query{};
  EntityNames names;
  for (const std::string_view kind : applied_kinds) {
    for (const auto& item : api.list(fmt::format("/v1/{}", kind), kind, query)) {
      // A service cannot be deleted unless it is stored and not held.
      if (kind == "services" && (!item["stored"].is_true() || item["held"].is_true())) continue;
      names.emplace(kind, item["name"].get_text());
    }
  }
  return names;
}

void check_reference(std::string_view field, const json::SharedValue& name, const char* kind,
                     const EntityNames& names) {
  if (!name.is_string() || names.contains({kind, name.get_text()})) return;
  throw make_invalid_request(fmt::format("{} is not known; add [{}.{}]", field, kind, name.get_text()));
}

void check_references(const Declaration& declaration, const EntityNames& names) {
  const json::SharedValue settings(declaration.json);
  check_reference("queue", settings["queue"], "queues", names);
  check_reference("task.partner", settings["task"]["partner"], "partners", names);
  for (const json::SharedValue& step : settings["task"]["steps"].get_items())
    check_reference("task.steps has a partner that", step["partner"], "partners", names);
}

ApplyStep plan_declaration(client::ApiClient& api, const Declaration& declaration) {
  const client::Response response = api.send({.method = "POST",
                                              .path = make_declaration_path(declaration) + "/plan",
                                              .body = declaration.json,
                                              .retry_safety = client::RetrySafety::safe});
  const json::SharedValue plan = client::parse_response_body(response.body);
  const json::SharedValue settings(declaration.json), before = plan["before"], after = plan["after"];
  if (before.is_null()) return {declaration, "create"};

  std::set<std::string> fields;
  for (const json::SharedValue& side : {before, after}) {
    for (const auto& [name, value] : side.get_members()) {
      if (before[name].get_raw_json() != after[name].get_raw_json()) fields.insert(name);
    }
  }
  const auto is_set = [&](const char* field) { return !settings[field].is_null(); };
  return {declaration,
          fields.empty() ? "keep" : "update",
          {fields.begin(), fields.end()},
          std::ranges::any_of(std::array{"secret", "auth", "tls", "headers"}, is_set) ||
              !settings["as2"]["key"].is_null(),
          "If-Match: " + (response.headers.contains("etag") ? response.headers.at("etag") : "*")};
}

/// Validates every declaration without modifying the server.
std::vector<ApplyStep> plan_apply(client::ApiClient& api, const std::vector<Declaration>& file,
                                  const EntityNames& existing_names, bool prunes) {
  EntityNames final_names = prunes ? EntityNames{} : existing_names;
  for (const Declaration& declaration : file) final_names.emplace(declaration.kind, declaration.name);

  std::vector<ApplyStep> steps;
  for (const Declaration& declaration : file) {
    try {
      steps.push_back(plan_declaration(api, declaration));
      check_references(declaration, final_names);
    } catch (const RequestError& request_error) {
      throw add_declaration_path(request_error, declaration);
    }
  }

  for (auto kind = std::rbegin(applied_kinds); kind != std::rend(applied_kinds); ++kind) {
    // A file without services leaves them to `waybill service`.
    if (*kind == "services" && !std::ranges::contains(file, *kind, &Declaration::kind)) continue;
    for (const auto& name : existing_names) {
      if (name.first == *kind && !final_names.contains(name))
        steps.push_back({{name.first, name.second}, "delete"});
    }
  }
  return steps;
}

void put_declaration(client::ApiClient& api, ApplyStep step) {
  while (step.action != "keep" || step.sets_credentials) {
    try {
      api.send({.method = "PUT",
                .path = make_declaration_path(step.declaration),
                .body = step.declaration.json,
                .headers = {step.precondition},
                .retry_safety = client::RetrySafety::safe});
      return;
    } catch (const RequestError& request_error) {
      if (request_error.kind != ErrorKind::precondition_failed) throw;
    }
    // A PUT that is retried after it was stored fails its precondition too.
    ApplyStep current = plan_declaration(api, step.declaration);
    if (current.action != "keep" || current.precondition == step.precondition)
      throw RequestError(ErrorKind::precondition_failed, "precondition_failed",
                         "another client changed it during this command, so it was not overwritten");
    step = std::move(current);
  }
}

void execute_apply_step(client::ApiClient& api, const ApplyStep& step) {
  try {
    if (step.action == "delete") return api.remove(make_declaration_path(step.declaration));
    put_declaration(api, step);
  } catch (const RequestError& request_error) {
    throw std::runtime_error(fmt::format(
        "{}.{}: {}\nAny earlier changes were applied. Apply the file again for the remaining ones.",
        step.declaration.kind, step.declaration.name, request_error.what()));
  }
}

void print_apply_step(const ApplyStep& step) {
  print_line(fmt::format("{:6}  {}.{}{}{}", step.action, step.declaration.kind, step.declaration.name,
                         step.fields.empty() ? "" : ": " + absl::StrJoin(step.fields, ", "),
                         step.sets_credentials ? " (and set its credentials)" : ""));
}

void print_apply_json(const std::vector<ApplyStep>& steps, bool dry_run) {
  std::string text;
  JsonWriter json(text);
  json.begin_object().key("dry_run").boolean(dry_run).key("steps").begin_array();
  for (const ApplyStep& step : steps) {
    json.begin_object().key("action").string(step.action).key("kind").string(step.declaration.kind);
    json.key("name").string(step.declaration.name).key("fields").begin_array();
    for (const std::string& field : step.fields) json.string(field);
    json.end_array().end_object();
  }
  json.end_array().end_object();
  print_json_text(text);
}

int apply_declarations(const Arguments& arguments, client::ApiClient& api) {
  const EntityNames existing_names = list_existing_names(api);
  std::vector<ApplyStep> steps;
  read_toml_file(arguments.get_string("FILE"), [&](json::Value root) {
    const std::vector<Declaration> file = read_declarations(root);
    // With --prune, an accidentally empty file would delete everything.
    if (file.empty())
      throw std::runtime_error(arguments.get_string("FILE") + " has no partner, queue, service or schedule");
    steps = plan_apply(api, file, existing_names, arguments.has("--prune"));
  });
  const bool dry_run = arguments.has("--dry-run");
  for (const ApplyStep& step : steps) {
    if (!dry_run) execute_apply_step(api, step);
    if (!arguments.is_json_output()) print_apply_step(step);
  }
  if (arguments.is_json_output()) {
    print_apply_json(steps, dry_run);
  } else if (dry_run) {
    print_line("This was a dry run; nothing was changed.");
  }
  return 0;
}

const Registration apply_command(Section::schedules, [](Command& program) {
  program.add_subcommand("apply", "Make partners, queues, services and schedules match a TOML file")
      .add_argument("FILE", "Has tables such as [partners.NAME] and [services.NAME], with the API's fields")
      .add_flag("--dry-run", "Check the file and print what would change")
      .add_flag("--prune", "Also delete what the file lacks; services only if it has one")
      .add_example("waybill apply setup.toml --dry-run")
      .add_example("waybill apply setup.toml --prune --domain sales")
      .set_client_action(apply_declarations);
});

}  // namespace
}  // namespace waybill::cli
