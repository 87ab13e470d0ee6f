#include "tools/cli/partner_options.hpp"

#include <algorithm>
#include <filesystem>

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include "actors/executors/file_transfer/host_key.hpp"
#include "events/support/limits.hpp"
#include "tools/cli/dispatch_options.hpp"
#include "tools/cli/input_file.hpp"
#include "tools/cli/subscription_options.hpp"
#include "tools/cli/task_options.hpp"

namespace waybill::cli {
namespace {

/// Strips the byte-order mark and trailing line breaks that editors add.
std::string read_credential_file(const std::string& path) {
  const std::string bytes = read_input_file(path, limits::mib);
  const std::string text(absl::StripPrefix(bytes, "\xef\xbb\xbf"));
  return text.substr(0, text.find_last_not_of("\r\n") + 1);
}

/// `@FILE` keeps a credential out of the shell history and the process list.
std::string resolve_credential(const std::string& argument) {
  return argument.starts_with('@') ? read_credential_file(argument.substr(1)) : argument;
}

/// Reads the file that `option` names. The server's error would describe a JSON field instead of the file.
std::string read_pem_file(const std::string& option, const std::string& argument) {
  // Other credential options need the @, so it is accepted here too.
  std::error_code ignored;
  const std::string path = argument.starts_with('@') && !std::filesystem::exists(argument, ignored)
                               ? argument.substr(1)
                               : argument;
  const std::string text = read_credential_file(path);
  if (option == "--ssh-key" && !text.contains("PRIVATE KEY") &&
      (text.contains("PUBLIC KEY") || !delivery::parse_host_keys(text).empty())) {
    throw UsageError(fmt::format(
        "{}: {} is a public key; give the private key file, which usually has no .pub", option, path));
  }
  if (text.contains("-----BEGIN ")) return text;
  if (text.empty()) throw UsageError(fmt::format("{}: {} is empty", option, path));
  const std::string conversion = option == "--ssh-key"
                                     ? "the PEM or OpenSSH format"
                                     : fmt::format(
                                           "PEM, from DER with `openssl {} -inform der -in FILE`, or from "
                                           "PKCS #12 with `openssl pkcs12 -nodes -in FILE`",
                                           option.ends_with("key") ? "pkey" : "x509");
  throw UsageError(fmt::format("{}: {} has no -----BEGIN line; convert it to {}", option, path, conversion));
}

std::string read_host_key(const std::string& argument) {
  const std::string text = resolve_credential(argument);
  if (!delivery::parse_host_keys(text).empty()) return text;
  if (argument.empty() || argument.starts_with('@')) {
    throw UsageError(
        fmt::format("--host-key: {} {}; if it came from ssh-keyscan, check that the scan reached the server",
                    argument.empty() ? "the value" : argument.substr(1),
                    text.empty() ? "is empty" : "has no SSH public key"));
  }
  if (std::error_code ignored; std::filesystem::exists(argument, ignored))
    throw UsageError(
        fmt::format("--host-key: {0} is a path; to read the file, write --host-key @{0}", argument));
  throw UsageError("--host-key must be a public key such as 'ssh-ed25519 AAAA…', or @FILE");
}

bool has_any(const Arguments& arguments, std::initializer_list<std::string_view> options) {
  return std::ranges::any_of(options, [&](std::string_view option) { return arguments.has(option); });
}

void write_pacing_options(JsonWriter& json, const Arguments& arguments) {
  write_retry_options(json, arguments);
  if (arguments.has("--rate")) write_rate_option(json, arguments.get_string("--rate"));
  if (const auto count = arguments.get_integer("--concurrency", 1)) json.key("concurrency").number(*count);
  if (arguments.has("--ordered")) json.key("ordered").boolean(true);
  if (arguments.has("--queue")) json.key("queue").string(arguments.get_string("--queue"));
  if (const auto timeout = arguments.get_duration("--timeout")) json.key("timeout_ms").number(*timeout);
  if (has_any(arguments, {"--window", "--window-length", "--zone"})) {
    json.key("window").begin_object().member_if_set("cron", arguments.get_string("--window"));
    if (const auto length = arguments.get_duration("--window-length"))
      json.key("duration_ms").number(*length);
    json.member_if_set("zone", arguments.get_string("--zone")).end_object();
  }
  if (has_any(arguments, {"--breaker", "--probe"})) {
    json.key("breaker").begin_object();
    if (const auto failures = arguments.get_integer("--breaker", 1)) json.key("failures").number(*failures);
    if (const auto probe = arguments.get_duration("--probe")) json.key("probe_ms").number(*probe);
    json.end_object();
  }
}

void write_poll_options(JsonWriter& json, const Arguments& arguments) {
  if (!has_any(arguments, {"--poll", "--poll-interval", "--poll-stable", "--poll-pattern", "--poll-move-to",
                           "--poll-rename"}))
    return;
  json.key("poll").begin_object();
  if (arguments.has("--poll")) {
    const std::string location = arguments.get_string("--poll");
    const bool is_url = location.contains("://");
    // The null replaces the other member in `partner set`.
    json.key(is_url ? "url" : "directory").string(location).key(is_url ? "directory" : "url").null();
  }
  if (const auto interval = arguments.get_duration("--poll-interval"))
    json.key("interval_ms").number(*interval);
  if (const auto stable = arguments.get_duration("--poll-stable")) json.key("stable_ms").number(*stable);
  for (const auto& [option, field] :
       {std::pair{"--poll-pattern", "pattern"}, {"--poll-move-to", "move_to"}}) {
    if (arguments.has(option)) json.key(field).string_or_null(arguments.get_string(option));
  }
  if (const auto rename = arguments.get_boolean("--poll-rename")) json.key("rename").boolean(*rename);
  json.end_object();
}

void write_acknowledgement_options(JsonWriter& json, const Arguments& arguments) {
  if (!has_any(arguments, {"--acknowledgement-timeout", "--acknowledge", "--first-control-number"})) return;
  json.key("acknowledgement").begin_object();
  if (const auto timeout = arguments.get_duration("--acknowledgement-timeout"))
    json.key("timeout_ms").number(*timeout);
  if (arguments.has("--acknowledge")) json.key("generate").boolean(true);
  if (const auto number = arguments.get_integer("--first-control-number", 1))
    json.key("first_control_number").number(*number);
  json.end_object();
}

/// The server stores `auth` as one value and never returns it, so it cannot be merged with a partial update.
void require_auth_options(const Arguments& arguments,
                          std::initializer_list<std::string_view> required_options,
                          std::string_view optional_options) {
  std::vector<std::string_view> missing_options(required_options);
  std::erase_if(missing_options, [&](std::string_view option) { return arguments.has(option); });
  if (missing_options.empty()) return;
  throw UsageError(fmt::format(
      "missing {}: auth is replaced as a whole, so give {} together, and any of {} that the partner needs",
      fmt::join(missing_options, ", "), fmt::join(required_options, ", "), optional_options));
}

void write_auth_options(JsonWriter& json, const Arguments& arguments) {
  const bool oauth = has_any(arguments, {"--token-url", "--client-id", "--client-secret", "--scope",
                                         "--token-parameter", "--client-authentication"});
  const bool login = has_any(arguments, {"--user", "--password", "--ssh-key", "--passphrase"});
  if (!oauth && !login) return;
  if (oauth) {
    require_auth_options(arguments, {"--token-url", "--client-id", "--client-secret"},
                         "--scope, --token-parameter, --client-authentication");
  } else if (has_any(arguments, {"--ssh-key", "--passphrase"})) {
    require_auth_options(arguments, {"--user", "--ssh-key"}, "--passphrase, --password");
  } else {
    require_auth_options(arguments, {"--user", "--password"}, "--ssh-key, --passphrase");
  }
  json.key("auth").begin_object().key("type");
  json.string(oauth ? "oauth2" : arguments.has("--ssh-key") ? "ssh_key" : "basic");
  using Field = std::pair<std::string_view, std::string_view>;
  for (const auto& [option, field] : {Field{"--user", "username"},
                                      {"--token-url", "token_url"},
                                      {"--client-id", "client_id"},
                                      {"--scope", "scope"},
                                      {"--client-authentication", "client_authentication"}}) {
    json.member_if_set(field, arguments.get_string(option));
  }
  for (const auto& [option, field] : {Field{"--password", "password"},
                                      {"--passphrase", "passphrase"},
                                      {"--client-secret", "client_secret"}}) {
    if (arguments.has(option)) json.key(field).string(resolve_credential(arguments.get_string(option)));
  }
  if (arguments.has("--token-parameter")) {
    json.key("parameters").begin_object();
    for (const auto& [name, value] : arguments.get_pairs("--token-parameter", '='))
      json.key(name).string(resolve_credential(value));
    json.end_object();
  }
  if (arguments.has("--ssh-key"))
    json.key("private_key").string(read_pem_file("--ssh-key", arguments.get_string("--ssh-key")));
  json.end_object();
}

void write_credential_options(JsonWriter& json, const Arguments& arguments) {
  write_auth_options(json, arguments);
  if (arguments.has("--secret")) {
    json.key("secret").begin_array();
    for (const std::string& secret : arguments.get_all("--secret")) json.string(resolve_credential(secret));
    json.end_array();
  }
  if (arguments.has("--header")) write_header_options(json.key("headers"), arguments);
  if (has_any(arguments, {"--tls", "--certificate", "--key", "--ca"})) {
    json.key("tls").begin_object();
    for (const std::string field : {"certificate", "key", "ca"}) {
      if (arguments.has("--" + field))
        json.key(field).string(read_pem_file("--" + field, arguments.get_string("--" + field)));
    }
    json.end_object();
  }
}

/// Each option is `--as2-` and the field's name.
void write_as2_options(JsonWriter& json, const Arguments& arguments) {
  std::string text;
  JsonWriter as2(text);
  const auto get_option = [](std::string_view field) {
    return absl::StrReplaceAll("--as2-" + std::string(field), {{"_", "-"}});
  };
  as2.begin_object();
  for (const char* field : {"local_id", "partner_id", "digest", "cipher", "mdn", "mdn_url"})
    as2.member_if_set(field, arguments.get_string(get_option(field)));
  for (const char* field : {"certificate", "key", "partner_certificate"}) {
    const std::string option = get_option(field);
    if (!arguments.has(option)) continue;
    as2.key(field).begin_array();
    for (const std::string& path : arguments.get_all(option)) as2.string(read_pem_file(option, path));
    as2.end_array();
  }
  for (const char* field :
       {"sign", "encrypt", "compress", "signed_mdn", "require_signature", "require_encryption"}) {
    if (const auto value = arguments.get_boolean(get_option(field))) as2.key(field).boolean(*value);
  }
  if (const auto timeout = arguments.get_duration("--as2-mdn-timeout"))
    as2.key("mdn_timeout_ms").number(*timeout);
  as2.end_object();
  if (text != "{}") json.key("as2").raw(text);
}

void declare_as2_options(Command& command) {
  command.add_option("--as2-local-id", "ID", "Our AS2 id. With it, deliveries are AS2 messages")
      .add_option("--as2-partner-id", "ID", "The partner's AS2 id")
      .add_option("--as2-certificate", "FILE", "Our certificate in PEM. Twice during a rollover",
                  Cardinality::any)
      .add_option("--as2-key", "FILE", "The private key of each --as2-certificate", Cardinality::any)
      .add_option("--as2-partner-certificate", "FILE", "The partner's certificate. Twice during a rollover",
                  Cardinality::any)
      .add_option("--as2-sign", "BOOLEAN", "Sign messages (default: true)")
      .add_option("--as2-encrypt", "BOOLEAN", "Encrypt messages (default: true)")
      .add_option("--as2-compress", "BOOLEAN", "Compress messages (default: false)")
      .add_option("--as2-digest", "NAME", "sha1, sha224, sha256 (default), sha384 or sha512")
      .add_option("--as2-cipher", "NAME", "aes128, aes192, aes256 (default) or 3des")
      .add_option("--as2-mdn", "MODE", "The receipt to ask for: sync (default), async or none")
      .add_option("--as2-signed-mdn", "BOOLEAN", "Require a signed MDN (default: true)")
      .add_option("--as2-mdn-url", "URL", "Where the partner reaches this server's /as2, for async")
      .add_option("--as2-mdn-timeout", "DURATION", "How long to wait for an asynchronous MDN (default: 1h)")
      .add_option("--as2-require-signature", "BOOLEAN",
                  "Reject the partner's unsigned messages (default: true)")
      .add_option("--as2-require-encryption", "BOOLEAN",
                  "Reject its unencrypted messages (default: as --as2-encrypt)");
}

}  // namespace

Command& declare_partner_options(Command& command) {
  declare_subscribe_option(command).add_option(
      "--allow", "PATTERN", "Types that it may subscribe to in the portal, written as for --subscribe",
      Cardinality::any);
  declare_as2_options(command);
  declare_retry_options(command);
  return command.add_option("--rate", "N/PERIOD", "At most N attempts in any PERIOD, such as 10/s or 500/15m")
      .add_option("--concurrency", "N", "Concurrent attempts (default: 8, and 1 for FTP and SFTP)")
      .add_flag("--ordered", "One delivery at a time, in order")
      .add_option("--queue", "NAME", "Deliveries wait until this queue is drained")
      .add_option("--timeout", "DURATION", "The timeout of each attempt (default: 30s)")
      .add_option("--window", "CRON", "Deliveries start only in windows that open when this matches")
      .add_option("--window-length", "DURATION", "How long each window stays open (default: 1m)")
      .add_option("--zone", "ZONE", "The IANA zone of the window (default: UTC)")
      .add_option("--breaker", "N", "Hold the partner after N consecutive outages, until it responds again")
      .add_option("--probe", "DURATION", "The interval between the breaker's probes (default: 30s)")
      .add_option("--acknowledgement-timeout", "DURATION", "Expect a 997, 999 or CONTRL within this time")
      .add_flag("--acknowledge", "Answer each inbound X12 or EDIFACT interchange with a 997 or CONTRL")
      .add_option("--first-control-number", "N", "Of those answers (default: 900000001)")
      .add_option("--secret", "SECRET", "Signs deliveries: whsec_… or @FILE. Twice while it is rotated",
                  Cardinality::any)
      .add_option("--header", "NAME:VALUE", "Sent with each delivery; the value may be @FILE",
                  Cardinality::any)
      .add_option("--user", "NAME", "For basic authentication, FTP or SFTP")
      .add_option("--password", "PASSWORD", "The user's password, or @FILE")
      .add_option("--token-url", "URL", "For OAuth 2 client credentials")
      .add_option("--client-id", "ID", "The OAuth client")
      .add_option("--client-secret", "SECRET", "The OAuth client's secret, or @FILE")
      .add_option("--scope", "SCOPE", "The OAuth scope to request")
      .add_option("--token-parameter", "NAME=VALUE", "Another field of the token request, such as audience",
                  Cardinality::any)
      .add_option("--client-authentication", "METHOD",
                  "Where the client's secret goes: basic (default) or body")
      .add_option("--certificate", "FILE", "A client certificate in PEM, for mutual TLS")
      .add_option("--key", "FILE", "The certificate's private key")
      .add_option("--ca", "FILE", "Trust only this CA for the partner")
      .add_flag("--tls", "With an ftp:// URL: require AUTH TLS")
      .add_option("--ssh-key", "FILE", "A private key for SFTP; add --password if the server asks for both")
      .add_option("--passphrase", "TEXT", "The SSH key's passphrase, or @FILE")
      .add_option("--host-key", "KEY", "The SFTP server's public key as ssh-keyscan prints it, or @FILE")
      .add_option("--poll", "DIRECTORY",
                  "Fetch the files of this directory on URL's server; without URL, an FTP or SFTP URL")
      .add_option("--poll-interval", "DURATION", "The time between polls (default: 1m)")
      .add_option("--poll-stable", "DURATION",
                  "Fetch a file once it has not changed for this long (default: 10s)")
      .add_option("--poll-pattern", "GLOB", "Fetch only the files whose names match")
      .add_option("--poll-move-to", "DIRECTORY", "Move each stored file there, instead of deleting it")
      .add_option("--poll-rename", "BOOLEAN",
                  "Rename each file first, so that no overwrite is lost (default: true)")
      .add_option("--file-name", "TEMPLATE",
                  "Made of {document} (the default), {task}, {partner}, {date}, {time}")
      .add_option("--upload", "MODE",
                  "rename (default): upload under a temporary name; direct: under the final name");
}

PartnerFields parse_partner_fields(const Arguments& arguments) {
  std::string text;
  JsonWriter json(text);
  json.begin_object();
  for (const char* url : {"URL", "--url"}) {
    if (arguments.has(url)) json.key("url").string(arguments.get_string(url));
  }
  for (const auto& [option, field] :
       {std::pair{"--subscribe", "subscriptions"}, {"--allow", "allowed_types"}}) {
    if (arguments.has(option)) json.key(field).raw(parse_subscription_option(arguments, option));
  }
  write_pacing_options(json, arguments);
  write_acknowledgement_options(json, arguments);
  write_poll_options(json, arguments);
  write_credential_options(json, arguments);
  write_as2_options(json, arguments);
  if (arguments.has("--host-key"))
    json.key("host_key").string(read_host_key(arguments.get_string("--host-key")));
  if (arguments.has("--file-name")) json.key("file_name").string(arguments.get_string("--file-name"));
  if (arguments.has("--upload")) json.key("upload").string(arguments.get_string("--upload"));
  json.end_object();

  PartnerFields fields;
  for (const auto& [name, value] : json::SharedValue(text).get_members()) fields[name] = value.get_raw_json();
  return fields;
}

void write_header_options(JsonWriter& json, const Arguments& arguments) {
  json.begin_object();
  for (const auto& [name, value] : arguments.get_pairs("--header", ':'))
    json.key(name).string(resolve_credential(std::string(absl::StripLeadingAsciiWhitespace(value))));
  json.end_object();
}

}  // namespace waybill::cli
