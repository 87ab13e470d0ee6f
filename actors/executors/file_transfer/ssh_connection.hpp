// An authenticated SSH connection with one channel to the server's SFTP subsystem.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <libssh/libssh.h>

#include "actors/executors/file_transfer/host_key.hpp"
#include "actors/executors/file_transfer/remote_directory.hpp"

namespace waybill::delivery {

/// Uses only the partner's settings: no SSH configuration, key file or agent of this machine.
/// Every call blocks until the context's deadline at most, and throws ConnectionError on failure.
class SshConnection {
 public:
  explicit SshConnection(const ConnectionContext& context);

  void write_bytes(std::string_view bytes);
  std::string read_bytes(std::size_t count);

 private:
  int connect_socket();
  void set_option(ssh_options_e option, const void* value);
  void configure_session(const std::vector<HostKey>& host_keys);
  void verify_host_key(const std::vector<HostKey>& host_keys);
  void authenticate_user();
  int answer_password_prompts(const char* username, const char* password);
  /// Returns the session, with its timeout set to the time until the deadline.
  ssh_session prepare_session();
  [[noreturn]] void throw_error(std::string_view summary) const;

  const ConnectionContext& context_;
  CurlHandle tcp_handle_;
  std::unique_ptr<ssh_session_struct, void (*)(ssh_session)> session_{ssh_new(), ssh_free};
  /// Owned by the session.
  ssh_channel channel_ = nullptr;
};

}  // namespace waybill::delivery
