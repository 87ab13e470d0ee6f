#include "tools/server/cluster/node_url.hpp"

#include <algorithm>
#include <stdexcept>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

namespace waybill::cluster {

std::string parse_node_url(std::string url) {
  if (url.ends_with('/')) url.pop_back();
  absl::string_view address = url;
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains(".-_:[]", c); };
  const bool has_scheme =
      absl::ConsumePrefix(&address, "http://") || absl::ConsumePrefix(&address, "https://");
  if (has_scheme && !address.empty() && std::ranges::all_of(address, is_allowed)) return url;
  throw std::invalid_argument("--advertise must be a URL with no path, such as http://node-a:7420, not " +
                              url);
}

}  // namespace waybill::cluster
