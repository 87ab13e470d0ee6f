#include "actors/executors/file_transfer/ssh_connection.hpp"

#include <algorithm>

#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "actors/executors/file_transfer/ssh_private_key.hpp"

namespace waybill::delivery {
namespace {

// In order of preference. SHA-1 and CBC come last, for servers that have nothing else.
constexpr const char* ssh_key_exchanges =
    "curve25519-sha256,curve25519-sha256@libssh.org,ecdh-sha2-nistp256,ecdh-sha2-nistp384,ecdh-sha2-nistp521,"
    "diffie-hellman-group-exchange-sha256,diffie-hellman-group16-sha512,diffie-hellman-group18-sha512,"
    "diffie-hellman-group14-sha256,diffie-hellman-group14-sha1,diffie-hellman-group-exchange-sha1";
constexpr const char* ssh_ciphers =
    "aes256-gcm@openssh.com,aes128-gcm@openssh.com,chacha20-poly1305@openssh.com,aes256-ctr,aes192-ctr,"
    "aes128-ctr,aes256-cbc,aes192-cbc,aes128-cbc";
constexpr const char* ssh_macs =
    "hmac-sha2-256-etm@openssh.com,hmac-sha2-512-etm@openssh.com,hmac-sha2-256,hmac-sha2-512,"
    "hmac-sha1-etm@openssh.com,hmac-sha1";

/// Those of the types of `preferred_keys` come first. The others let a failure show the server's key.
std::string list_signature_algorithms(const std::vector<HostKey>& preferred_keys) {
  std::vector<std::string_view> types(std::from_range, host_key_types);
  std::ranges::stable_partition(types, [&](std::string_view type) {
    return std::ranges::contains(preferred_keys, type, &HostKey::get_type);
  });
  std::ranges::replace(types, std::string_view("ssh-rsa"),
                       std::string_view("rsa-sha2-512,rsa-sha2-256,ssh-rsa"));
  return fmt::format("{}", fmt::join(types, ","));
}

std::string list_login_methods(int methods) {
  std::vector<std::string_view> names;
  if (methods & SSH_AUTH_METHOD_PUBLICKEY) names.emplace_back("publickey");
  if (methods & SSH_AUTH_METHOD_PASSWORD) names.emplace_back("password");
  if (methods & SSH_AUTH_METHOD_INTERACTIVE) names.emplace_back("keyboard-interactive");
  return names.empty() ? "no supported method" : fmt::format("{}", fmt::join(names, " or "));
}

}  // namespace

// With CURLOPT_CONNECT_ONLY, the scheme http gives a plain TCP connection.
SshConnection::SshConnection(const ConnectionContext& context)
    : context_(context), tcp_handle_(context.transport_context.addresses, "http", {}) {
  if (!session_) throw std::bad_alloc();
  const std::vector<HostKey> host_keys = parse_host_keys(context.endpoint.settings->host_key);
  configure_session(host_keys);
  const int socket = connect_socket();
  set_option(SSH_OPTIONS_FD, &socket);
  if (ssh_connect(prepare_session()) != SSH_OK) throw_error("the SSH handshake failed");
  verify_host_key(host_keys);
  authenticate_user();
  channel_ = ssh_channel_new(prepare_session());
  if (!channel_ || ssh_channel_open_session(channel_) != SSH_OK ||
      ssh_channel_request_sftp(channel_) != SSH_OK) {
    throw_error("the server did not start SFTP");
  }
}

/// Returns a duplicate of libcurl's descriptor, since libssh closes the one that it is given.
int SshConnection::connect_socket() {
  const PartnerUrl& url = context_.endpoint.url;
  std::string host = url.host;
  if (!url.zone.empty()) host.insert(host.size() - 1, "%25" + url.zone);
  context_.canceller.attach(tcp_handle_);
  tcp_handle_.set(CURLOPT_URL, fmt::format("http://{}:{}/", host, url.port).c_str());
  tcp_handle_.set(CURLOPT_CONNECT_ONLY, 1L);
  tcp_handle_.prepare(context_.get_remaining_ms());
  CURLcode code = curl_easy_perform(tcp_handle_.get());
  while (tcp_handle_.prepare_next_run(code)) code = curl_easy_perform(tcp_handle_.get());
  if (code != CURLE_OK) throw ConnectionError(tcp_handle_.describe_error(code));

  curl_socket_t socket = CURL_SOCKET_BAD;
  curl_easy_getinfo(tcp_handle_.get(), CURLINFO_ACTIVESOCKET, &socket);
  const int duplicate = fcntl(socket, F_DUPFD_CLOEXEC, 0);
  if (duplicate < 0)
    throw ConnectionError("the socket is not usable: " + std::generic_category().message(errno));
  return duplicate;
}

void SshConnection::set_option(ssh_options_e option, const void* value) {
  if (ssh_options_set(session_.get(), option, value) != SSH_OK) throw_error("libssh rejected an option");
}

void SshConnection::configure_session(const std::vector<HostKey>& host_keys) {
  const bool processes_configuration = false;
  set_option(SSH_OPTIONS_PROCESS_CONFIG, &processes_configuration);
  for (const auto path : {SSH_OPTIONS_SSH_DIR, SSH_OPTIONS_KNOWNHOSTS, SSH_OPTIONS_GLOBAL_KNOWNHOSTS}) {
    set_option(path, "/dev/null");
  }
  // Placeholders that libssh requires. It is given the socket, and each login request names the user.
  set_option(SSH_OPTIONS_HOST, "partner");
  set_option(SSH_OPTIONS_USER, "waybill");

  set_option(SSH_OPTIONS_KEY_EXCHANGE, ssh_key_exchanges);
  for (const auto direction : {SSH_OPTIONS_CIPHERS_C_S, SSH_OPTIONS_CIPHERS_S_C})
    set_option(direction, ssh_ciphers);
  for (const auto direction : {SSH_OPTIONS_HMAC_C_S, SSH_OPTIONS_HMAC_S_C}) set_option(direction, ssh_macs);
  const std::string algorithms = list_signature_algorithms(host_keys);
  set_option(SSH_OPTIONS_HOSTKEYS, algorithms.c_str());
  set_option(SSH_OPTIONS_PUBLICKEY_ACCEPTED_TYPES, algorithms.c_str());
}

void SshConnection::verify_host_key(const std::vector<HostKey>& host_keys) {
  ssh_key key = nullptr;
  if (ssh_get_server_publickey(session_.get(), &key) != SSH_OK) throw_error("the server sent no host key");
  const SshKey key_owner(key, ssh_key_free);
  char* base64 = nullptr;
  if (ssh_pki_export_pubkey_base64(key, &base64) != SSH_OK) throw_error("the server's host key is not valid");
  const std::unique_ptr<char, void (*)(char*)> base64_owner(base64, ssh_string_free_char);

  HostKey server_key;
  if (absl::Base64Unescape(base64, &server_key.bytes) && std::ranges::contains(host_keys, server_key)) return;
  throw ConnectionError(
      fmt::format("{}; the server offers \"{}\". Confirm that with the partner, and set it as host_key",
                  host_keys.empty() ? "the partner has no host_key" : "the server's key is not host_key",
                  server_key.to_string()));
}

void SshConnection::authenticate_user() {
  const Credential& auth = context_.endpoint.credentials.auth;
  if (!auth.contains("username")) throw ConnectionError("the partner has no auth, which SFTP requires");
  const char* const username = auth.get("username").c_str();
  const char* const password = auth.get("password").c_str();
  SshKey key(nullptr, ssh_key_free);
  try {
    if (auth.contains("private_key"))
      key = import_private_key(auth.get("private_key"), auth.get("passphrase"));
  } catch (const std::invalid_argument& rule) {
    throw ConnectionError(fmt::format("auth.private_key {}", rule.what()));
  }

  int untried_methods =
      (key ? SSH_AUTH_METHOD_PUBLICKEY : 0) |
      (auth.contains("password") ? SSH_AUTH_METHOD_PASSWORD | SSH_AUTH_METHOD_INTERACTIVE : 0);
  std::string history;
  // Each reply lists the methods that can continue, so the server decides the order of key and password.
  for (int result = ssh_userauth_none(prepare_session(), username); result != SSH_AUTH_SUCCESS;) {
    if (result != SSH_AUTH_DENIED && result != SSH_AUTH_PARTIAL) throw_error("the SSH login failed");
    const int server_methods = ssh_userauth_list(session_.get(), nullptr);
    int method = server_methods & untried_methods;
    if (method & SSH_AUTH_METHOD_PUBLICKEY) {
      method = SSH_AUTH_METHOD_PUBLICKEY;
      result = ssh_userauth_publickey(prepare_session(), username, key.get());
    } else if (method & SSH_AUTH_METHOD_PASSWORD) {
      method = SSH_AUTH_METHOD_PASSWORD;
      result = ssh_userauth_password(prepare_session(), username, password);
    } else if (method) {
      result = answer_password_prompts(username, password);
    } else {
      throw ConnectionError(fmt::format("the server refused the login in auth: {}it asks for {}", history,
                                        list_login_methods(server_methods)));
    }
    untried_methods &= ~method;
    history += list_login_methods(method);
    if (method == SSH_AUTH_METHOD_PUBLICKEY)
      history += fmt::format(" ({})", ssh_key_type_to_char(ssh_key_type(key.get())));
    history += result == SSH_AUTH_PARTIAL ? " was accepted; " : " was rejected; ";
  }
}

int SshConnection::answer_password_prompts(const char* username, const char* password) {
  constexpr int round_count_max = 8;
  for (int round = 0; round < round_count_max; ++round) {
    const int result = ssh_userauth_kbdint(prepare_session(), username, nullptr);
    if (result != SSH_AUTH_INFO) return result;
    for (int index = 0; index < ssh_userauth_kbdint_getnprompts(session_.get()); ++index) {
      if (ssh_userauth_kbdint_setanswer(session_.get(), index, password) < 0) return SSH_AUTH_ERROR;
    }
  }
  throw ConnectionError(
      "the server refused the login in auth: keyboard-interactive asks for more than a password");
}

void SshConnection::write_bytes(std::string_view bytes) {
  while (!bytes.empty()) {
    prepare_session();
    const int count = ssh_channel_write(channel_, bytes.data(), bytes.size());
    if (count < 0) throw_error("the SSH connection was lost");
    bytes.remove_prefix(count);
  }
}

std::string SshConnection::read_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  for (std::size_t offset = 0; offset < count;) {
    prepare_session();
    const int result = ssh_channel_read(channel_, bytes.data() + offset, count - offset, /*is_stderr=*/0);
    if (result > 0) {
      offset += result;
    } else if (result == SSH_ERROR || ssh_channel_is_eof(channel_) || ssh_channel_is_closed(channel_)) {
      throw_error("the SSH connection was lost");
    }
  }
  return bytes;
}

ssh_session SshConnection::prepare_session() {
  const Millis remaining_ms = context_.get_remaining_ms();
  // Until the channel exists, libssh reports the timeout. An exception before ssh_connect would leak the
  // socket.
  if (remaining_ms <= 0 && channel_) throw_error("no reply from the server");
  // One more millisecond, so that a call that times out ends after the deadline.
  const Millis timeout_ms = std::max<Millis>(remaining_ms, 0) + 1;
  const long seconds = timeout_ms / 1000;
  const long microseconds = timeout_ms % 1000 * 1000;
  set_option(SSH_OPTIONS_TIMEOUT, &seconds);
  set_option(SSH_OPTIONS_TIMEOUT_USEC, &microseconds);
  return session_.get();
}

void SshConnection::throw_error(std::string_view summary) const {
  const std::string_view detail =
      context_.get_remaining_ms() <= 0 ? "timed out after timeout_ms" : ssh_get_error(session_.get());
  throw ConnectionError(detail.empty() ? std::string(summary) : fmt::format("{}: {}", summary, detail));
}

}  // namespace waybill::delivery
