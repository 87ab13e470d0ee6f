// The consumers of a benchmark's tasks: workers with an empty handler, or a partner that accepts any
// document.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "waybill/client.hpp"

namespace waybill::bench {

/// Called on any thread when an attempt starts, with its number. Returns whether the attempt should succeed.
using AttemptCallback = std::function<bool(int attempt)>;

class Sink {
 public:
  virtual ~Sink() = default;
  /// Directs `job` to this sink, with a payload of `payload_bytes`.
  virtual void configure_job(Job& job, std::size_t payload_bytes) const = 0;
  /// The query string that selects this sink's tasks.
  virtual std::string get_query_filter() const = 0;
  /// Rethrows the error that stopped this sink, if any.
  virtual void throw_if_failed() {}
};

std::unique_ptr<Sink> make_worker_sink(const Client& client, int count, AttemptCallback on_attempt);
/// The partner listens on the loopback interface.
std::unique_ptr<Sink> make_partner_sink(Client& client, AttemptCallback on_attempt);

}  // namespace waybill::bench
