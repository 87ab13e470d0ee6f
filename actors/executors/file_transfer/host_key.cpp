#include "actors/executors/file_transfer/host_key.hpp"

#include <algorithm>
#include <sstream>

#include <absl/strings/escaping.h>

#include "events/support/text.hpp"

namespace waybill::delivery {

std::vector<HostKey> parse_host_keys(std::string_view text) {
  std::vector<HostKey> keys;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    // # begins a comment. @revoked and @cert-authority mark keys that are not the server's.
    for (std::string field; fields >> field && !field.starts_with('#') && !field.starts_with('@');) {
      HostKey key;
      if (absl::Base64Unescape(field, &key.bytes) && key.bytes.size() > 32 &&
          std::ranges::contains(host_key_types, key.get_type()) && !std::ranges::contains(keys, key)) {
        keys.push_back(std::move(key));
      }
    }
  }
  return keys;
}

std::string format_host_keys(const std::vector<HostKey>& keys) {
  std::string text;
  for (const HostKey& key : keys) text += (text.empty() ? "" : "\n") + key.to_string();
  return text;
}

// A key begins with its type, after a length of four bytes (RFC 4253, 6.6).
std::string HostKey::get_type() const {
  return bytes.size() < 4 ? "" : to_valid_utf8(bytes.substr(4, static_cast<unsigned char>(bytes[3])));
}

std::string HostKey::to_string() const { return get_type() + " " + absl::Base64Escape(bytes); }

}  // namespace waybill::delivery
