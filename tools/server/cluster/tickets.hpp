// Authenticates calls between nodes with the installation's secret, and rejects replayed calls.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "events/support/secret_keyring.hpp"

namespace waybill::cluster {

inline constexpr std::string_view ticket_header = "Waybill-Ticket";

/// Sent in a header, so that an unauthenticated caller is rejected before the body is read.
struct Ticket {
  /// The incarnations of the two nodes.
  std::uint64_t from = 0;
  std::uint64_t to = 0;
  /// Increases with each call from `from`.
  std::uint64_t serial = 0;
  std::uint64_t shard = 0;
  /// The secret that encrypts the ticket and both bodies, as an index in this node's keyring. It is not sent.
  std::size_t secret_index = 0;
};

/// Thread-safe.
class Tickets {
 public:
  enum class Part : char { request = 'c', response = 'a' };

  explicit Tickets(const Keyring& keyring) : boxes_(keyring.make_boxes("traffic between nodes")) {}

  std::string encode(const Ticket& ticket) const;
  std::optional<Ticket> decode(std::string_view header) const;
  /// False if `ticket` was already used, or is older than every retained serial.
  bool mark_used(const Ticket& ticket);

  /// A body decrypts only with the `ticket` and `part` that encrypted it.
  std::string seal(const Ticket& ticket, Part part, std::string_view body) const;
  std::optional<std::string> open(const Ticket& ticket, Part part, std::string_view sealed) const;

 private:
  std::vector<SecretBox> boxes_;
  std::mutex mutex_;
  /// The latest serials of each caller. Calls arrive out of order, so the highest alone is not enough.
  absl::flat_hash_map<std::uint64_t, absl::btree_set<std::uint64_t>> used_;
};

}  // namespace waybill::cluster
