#include "tools/server/config/toml_file.hpp"

#include <cstring>
#include <fstream>
#include <sstream>

#include <fmt/format.h>
#include <toml++/toml.h>

#include "events/support/json/document.hpp"

namespace waybill {
namespace {

/// An error message begins with a JSON path. Returns the line of the longest prefix of `path` that exists.
std::size_t find_line_number(std::string_view path, const toml::node& node) {
  const toml::node* inner = nullptr;
  std::size_t matched = 0;
  const auto consider = [&](std::string_view segment, const toml::node& child) {
    if (segment.size() > matched && path.starts_with(segment) &&
        path.find_first_of(" .[", segment.size()) == segment.size()) {
      inner = &child;
      matched = segment.size();
    }
  };
  if (path.starts_with('.')) path.remove_prefix(1);
  if (const auto* table = node.as_table()) {
    for (const auto& [key, child] : *table) consider(key.str(), child);
  } else if (const auto* array = node.as_array()) {
    for (std::size_t i = 0; i < array->size(); ++i) consider(fmt::format("[{}]", i), (*array)[i]);
  }
  return inner ? find_line_number(path.substr(matched), *inner) : node.source().begin.line;
}

}  // namespace

void read_toml_file(const std::filesystem::path& file, const std::function<void(json::Value)>& read) {
  std::ifstream stream(file, std::ios::binary);
  if (!stream || is_directory(file)) {
    throw std::runtime_error(
        fmt::format("cannot read {}: {}", file.string(), std::strerror(stream ? EISDIR : errno)));
  }
  const auto make_error = [&](std::size_t line, std::string_view message) {
    return std::runtime_error(fmt::format("{}, line {}: {}", file.string(), line, message));
  };
  toml::table table;
  try {
    table = toml::parse(std::string(std::istreambuf_iterator<char>(stream), {}));
    std::ostringstream text;
    text << toml::json_formatter{table};
    read(json::Document(text.view(), "the file", {}).root());
  } catch (const toml::parse_error& error) {
    throw make_error(error.source().begin.line, error.description());
  } catch (const RequestError& error) {
    throw make_error(find_line_number(error.what(), table), error.what());
  }
}

}  // namespace waybill
