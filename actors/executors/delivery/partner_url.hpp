// A partner's URL, parsed by libcurl, which also connects to it.
#pragma once

#include <string>
#include <string_view>

namespace waybill::schema {
struct PartnerT;
}

namespace waybill::delivery {

struct PartnerUrl {
  /// Throws std::invalid_argument with the rule that `text` violates, such as "must be http, https, ftp, ftps
  /// or sftp".
  static PartnerUrl parse(std::string_view text);

  /// Normalised, and ASCII. That of an FTP or SFTP server ends in a slash.
  std::string text;
  /// In lower case.
  std::string scheme;
  /// An IPv6 address is in brackets. An internationalized name is in its IDNA form.
  std::string host;
  /// The zone id (interface) of an IPv6 address, if any.
  std::string zone;
  int port = 0;
  /// For HTTP: the Host header, and the path with its query.
  std::string authority, target;
  /// Decoded, for an FTP or SFTP server. It begins and ends with a slash.
  std::string directory;
};

/// The URL of the directory that a partner with `poll` is polled at.
std::string get_poll_url(const schema::PartnerT& settings);

/// Whether the scheme is http or https. `text` must be a URL that `PartnerUrl::parse` accepts.
inline bool is_http_url(std::string_view text) { return text.starts_with('h') || text.starts_with('H'); }

}  // namespace waybill::delivery
