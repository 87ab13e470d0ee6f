#include "tools/cli/option_names.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

namespace waybill::cli {
namespace {

using NamePair = std::pair<std::string_view, std::string_view>;

/// Fields whose option does not follow from their name.
constexpr NamePair irregular_options[] = {{"acknowledgement.generate", "--acknowledge"},
                                          {"allowed_types", "--allow"},
                                          {"attributes", "--attribute"},
                                          {"auth.parameters", "--token-parameter"},
                                          {"auth.private_key", "--ssh-key"},
                                          {"auth.username", "--user"},
                                          {"breaker.failures", "--breaker"},
                                          {"headers", "--header"},
                                          {"idempotency_key", "--key"},
                                          {"interval_ms", "--every"},
                                          {"origin.name", "--origin"},
                                          {"poll.directory", "--poll"},
                                          {"poll.url", "--poll"},
                                          {"retry.limit", "--retries"},
                                          {"roles", "--role"},
                                          {"subscriptions", "--subscribe"},
                                          {"token_expires_at", "--expires"},
                                          {"window.cron", "--window"},
                                          {"window.duration_ms", "--window-length"}};

/// Fields that are one part of an option's value.
constexpr NamePair option_parts[] = {{"rate.limit", "the count"}, {"rate.per_ms", "the period"}};

/// In a template, * is a name or an id.
constexpr NamePair command_templates[] = {{"PUT /v1/partners/*", "`waybill partner add * URL`"},
                                          {"PUT /v1/queues/*", "`waybill queue add *`"},
                                          {"PUT /v1/domains/*", "`waybill domain put *`"},
                                          {"GET /v1/tasks/*/checkpoints", "`waybill checkpoints *`"}};

/// Returns the option for exactly `path`, or for a suffix of it: `task.timeout_ms` has `--timeout`.
std::optional<std::string> find_option(std::string_view path, const Arguments& arguments) {
  for (;; path.remove_prefix(path.find('.') + 1)) {
    const auto* irregular = std::ranges::find(irregular_options, path, &NamePair::first);
    if (irregular != std::end(irregular_options) && arguments.values.contains(irregular->second))
      return std::string(irregular->second);
    const std::string stem(path.ends_with("_ms") ? path.substr(0, path.size() - 3) : path);
    std::string option = "--" + absl::StrReplaceAll(stem, {{"_", "-"}, {".", "-"}});
    if (arguments.values.contains(option)) return option;
    if (!path.contains('.')) return std::nullopt;
  }
}

/// Prefers an option that was given, which may hold the field as one part of its value.
std::string describe_field(const std::string& path, const Arguments& arguments) {
  const auto own_option = find_option(path, arguments);
  if (own_option && arguments.has(*own_option)) return *own_option;
  for (std::size_t end = path.size(); end > 0 && (end = path.find_last_of(".[", end - 1)) != path.npos;) {
    const auto option = find_option(path.substr(0, end), arguments);
    // --window has the cron of `window`, but not its other members.
    if (!option || !arguments.has(*option) ||
        (own_option && *option != "--task" && !path.starts_with("attribute")))
      continue;
    const std::size_t dot = path.find('.', end);
    if (dot == path.npos) return *option;
    const auto* part = std::ranges::find(option_parts, path, &NamePair::first);
    return fmt::format("{} in {}", part != std::end(option_parts) ? part->second : path.substr(dot + 1),
                       *option);
  }
  return own_option.value_or(path);
}

/// Replaces the other fields that `text` names. One that is a plain word, such as `end`, may be prose and
/// stays.
std::string replace_compound_fields(std::string_view text, const Arguments& arguments) {
  const auto is_path_character = [](char character) {
    return absl::ascii_islower(character) || character == '_' || character == '.';
  };
  std::string result;
  for (bool is_quoted = false; !text.empty();) {
    const std::string_view word =
        text.substr(0, std::max<std::size_t>(1, std::min(text.find_first_of(" \",;:=()"), text.size())));
    text.remove_prefix(word.size());
    is_quoted ^= word == "\"";
    const bool is_field = !is_quoted && word.contains('_') && std::ranges::all_of(word, is_path_character);
    result += is_field ? find_option(word, arguments).value_or(std::string(word)) : std::string(word);
  }
  return result;
}

std::string replace_routes(std::string text) {
  for (const auto& [route, command] : command_templates) {
    const std::string_view prefix = route.substr(0, route.find('*')),
                           suffix = route.substr(prefix.size() + 1);
    const std::size_t begin = text.find(prefix);
    if (begin == text.npos) continue;
    const std::size_t name_begin = begin + prefix.size();
    const std::size_t name_end = std::min(text.find_first_of(" /", name_begin), text.size());
    if (text.compare(name_end, suffix.size(), suffix) != 0) continue;
    const std::string call =
        absl::StrReplaceAll(std::string(command), {{"*", text.substr(name_begin, name_end - name_begin)}});
    text.replace(begin, name_end + suffix.size() - begin, (text.ends_with(" first") ? "run " : "") + call);
  }
  return absl::StrReplaceAll(text, {{R"("force":true)", "--force"},
                                    {"set force ", "add --force "},
                                    {"POST /v1/cleanup", "`waybill cleanup`"}});
}

}  // namespace

std::string describe_request_error(const RequestError& error, const Arguments& arguments) {
  const std::string_view detail = error.what();
  const std::size_t field_size = detail.starts_with(error.field) ? error.field.size() : 0;
  return (field_size ? describe_field(error.field, arguments) : "") +
         replace_routes(replace_compound_fields(detail.substr(field_size), arguments));
}

}  // namespace waybill::cli
