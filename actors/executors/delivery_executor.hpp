// The executor that sends documents to partners, over HTTP, FTP or SFTP.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "actors/executors/delivery/connection_settings.hpp"
#include "actors/executors/executor.hpp"
#include "events/commit/frame_source.hpp"
#include "events/support/secret_keyring.hpp"

namespace waybill {

struct DeliverySettings {
  /// Decrypts partners' credentials.
  std::shared_ptr<const Keyring> keyring;
  /// CIDR ranges that partners may be in although they are loopback, private or link-local.
  std::vector<std::string> allowed_networks;
  /// Reads the documents that are too large for one frame. It outlives the executor.
  FrameSourceFactory frames;
  delivery::ConnectionSettings connections = {};
  std::size_t http_thread_count = 1;
};

/// The executor is thread-safe. Throws std::invalid_argument if an allowed network is not a CIDR range.
///
/// An assignment without a document only tests the connection, and must have its own `partner` object.
std::unique_ptr<Executor> make_delivery_executor(DeliverySettings settings);

}  // namespace waybill
