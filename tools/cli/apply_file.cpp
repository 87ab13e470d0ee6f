#include "tools/cli/apply_file.hpp"

#include <cmath>
#include <cstdlib>

#include "events/support/json/names.hpp"
#include "events/support/json/writer.hpp"

namespace waybill::cli {
namespace {

std::string read_environment_reference(json::Value name) {
  const std::string variable(name.get_nonempty_string());
  const char* value = std::getenv(variable.c_str());
  if (!value || !*value) name.throw_invalid_value("names the variable " + variable + ", which is not set");
  return value;
}

/// If `reads_environment` is set, `{ from_env = "NAME" }` is replaced by that variable's value.
void write_declaration_value(JsonWriter& out, json::Value value, bool reads_environment) {
  if (value.has_type(json::Type::object) && reads_environment && value["from_env"]) {
    out.string(read_environment_reference(value.require_object({"from_env"})["from_env"]));
  } else if (value.has_type(json::Type::object)) {
    out.begin_object();
    for (const auto member : value.get_members(SIZE_MAX))
      write_declaration_value(out.key(member.key()), member, reads_environment);
    out.end_object();
  } else if (value.has_type(json::Type::array)) {
    out.begin_array();
    for (const auto item : value.get_items(SIZE_MAX)) write_declaration_value(out, item, reads_environment);
    out.end_array();
  } else if (value.has_type(json::Type::number) && value.get_number() != std::trunc(value.get_number())) {
    // toml++ prints 0.1 as 0.10000000000000001. Integral values are copied as is, so 1.0 stays a float.
    out.real(value.get_number());
  } else {
    out.raw(value.get_raw_json());
  }
}

}  // namespace

std::vector<Declaration> read_declarations(json::Value file) {
  file.require_object(applied_kinds);
  std::vector<Declaration> declarations;
  for (const std::string_view kind : applied_kinds) {
    if (!file[kind]) continue;
    const std::string table_rule =
        "must be written as tables, each with the heading [" + std::string(kind) + ".NAME]";
    if (!file[kind].has_type(json::Type::object)) file[kind].throw_invalid_value(table_rule);
    for (const json::Value settings : file[kind].get_members(SIZE_MAX)) {
      if (!settings.has_type(json::Type::object)) file[kind].throw_invalid_value(table_rule);
      check_name(settings.key(), settings.get_path() + " has a name that");
      Declaration& declaration =
          declarations.emplace_back(Declaration{std::string(kind), std::string(settings.key())});
      JsonWriter out(declaration.json);
      write_declaration_value(out, settings, kind == "partners");
    }
  }
  return declarations;
}

}  // namespace waybill::cli
