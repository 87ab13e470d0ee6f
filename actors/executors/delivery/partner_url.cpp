#include "actors/executors/delivery/partner_url.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include <absl/strings/str_replace.h>

#include "events/support/url.hpp"
#include "schemas/entity_generated.h"

namespace waybill::delivery {
namespace {

void check_url_rule(bool condition, const char* rule) {
  if (!condition) throw std::invalid_argument(rule);
}

}  // namespace

PartnerUrl PartnerUrl::parse(std::string_view text) {
  constexpr std::array<std::string_view, 5> schemes{"http", "https", "ftp", "ftps", "sftp"};
  check_url_rule(!text.contains('\0'), "must not contain a NUL");
  ParsedUrl parsed{std::string(text)};
  if (parsed.error()) {
    throw std::invalid_argument(std::string("must be a URL such as https://example.com/in (") +
                                parsed.error() + ")");
  }

  PartnerUrl url;
  url.scheme = parsed.get_part(CURLUPART_SCHEME).value_or("");
  check_url_rule(std::ranges::contains(schemes, url.scheme), "must be http, https, ftp, ftps or sftp");
  check_url_rule(!parsed.get_part(CURLUPART_USER) && !parsed.get_part(CURLUPART_PASSWORD),
                 "must not contain a user or password, since it is displayed; set them in auth");
  check_url_rule(parsed.convert_host_to_ascii(),
                 "must have a host that is a valid internationalized domain name");
  url.host = parsed.get_part(CURLUPART_HOST).value_or("");
  url.port = std::stoi(parsed.get_part(CURLUPART_PORT, CURLU_DEFAULT_PORT).value_or("0"));
  url.text = percent_encode_non_ascii(parsed.get_part(CURLUPART_URL).value_or(""));
  url.zone = parsed.get_part(CURLUPART_ZONEID).value_or("");
  if (is_http_url(url.scheme)) {
    url.authority = url.host;
    if (const auto port = parsed.get_part(CURLUPART_PORT, CURLU_NO_DEFAULT_PORT))
      url.authority += ':' + *port;
    url.target = percent_encode_non_ascii(parsed.get_part(CURLUPART_PATH).value_or("/"));
    if (const auto query = parsed.get_part(CURLUPART_QUERY))
      url.target += '?' + percent_encode_non_ascii(*query);
    return url;
  }

  check_url_rule(text.find_first_of("?#") == std::string_view::npos,
                 "must name a directory, with no query or fragment");
  const auto directory = parsed.get_part(CURLUPART_PATH, CURLU_URLDECODE);
  check_url_rule(directory.has_value(), "must not contain control characters");
  url.directory = *directory;
  if (!url.directory.ends_with('/')) url.directory += '/';
  if (!url.text.ends_with('/')) url.text += '/';
  return url;
}

std::string get_poll_url(const schema::PartnerT& settings) {
  if (settings.url.empty()) return settings.poll->url;
  const std::string url = PartnerUrl::parse(settings.url).text;
  return url.substr(0, url.find('/', url.find("//") + 2)) +
         absl::StrReplaceAll(percent_encode(settings.poll->directory), {{"%2F", "/"}});
}

}  // namespace waybill::delivery
