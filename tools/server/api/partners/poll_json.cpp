#include "tools/server/api/partners/poll_json.hpp"

#include <algorithm>
#include <filesystem>

#include <absl/strings/ascii.h>

#include "tools/server/api/partners/partner_json.hpp"

namespace waybill::api {
namespace {

constexpr Millis poll_interval_ms_min = 100, poll_duration_ms_max = 7 * 86'400'000;
/// Servers report a file's time in seconds. After this long, a new file with a reused name has another time.
constexpr Millis poll_stable_ms_min = 1'000;

/// A line break would inject an FTP command.
std::string read_remote_path(json::Value value) {
  const std::string_view path = value.get_nonempty_string();
  if (std::ranges::any_of(path, absl::ascii_iscntrl))
    value.throw_invalid_value("must not hold control characters");
  return std::string(path);
}

/// A partner has one `auth`, `tls` and `host_key`, so it has one server.
void read_poll_location(json::Value object, const EngineSettings& engine_settings,
                        schema::PartnerT& settings) {
  const json::Value url = object["url"], directory = object["directory"];
  if (delivery::is_http_url(settings.url)) {
    object.throw_invalid_value(
        "is only for a partner whose url is ftp, ftps or sftp, or that has none; add a second partner");
  }
  if (settings.url.empty()) {
    if (directory) directory.throw_invalid_value("needs the partner's url; without one, set poll.url");
    if (delivery::is_http_url(read_partner_url(url, engine_settings).scheme))
      url.throw_invalid_value("must be ftp, ftps or sftp");
    settings.poll->url = url.get_string(limits::body_bytes_max);
    return;
  }
  if (url) url.throw_invalid_value("is only for a partner without a url; set poll.directory");
  settings.poll->directory = read_remote_path(directory);
  if (!settings.poll->directory.starts_with('/'))
    directory.throw_invalid_value("must begin with /, as the path of the partner's url does");
}

}  // namespace

delivery::PartnerUrl read_poll(json::Value object, const EngineSettings& engine_settings,
                               schema::PartnerT& settings) {
  object.require_object({"directory", "url", "interval_ms", "stable_ms", "pattern", "move_to", "rename"});
  schema::PollT& poll = *(settings.poll = std::make_unique<schema::PollT>());
  read_poll_location(object, engine_settings, settings);
  if (const auto interval = object["interval_ms"])
    poll.interval_ms = interval.get_integer(poll_interval_ms_min, poll_duration_ms_max);
  if (const auto stable = object["stable_ms"])
    poll.stable_ms = stable.get_integer(poll_stable_ms_min, poll_duration_ms_max);
  if (const auto rename = object["rename"]) poll.rename = rename.get_boolean();
  if (const auto pattern = object["pattern"]) {
    poll.pattern = read_remote_path(pattern);
    if (poll.pattern.contains('/'))
      pattern.throw_invalid_value("matches a file's name, so it cannot have a /");
  }

  const auto url = delivery::PartnerUrl::parse(delivery::get_poll_url(settings));
  if (const auto move_to = object["move_to"]) {
    poll.move_to = read_remote_path(move_to);
    const auto target = std::filesystem::path(url.directory + poll.move_to + '/').lexically_normal();
    if (poll.move_to.starts_with('/') || target == url.directory)
      move_to.throw_invalid_value(R"(must be another directory, relative to the polled one, such as "done")");
  }
  if (!settings.url.empty() && poll.pattern.empty() &&
      url.directory == delivery::PartnerUrl::parse(settings.url).directory) {
    object["directory"].throw_invalid_value(
        "is the directory of url, so waybill would fetch its own deliveries; use another, or set "
        "poll.pattern");
  }
  return url;
}

}  // namespace waybill::api
